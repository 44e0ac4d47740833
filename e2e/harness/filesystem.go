package harness

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Filesystem is the npm server-filesystem, over stdio, on one folder.
func Filesystem(t testing.TB, folder string) Program {
	t.Helper()
	server := filepath.Join(nodeDir(t), "node_modules", "@modelcontextprotocol", "server-filesystem", "dist", "index.js")
	program, err := exec.LookPath("node")
	Must(t, err)
	return Program{Command: program, Args: []string{server, folder}}
}
