//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
)

func readThroughUpstream(t *testing.T, w *world, r *report) {
	upstream := &side{server: w.startRead(t, "Postern, an MCP server", testdata(t, "postern.yaml")), workload: getInvoice("registry_get_invoice")}
	api := &side{server: w.startRead(t, "Postern, an API", testdata(t, "postern.yaml")), workload: getInvoice("archive_get_invoice")}
	alternate(t, upstream, api)
	r.addDetails("by backend", upstream, api)
	r.addRatio("CPU for a read through an upstream MCP server, to an HTTP read's", cpuMicroseconds, upstream, api, atMost(1.3))
}

// serveUpstream gives the API's invoices as an MCP server without sessions. An SDK's would take the cores from what is measured.
func serveUpstream(reply http.ResponseWriter, r *http.Request, bodies map[string][]byte) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments struct{ ID int } }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		reply.WriteHeader(http.StatusBadRequest)
		return
	}
	answer := `"error":{"code":-32601,"message":"no such method"}`
	switch request.Method {
	case "notifications/initialized":
		reply.WriteHeader(http.StatusAccepted)
		return
	case "initialize":
		answer = `"result":{"protocolVersion":"` + string(revision) + `","capabilities":{"tools":{}},"serverInfo":{"name":"registry","version":"1"}}`
	case "tools/list":
		answer = `"result":{"tools":[{"name":"invoice","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`
	case "tools/call":
		answer = fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]}`, bodies[fmt.Sprint("/invoices/", request.Params.Arguments.ID)])
	}
	fmt.Fprintf(reply, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
}
