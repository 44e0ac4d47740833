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

// StartNotebook serves node/notebook.ts, for the people of a provider with OpaqueTokens, and returns its URL.
func StartNotebook(t testing.TB, provider *Provider) (*testbed.Process, string) {
	t.Helper()
	addr := testbed.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	process := testbed.StartProcess(t, node(t, "notebook.ts", port, provider.URL, BackendClient+":"+BackendSecret))
	process.AwaitOutput(t, "listening")
	return process, "http://" + addr + "/mcp"
}
