// Package login tests signing in from outside: the official TypeScript clients
// and Chromium, with a real OpenID provider, directly and through two replicas
// of postern-login.
package login

import (
	"cmp"
	_ "embed"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

//go:embed testdata/services.yaml
var services string

const (
	schema   = "CREATE TABLE effects (kind text, who text)"
	audience = "https://api.example.com"
)

// helpful is a provider that an MCP client can use by itself.
var helpful = testbed.Shared(&harness.Suite, func(t testing.TB) *harness.Provider {
	return harness.StartProvider(t, "shop:read", "shop:pay", "shop:refund")
})

// awkward has every quirk at once. Tests share it, so an account that one of them edits is its own.
var awkward = testbed.Shared(&harness.Suite, func(t testing.TB) *harness.Provider {
	return harness.StartProviderWith(t, harness.ProviderOptions{
		NoRegistration: true, NoResources: true, NoPKCEMethods: true, Audience: audience, RotateRefreshTokens: true,
	})
})

// callback is the redirect URI of the tests' clients. They read their answer from the browser's address.
var callback = testbed.Shared(&harness.Suite, func(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "You may close this window.")
	}))
	t.Cleanup(server.Close)
	return server.URL + "/callback"
})

type settings = map[string]any

// site is a deployment under one host name.
type site struct {
	*harness.Deployment
	front    *front
	settings settings
	read     *harness.Server
	logins   [2]*harness.Server
}

// newSite prepares a site, and starts none of its servers.
func newSite(t *testing.T, front *front, options harness.Options) *site {
	t.Helper()
	options.Origin, options.Services = front.url, cmp.Or(options.Services, services)
	options.Database = harness.NewDatabase(t, harness.SQLite, schema)
	options.AuditStore = "sqlite:" + filepath.Join(t.TempDir(), "audit.db")
	return &site{Deployment: harness.Deploy(t, options), front: front, settings: options.Settings}
}

// directSite is a running site whose issuer is the provider itself.
func directSite(t *testing.T) *site {
	t.Helper()
	return newSite(t, newFront(t), harness.Options{Provider: helpful(t)}).start(t)
}

// loginOptions put postern-login in front of the awkward provider.
func loginOptions(t *testing.T, more settings) harness.Options {
	// As OpenID Connect asks, it gives a refresh token only with prompt=consent.
	all := settings{"login.provider.parameters.audience": audience, "login.provider.parameters.prompt": "consent"}
	maps.Copy(all, more)
	return harness.Options{Provider: awkward(t), Login: true, Settings: all}
}

// loginSite is a running site whose issuer is postern-login.
func loginSite(t *testing.T, more settings) *site {
	t.Helper()
	return newSite(t, newFront(t), loginOptions(t, more)).start(t)
}

func (s *site) start(t *testing.T) *site {
	t.Helper()
	if s.Login != nil {
		s.restartLogins(t, nil)
		t.Cleanup(func() { s.front.wantBothLoginsServed(t) })
	}
	s.restartRead(t)
	s.front.route(t, "write", s.Write.Start(t).URL)
	return s
}

// restartLogins replaces both replicas with ones that have other settings.
func (s *site) restartLogins(t *testing.T, changes settings) {
	t.Helper()
	maps.Copy(s.settings, changes)
	s.SetSettings(t, s.settings)
	for i, old := range s.logins {
		if old != nil {
			old.Stop(t, os.Kill)
		}
		s.logins[i] = s.Login.Start(t)
	}
	s.front.route(t, "login", s.logins[0].URL, s.logins[1].URL)
}

// restartRead starts a read server that has seen no key and no token.
func (s *site) restartRead(t *testing.T) {
	t.Helper()
	s.read = s.Read.Start(t)
	s.front.route(t, "read", s.read.URL)
}

// count calls the read tool with the access token of a token response.
func (s *site) count(tokens harness.JSON) harness.Reply {
	return harness.Client{URL: s.Read.URL, Token: tokens.Get("access_token").Text()}.Call("shop_count", `{}`)
}

// eachClient runs a parallel subtest for each major version of the TypeScript client.
func eachClient(t *testing.T, test func(t *testing.T, major string)) {
	t.Helper()
	t.Parallel()
	for _, major := range []string{"1", "2"} {
		t.Run("typescript-"+major, func(t *testing.T) {
			t.Parallel()
			test(t, major)
		})
	}
}
