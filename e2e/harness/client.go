package harness

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
)

// The protocol revisions that Postern serves.
const (
	Revision2025 = "2025-11-25"
	Revision2026 = "2026-07-28"
)

// Revisions lists them.
var Revisions = []string{Revision2025, Revision2026}

// Client speaks MCP over bare HTTP, so that a test sees statuses, headers and
// exact digits. Methods that take no testing.TB are safe in any goroutine.
type Client struct {
	URL   string
	Token string
	// Revision defaults to the newest.
	Revision string
	// Header is added to each request.
	Header http.Header
	// HTTP defaults to a client that never retries.
	HTTP *http.Client
}

// Call calls a tool. The arguments are sent exactly as written.
func (c Client) Call(tool string, arguments JSON) Reply {
	return c.request("tools/call", tool, fmt.Sprintf(`"name":%q`, tool), `"arguments":`+string(arguments))
}

// Go starts a call, and returns a function that waits for its reply.
func (c Client) Go(tool string, arguments JSON) func() Reply {
	reply := make(chan Reply, 1)
	go func() { reply <- c.Call(tool, arguments) }()
	return func() Reply { return <-reply }
}

// List sends tools/list.
func (c Client) List() Reply { return c.request("tools/list", "") }

// Tools returns the names that tools/list gives.
func (c Client) Tools(t testing.TB) []string {
	t.Helper()
	return c.List().WantStatus(t, http.StatusOK).Body.Get("result.tools").Column("name")
}

// Initialize sends the opening request of the 2025 revision.
func (c Client) Initialize() Reply {
	c.Revision = Revision2025
	return c.request("initialize", "", `"protocolVersion":"`+Revision2025+`"`, `"capabilities":{}`, `"clientInfo":`+clientInfo)
}

const clientInfo = `{"name":"postern-e2e","version":"1"}`

func (c Client) request(method, name string, params ...string) Reply {
	revision := cmp.Or(c.Revision, Revision2026)
	header := http.Header{}
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("MCP-Protocol-Version", revision)
	if c.Token != "" {
		header.Set("Authorization", "Bearer "+c.Token)
	}
	if revision == Revision2026 {
		header.Set("Mcp-Method", method)
		if name != "" {
			header.Set("Mcp-Name", name)
		}
		params = append(params, fmt.Sprintf(`"_meta":{"%[1]s/protocolVersion":%[2]q,"%[1]s/clientCapabilities":{},"%[1]s/clientInfo":%[3]s}`,
			"io.modelcontextprotocol", revision, clientInfo))
	}
	maps.Copy(header, c.Header)

	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, strings.Join(params, ","))
	request, err := http.NewRequest(http.MethodPost, c.URL, strings.NewReader(body))
	if err != nil {
		return Reply{Err: err}
	}
	request.Header = header
	return send(c.HTTP, request)
}
