package readserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

const oddCatalog = `
x-tool: &tool {does: Read it., use_when: Asked to., credential: viewer, scope: read, timeout: 60s}
services:
  api:
    description: An API.
    type: http
    url: %[1]s
    credentials:
      viewer: {client_credentials: {token_url: "%[1]s/token", id: postern, secret: the-secret}}
    read:
      get: {<<: *tool, http: {path: /}}
      sum: {<<: *tool, http: {path: /}, returns: {kind: list, at: "[steps.last.body]", sums: [huge]}}
  up:
    description: An upstream.
    type: mcp
    url: %[2]s
    credentials: {viewer: {none: true}}
    read:
      structured: {<<: *tool, mcp: {tool: structured}}
      text: {<<: *tool, mcp: {tool: text}}
  shelf:
    description: Files.
    type: files
    credentials: {viewer: {root: shelf}}
    read:
      get: {<<: *tool, file: odd.json}
  db:
    description: A database.
    type: sqlite
    credentials: {viewer: {dsn: odd.db}}
    read:
      get: {<<: *tool, sql: SELECT doc FROM docs, returns: {kind: one, at: steps.last.row.doc}}
`

func TestEveryBackendsJSONIsReadAsOrdinaryParsersReadIt(t *testing.T) {
	uint256 := strings.Repeat("9", 78)
	members := `"half":"cut \ud83d","twice":1,"twice":2,"tiny":4.9E-324,"long":` + uint256 + `,"huge":1e99999`
	odd := "{" + members + "}"

	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"the-token",`+members+`}`)
	}))
	t.Cleanup(api.Close)
	upstream := upstreamtest.Start(t, upstreamtest.Modern)
	definition := `"annotations":{"readOnlyHint":true},"inputSchema":` + odd
	upstream.On("tools/list", upstreamtest.Answer(`{"tools":[{"name":"structured",`+definition+`},{"name":"text",`+definition+`}]}`))
	upstream.On("tools/call", func(w http.ResponseWriter, r upstreamtest.Request) {
		fmt.Fprint(w, r.Result(map[string]string{
			"structured": `{"structuredContent":` + odd + `}`, "text": fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, odd),
		}[r.Params.Name]))
	})
	r := rig.New(t, fmt.Sprintf(oddCatalog, api.URL, upstream.URL))
	r.WriteFile(t, "shelf/odd.json", odd)
	r.SQLite(t, "odd.db", "CREATE TABLE docs (doc JSON); INSERT INTO docs VALUES ('"+odd+"')")
	c := r.Client(t, start(t, r), login.Grant{Subject: "reader", Audience: rig.ReadURL, Scopes: []string{"read"}})

	for _, tool := range []string{"api_get", "up_structured", "up_text", "shelf_get", "db_get"} {
		t.Run(tool, func(t *testing.T) {
			c.Call(t.Context(), tool, `{}`).Want(t, "half", "cut \uFFFD", "twice", "2", "tiny", "4.9E-324", "long", uint256, "huge", "1e99999")
		})
	}
	c.Call(t.Context(), "api_sum", `{}`).Want(t, "error.code", "internal")
}
