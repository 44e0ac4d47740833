package harness

import (
	"net"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// StartUpstream serves node/upstream.ts at addr.
func StartUpstream(t testing.TB, addr string) *testbed.Process {
	t.Helper()
	_, port, _ := net.SplitHostPort(addr)
	process := testbed.StartProcess(t, node(t, "upstream.ts", port))
	process.AwaitOutput(t, "listening")
	return process
}
