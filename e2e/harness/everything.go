package harness

import (
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// EverythingCommand runs the npm server-everything on a transport, "stdio" or
// "streamableHttp". It binds loopback alone. The server has tools that print its
// environment and fetch URLs, so give it no variables and call neither.
func EverythingCommand(t testing.TB, transport string) []string {
	t.Helper()
	dir := nodeDir(t)
	program, err := exec.LookPath("node")
	Must(t, err)
	server := filepath.Join(dir, "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js")
	return []string{program, "--import", filepath.Join(dir, "loopback.ts"), server, transport}
}

// StartEverything serves server-everything at http://addr/mcp.
func StartEverything(t testing.TB, addr string) *testbed.Process {
	t.Helper()
	_, port, _ := net.SplitHostPort(addr)
	command := EverythingCommand(t, "streamableHttp")
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = []string{"PORT=" + port}
	process := testbed.StartProcess(t, cmd)
	process.AwaitOutput(t, "listening")
	return process
}
