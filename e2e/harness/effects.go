package harness

import (
	"net"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// StartEffects serves node/effects.ts at addr, with its files in dir.
func StartEffects(t testing.TB, addr, dir string) *testbed.Process {
	t.Helper()
	_, port, _ := net.SplitHostPort(addr)
	process := testbed.StartProcess(t, node(t, "effects.ts", port, dir))
	process.AwaitOutput(t, "listening")
	return process
}
