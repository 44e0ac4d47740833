package testbed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// postgresBin finds the folder of the server's programs, which Debian keeps off PATH.
func postgresBin(t testing.TB) string {
	t.Helper()
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if onPath, err := exec.LookPath("postgres"); err == nil {
		candidates = append(candidates, onPath)
	}
	for _, candidate := range slices.Backward(candidates) {
		server, err := filepath.EvalSymlinks(candidate)
		if err != nil {
			continue
		}
		if _, err := os.Stat(filepath.Join(filepath.Dir(server), "psql")); err == nil {
			return filepath.Dir(server)
		}
	}
	LeaveOut(t, "PostgreSQL", "install it (apt-get install postgresql, or brew install postgresql) with its programs on PATH")
	return ""
}

// serverDir stands in for t.TempDir, whose parent an unprivileged server cannot enter.
func serverDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "postern-server-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// initdbTurn keeps parallel tests from all running initdb on a cold cache.
var initdbTurn sync.Mutex

// emptyCluster returns a data folder to copy. It is kept in the user's cache,
// since initdb takes seconds and a copy does not.
func emptyCluster(t testing.TB, bin string) string {
	t.Helper()
	initdbTurn.Lock()
	defer initdbTurn.Unlock()

	options := []string{"--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--wal-segsize=1"}
	version := output(t, postgresCommand(bin, "postgres", "--version"))
	key := sha256.Sum256(fmt.Append(nil, bin, version, options))
	cached := filepath.Join(cacheDir(t), fmt.Sprintf("postgres-%x", key[:8]))
	if _, err := os.Stat(cached); err == nil {
		return cached
	}

	fresh := serverDir(t)
	initdb := postgresCommand(bin, "initdb", append(options, fresh)...)
	must(t, dropRoot(initdb, fresh))
	output(t, initdb)
	publish(t, fresh, cached)
	return cached
}

// publish copies a folder so that other processes see all of it or none.
func publish(t testing.TB, from, to string) {
	t.Helper()
	staged, err := os.MkdirTemp(filepath.Dir(to), "staged-")
	must(t, err)
	defer os.RemoveAll(staged)
	must(t, os.CopyFS(staged, os.DirFS(from)))
	if err := os.Rename(staged, to); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
}

func cacheDir(t testing.TB) string {
	t.Helper()
	if cache, err := os.UserCacheDir(); err == nil {
		dir := filepath.Join(cache, "postern-testbed")
		if os.MkdirAll(dir, 0o700) == nil {
			return dir
		}
	}
	return t.TempDir()
}
