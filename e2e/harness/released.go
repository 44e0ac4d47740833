package harness

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	// releasedCommit is the last that stores format 1.
	releasedCommit = "22d91ddad0fd2acbdf4d6d79660b7367c4fc5029"
	releasedPrefix = "released/"
)

// ReleasedSource returns a folder with the files of the released commit.
var ReleasedSource = testbed.Shared(&Suite, func(t testing.TB) string {
	if exec.Command("git", "-C", repository(t), "cat-file", "-e", releasedCommit).Run() != nil {
		testbed.LeaveOutOptional(t, "the released commit", "run the tests in a git clone with its whole history (git fetch --unshallow)")
	}
	archive, dir := filepath.Join(t.TempDir(), "released.tar"), t.TempDir()
	Run(t, exec.Command("git", "-C", repository(t), "archive", "-o", archive, releasedCommit)).Succeeded(t)
	Run(t, exec.Command("tar", "-xf", archive, "-C", dir)).Succeeded(t)
	return dir
})

// The flags are those of every other build, so Go's cache has the dependencies.
var releasedBinaries = testbed.Shared(&Suite, func(t testing.TB) string {
	dir := t.TempDir()
	build(t, ReleasedSource(t), "-o", dir, "./cmd/postern-read", "./cmd/postern-write")
	return dir
})

// Released returns the read or the write side as the released commit builds it.
func (r *Role) Released(t testing.TB) *Role {
	t.Helper()
	return &Role{URL: r.URL, Env: slices.Clone(r.Env), deployment: r.deployment, binary: releasedPrefix + r.binary, unusedAddr: testbed.FreeAddr(t)}
}
