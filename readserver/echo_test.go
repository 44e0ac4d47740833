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

const echoCatalog = `
services:
  api:
    description: An API that repeats its request.
    type: http
    url: %s
    headers: {X-Key: {env: ECHO_KEY}, X-Account: {file: account}, Cookie: {file: cookies}, X-Version: "2022-11-28"}
    credentials:
      viewer: {query: {name: pin, value: "4321"}}
    defaults:
      read: {does: Read it., use_when: Asked to., credential: viewer, timeout: 60s}
    read:
      get: {http: {path: /}}
      text: {http: {path: /}, returns: {kind: text}}
      header: {http: {path: /}, returns: {at: "steps.last.headers['x-seen']"}}
      refused: {http: {path: /}, errors: [{if: "true", code: rejected, message: "It says ${steps.last.text}"}]}
`

func TestAServicesSecretHeadersAreRedacted(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key")
		session, _ := r.Cookie("session")
		w.Header().Set("X-Seen", key)
		fmt.Fprintf(w, `{"key":%q,"word":%q,"account":%s,"session":%q,"version":%q,"uri":%q}`,
			key, strings.Fields(key)[1], r.Header.Get("X-Account"), session.Value, r.Header.Get("X-Version"), r.RequestURI)
	}))
	t.Cleanup(api.Close)
	t.Setenv("ECHO_KEY", "Token PRIVATE-key")
	r := rig.New(t, fmt.Sprintf(echoCatalog, api.URL))
	r.WriteFile(t, "account", "987654321")
	r.WriteFile(t, "cookies", "session=PRIVATE-session; theme=dark")
	c := r.Client(t, start(t, r), login.Grant{Subject: "reader", Audience: rig.ReadURL, Scopes: []string{"api:read"}})

	const mask = "[redacted]"
	c.Call(t.Context(), "api_get", `{}`).Want(t, "key", mask, "word", mask, "account", mask, "session", mask, "version", "2022-11-28", "uri", "/?"+mask)
	for _, tool := range []string{"api_text", "api_header", "api_refused"} {
		if shown := c.Call(t.Context(), tool, `{}`).Text; !strings.Contains(shown, mask) || strings.Contains(shown+r.Logs(), "PRIVATE") {
			t.Errorf("%s showed %s, and logged %s", tool, shown, r.Logs())
		}
	}
}

const keyInPathCatalog = `
x-defaults: &defaults {read: {does: Read it., credential: viewer, scope: read, timeout: 60s}}
services:
  api: {type: http, url: {file: api}, credentials: {viewer: {none: true}}, defaults: *defaults, read: {get: {http: {path: /items}}}}
  escaped: {type: http, url: {file: escaped}, credentials: {viewer: {none: true}}, defaults: *defaults, read: {get: {http: {path: /items}}}}
  open: {type: http, url: "%s/public-project-name", credentials: {viewer: {none: true}}, defaults: *defaults, read: {get: {http: {path: /items}}}}
  up: {type: mcp, url: {file: upstream}, credentials: {viewer: {none: true}}, defaults: *defaults, read: {get: {mcp: {tool: look}}}}
`

func TestAKeyInAServicesPathIsRedacted(t *testing.T) {
	t.Parallel()
	const path = "/api/v1/PRIVATE-0123456789"
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"self":%q}`, r.URL.Path) }))
	t.Cleanup(api.Close)
	upstream := upstreamtest.Start(t, upstreamtest.Sessions)
	upstream.On("tools/call", upstreamtest.Answer(`{"structuredContent":{"self":"`+path+`"}}`))
	r := rig.New(t, fmt.Sprintf(keyInPathCatalog, api.URL))
	r.WriteFile(t, "api", api.URL+path)
	r.WriteFile(t, "escaped", api.URL+"/hooks/PRIVATE%2F0123456789%3D")
	r.WriteFile(t, "upstream", upstream.URL+path)
	c := r.Client(t, start(t, r), login.Grant{Subject: "reader", Audience: rig.ReadURL, Scopes: []string{"read"}})

	c.Call(t.Context(), "api_get", `{}`).Want(t, "self", "/api/v1/[redacted]/items")
	c.Call(t.Context(), "escaped_get", `{}`).Want(t, "self", "/hooks/[redacted]/items")
	c.Call(t.Context(), "up_get", `{}`).Want(t, "self", "/api/v1/[redacted]")
	c.Call(t.Context(), "open_get", `{}`).Want(t, "self", "/public-project-name/items")
	// net/http quotes the URL in the error of a broken connection.
	upstream.On("tools/call", upstreamtest.Drop)
	c.Call(t.Context(), "up_get", `{}`).Want(t, "error.code", "unavailable")
	if logs := r.Logs(); strings.Contains(logs, "PRIVATE") || !strings.Contains(logs, "/api/v1/[redacted]") {
		t.Errorf("logged %s", logs)
	}
}
