package http_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
)

const (
	viewerToken = "viewer/token+0123456789"
	replyBytes  = 64 << 10
)

// received is a request as the API saw it.
type received struct {
	*http.Request
	body string
}

// gateway is a read server in front of an API that keeps what it receives.
type gateway struct {
	*rig.Rig
	client *rig.Client
	api    *httptest.Server

	mu       sync.Mutex
	requests []received
}

// serve gives the service "api" one tool for each name, whose keys are written as in a YAML flow map.
func serve(t *testing.T, api http.HandlerFunc, tools map[string]string) *gateway {
	t.Helper()
	g := &gateway{}
	g.api = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		g.mu.Lock()
		g.requests = append(g.requests, received{r, string(body)})
		g.mu.Unlock()
		api(w, r)
	}))
	t.Cleanup(g.api.Close)

	catalog := fmt.Sprintf(`limits: {reply_bytes: %d}
services:
  crm: {description: Customers., type: sqlite, credentials: {reader: {dsn: crm.db}}}
  api:
    description: An API.
    type: http
    url: %[2]s/v1/
    headers: {Api-Version: "3"}
    credentials:
      viewer: {bearer: {file: token}}
      keyed: {header: {name: X-Api-Key, value: the-key}}
      signed: {query: {name: key, value: the query/key}}
      oauth: {client_credentials: {token_url: "%[2]s/token", id: postern, secret: the-secret}}
    defaults: {read: {credential: viewer, timeout: 60s}}
    read:
`, replyBytes, g.api.URL)
	for name, keys := range tools {
		catalog += fmt.Sprintf("      %s: {does: Read it., use_when: Asked to., %s}\n", name, keys)
	}
	g.Rig = rig.New(t, catalog)
	g.WriteFile(t, "token", viewerToken+"\n")
	g.SQLite(t, "crm.db", "CREATE TABLE customers AS SELECT 9007199254740993 AS id, 'Acme' AS name")

	server, err := readserver.New(t.Context(), readserver.Options{Catalog: g.Catalog, Overrides: g.ReadSections(), Logger: g.Logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	g.client = g.Client(t, server.Handler(), login.Grant{Subject: "reader-1", Audience: rig.ReadURL, Scopes: []string{"api:read"}})
	return g
}

func (g *gateway) call(t *testing.T, tool, arguments string) rig.Answer {
	return g.client.Call(t.Context(), "api_"+tool, arguments)
}

// take returns the requests since it was last called, which must be so many.
func (g *gateway) take(t *testing.T, want int) []received {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	taken := g.requests
	if g.requests = nil; len(taken) != want {
		t.Fatalf("the API got %d requests, want %d", len(taken), want)
	}
	return taken
}

// textArg declares the argument v, and withText gives it a value.
const textArg = "args: {v: {type: string, description: Any text.}}, "

func withText(text string) string {
	arguments, _ := json.Marshal(map[string]string{"v": text}, jsontext.AllowInvalidUTF8(true))
	return string(arguments)
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

func answerAs(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	}
}

func wantEqual(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func wantNone(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in %s", part, text)
		}
	}
}
