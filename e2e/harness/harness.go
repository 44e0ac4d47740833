// Package harness runs Postern's built binaries among real servers, as an
// operator would, and calls them as clients do.
//
// The binaries, the OpenID provider and PostgreSQL are shared by all tests. A
// Deployment, with its catalog, keys, Redis and audit store, belongs to one.
package harness

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Suite owns what tests share. TestMain must close it.
var Suite testbed.Suite

// Postgres returns the shared server. A test that stops one starts its own.
var Postgres = testbed.Shared(&Suite, testbed.Postgres)

// MariaDB returns the shared server.
var MariaDB = testbed.Shared(&Suite, testbed.MariaDB)

var repository = testbed.Shared(&Suite, func(t testing.TB) string {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/postern-mcp/postern")
	return strings.TrimSpace(Run(t, list).Succeeded(t))
})

// faultyWrite is postern-write with the crash points and bugs of internal/testing/fault.
const faultyWrite = "postern-write-faults"

var binaries = testbed.Shared(&Suite, func(t testing.TB) string {
	dir := t.TempDir()
	build(t, repository(t), "-o", dir, "./cmd/...")
	return dir
})

var faultyBinary = testbed.Shared(&Suite, func(t testing.TB) string {
	path := filepath.Join(t.TempDir(), faultyWrite)
	build(t, repository(t), "-tags", "faults", "-o", path, "./cmd/postern-write")
	return path
})

func build(t testing.TB, source string, args ...string) {
	cmd := exec.Command("go", append([]string{"build"}, args...)...)
	cmd.Dir = source
	// Not through Run: a cold build outlasts its patience.
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the commands: %v\n%s", err, output)
	}
}

// Binary returns the path of one of Postern's commands, built once for the run.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if name == faultyWrite {
		return faultyBinary(t)
	}
	if name, isReleased := strings.CutPrefix(name, releasedPrefix); isReleased {
		return filepath.Join(releasedBinaries(t), name)
	}
	return filepath.Join(binaries(t), name)
}

var nodeDir = testbed.Shared(&Suite, func(t testing.TB) string {
	const howToGet = "install Node.js 24 or later, or put micromamba on PATH, and run `make test`"
	version, _ := exec.Command("node", "-p", "process.versions.node.split('.')[0]").Output()
	if major, _ := strconv.Atoi(strings.TrimSpace(string(version))); major < 24 {
		testbed.LeaveOut(t, "Node.js 24", howToGet)
	}
	dir := filepath.Join(repository(t), "e2e", "node")
	if found, _ := filepath.Glob(filepath.Join(dir, "node_modules", "oidc-provider")); found == nil {
		testbed.LeaveOut(t, "the npm packages", "run `npm ci` in e2e/node")
	}
	return dir
})

// node returns a command that runs one of the programs in e2e/node.
func node(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command("node", append([]string{filepath.Join(nodeDir(t), program)}, args...)...)
}

// Exit is how a command ended.
type Exit struct {
	Status         int
	Stdout, Stderr string
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Exit {
	t.Helper()
	var stdout strings.Builder
	cmd.Stdout = &stdout
	process := testbed.StartProcess(t, cmd)
	status := process.Wait(t)
	return Exit{Status: status, Stdout: stdout.String(), Stderr: process.Output()}
}

// Output returns all that the command printed.
func (e Exit) Output() string { return e.Stdout + e.Stderr }

// Succeeded fails the test unless the status is 0, and returns the standard output.
func (e Exit) Succeeded(t testing.TB) string {
	t.Helper()
	if e.Status != 0 {
		t.Fatalf("got exit status %d, want 0\n%s", e.Status, e.Output())
	}
	return e.Stdout
}

// Failed fails the test unless the status is 1, and returns all the output.
func (e Exit) Failed(t testing.TB) string {
	t.Helper()
	if e.Status != 1 {
		t.Fatalf("got exit status %d, want 1\n%s", e.Status, e.Output())
	}
	return e.Output()
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
