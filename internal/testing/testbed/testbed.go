// Package testbed starts real servers for tests: on loopback, in temporary
// folders, and for no longer than the test runs.
//
// A test whose component is not installed is skipped and reported by
// `make test`. With POSTERN_REQUIRE_ALL=1 it fails.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because a loaded machine must not
// fail a test, and a passing test never uses it up.
const Patience = 90 * time.Second

// Eventually polls until done reports true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for: %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// LeaveOut ends a test that lacks a component. It adds a line to the file that
// POSTERN_LEFT_OUT names, from which `make test` writes its last words.
func LeaveOut(t testing.TB, what, howToGet string) {
	t.Helper()
	leaveOut(t, what, howToGet, os.Getenv("POSTERN_REQUIRE_ALL") == "1")
}

// LeaveOutOptional is LeaveOut for what no installation can supply, such as a
// commit that a source archive lacks. POSTERN_REQUIRE_ALL does not make it fail.
func LeaveOutOptional(t testing.TB, what, howToGet string) {
	t.Helper()
	leaveOut(t, what, howToGet, false)
}

func leaveOut(t testing.TB, what, howToGet string, required bool) {
	t.Helper()
	if report := os.Getenv("POSTERN_LEFT_OUT"); report != "" {
		if err := appendLine(report, what+"\t"+howToGet+"\t"+t.Name()); err != nil {
			t.Fatalf("recording that %s is missing: %v", what, err)
		}
	}
	if required {
		t.Fatalf("POSTERN_REQUIRE_ALL is set and %s is missing: %s", what, howToGet)
	}
	t.Skipf("%s is missing: %s", what, howToGet)
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, line)
	return err
}

// PublicData returns the path of a public data file, which the repository does
// not carry. POSTERN_PUBLIC_DATA names the folder that holds them.
func PublicData(t testing.TB, relativePath string) string {
	t.Helper()
	root := os.Getenv("POSTERN_PUBLIC_DATA")
	path := filepath.Join(root, filepath.FromSlash(relativePath))
	if _, err := os.Stat(path); root == "" || err != nil {
		LeaveOut(t, "the public data file "+relativePath,
			"set POSTERN_PUBLIC_DATA to a folder that holds it; e2e/README.md says where it is published")
	}
	return path
}

// Program returns the path of a program, or leaves the test out.
func Program(t testing.TB, name, howToGet string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		LeaveOut(t, name, howToGet)
	}
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
