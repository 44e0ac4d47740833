package auth_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/tool"
)

const metadataParam = `resource_metadata="https://mcp.test/.well-known/oauth-protected-resource/read/mcp"`

func TestTheFirstChallengeNamesEveryScope(t *testing.T) {
	g := newGuard(newProvider())
	want := `Bearer ` + metadataParam + `, scope="billing:read crm:read wiki:read"`
	for _, authorization := range [][]string{nil, {"Basic YTpi"}, {"Bearer "}} {
		_, w := g.send(authorization...)
		if got := w.Header().Get("WWW-Authenticate"); w.Code != http.StatusUnauthorized || got != want {
			t.Errorf("%q: got %d %s, want 401 %s", authorization, w.Code, got, want)
		}
	}
}

func TestTwoTokensAreRefused(t *testing.T) {
	key := newKey("a")
	if _, w := newGuard(newProvider(key)).send("Bearer "+sign(t, key, nil), "Bearer "+sign(t, key, nil)); w.Code != http.StatusUnauthorized {
		t.Errorf("got status %d, want 401", w.Code)
	}
}

func TestAStepUpKeepsTheScopesOfThisServer(t *testing.T) {
	w := httptest.NewRecorder()
	newGuard(newProvider()).DemandScope(w, tool.Caller{Scopes: []string{"openid", "wiki:read", "billing:pay"}}, "crm:read")
	want := `Bearer error="insufficient_scope", ` + metadataParam + `, scope="crm:read wiki:read", `
	if got := w.Header().Get("WWW-Authenticate"); w.Code != http.StatusForbidden || !strings.HasPrefix(got, want) {
		t.Errorf("got %d %s, want 403 %s", w.Code, got, want)
	}
}

func TestGrantsAreTheOnlySourceOfScopes(t *testing.T) {
	key := newKey("a")
	g := newGuard(newProvider(key), func(o *auth.Options) {
		o.Grants = func(c tool.Caller) []string {
			if slices.Contains(c.Groups, "finance") {
				return []string{"billing:read"}
			}
			return nil
		}
	})
	for group, want := range map[string][]string{"finance": {"billing:read"}, "sales": nil} {
		token := sign(t, key, object{"scope": "crm:read", "groups": group})
		for range 2 { // The second comes from the cache.
			if got, w := g.send("Bearer " + token); w.Code != http.StatusOK || !slices.Equal(got.Scopes, want) {
				t.Errorf("%s: got %d %q, want 200 %q", group, w.Code, got.Scopes, want)
			}
		}
	}

	_, unauthorized := g.send()
	forbidden, metadata := httptest.NewRecorder(), httptest.NewRecorder()
	g.DemandScope(forbidden, tool.Caller{}, "crm:read")
	g.ServeMetadata(metadata, httptest.NewRequest(http.MethodGet, g.MetadataPath(), nil))
	told := unauthorized.Header().Get("WWW-Authenticate") + forbidden.Header().Get("WWW-Authenticate") + metadata.Body.String()
	if strings.Contains(told, "scope=") || strings.Contains(told, "scopes_supported") {
		t.Errorf("got %s, want no scope to ask for", told)
	}
}

func TestMetadata(t *testing.T) {
	for resource, suffix := range map[string]string{writeURL: "/write/mcp", "https://mcp.test": "", "https://mcp.test/": ""} {
		g := newGuard(newProvider(), func(o *auth.Options) { o.Resource, o.Scopes = resource, []string{"b", "a", "b"} })
		if got, want := g.MetadataPath(), "/.well-known/oauth-protected-resource"+suffix; got != want {
			t.Errorf("%s: got the path %s, want %s", resource, got, want)
		}
		w := httptest.NewRecorder()
		g.ServeMetadata(w, httptest.NewRequest(http.MethodGet, "http://behind-a-proxy.test"+g.MetadataPath(), nil))
		want := `{"resource":"` + resource + `","authorization_servers":["` + issuerURL + `"],"scopes_supported":["a","b"],"bearer_methods_supported":["header"]}`
		if got := strings.TrimSpace(w.Body.String()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	good := []auth.Issuer{{URL: issuerURL}}
	for want, opts := range map[string]auth.Options{
		"whole URL":          {Resource: "/read/mcp", Issuers: good},
		"fragment":           {Resource: readURL + "#", Issuers: good},
		"no issuer":          {Resource: readURL},
		"named twice":        {Resource: readURL, Issuers: slices.Concat(good, good)},
		"must use https":     {Resource: readURL, Issuers: []auth.Issuer{{URL: "http://localhost.test"}}},
		"no user":            {Resource: readURL, Issuers: []auth.Issuer{{URL: "https://me:hunter2@login.test"}}},
		"not an OAuth scope": {Resource: readURL, Issuers: good, Scopes: []string{`a"b`}},
	} {
		if _, err := auth.New(opts); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q and no password", err, want)
		}
	}
}
