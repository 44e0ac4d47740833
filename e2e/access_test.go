package e2e

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestAHiddenToolIsRefusedUnderEveryRevision(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		trainee := harness.Identity{Subject: "trainee", Scopes: []string{"shop:read", "shop:cancel_order"}}
		read, write := s.Read.Start(t).As(t, trainee), s.Write.Start(t).As(t, trainee)
		for _, revision := range harness.Revisions {
			read.Revision, write.Revision = revision, revision
			wantTools(t, read.Tools(t), "shop_find_orders", "shop_get_order")
			wantTools(t, write.Tools(t), "postern_get_operation", "shop_cancel_order")
			wantStepUp(t, read.Call("shop_list_payments", `{}`), "shop:books")
			wantStepUp(t, write.Call("shop_pay", payment), "shop:pay")
		}

		// The body says which tool is called, whatever a header says.
		write.Header = http.Header{"Mcp-Name": {"shop_cancel_order"}}
		write.Revision = harness.Revision2025
		wantStepUp(t, write.Call("shop_pay", payment), "shop:pay")

		s.wantPayments(t, 0)
		if refused := s.events(t, "refused"); len(refused) != 3 {
			t.Errorf("want 3 refusals in the chain, got %v", refused)
		}
	})
}

func wantStepUp(t *testing.T, reply harness.Reply, scope string) {
	t.Helper()
	reply.WantStatus(t, http.StatusForbidden)
	wantText(t, reply.Challenge("error"), "insufficient_scope")
	wantText(t, reply.Challenge("scope"), scope)
}

func TestTheFirst401NamesScopesForEveryTool(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		for role, tools := range map[*harness.Role][]string{s.Read: shopReadTools, s.Write: shopWriteTools} {
			server := role.Start(t)
			challenge := harness.Client{URL: server.URL}.Initialize().WantStatus(t, http.StatusUnauthorized)
			client := server.As(t, harness.Identity{Subject: "newcomer", Scopes: strings.Fields(challenge.Challenge("scope"))})
			wantTools(t, client.Tools(t), tools...)
			for _, tool := range tools {
				client.Call(tool, `{}`).WantStatus(t, http.StatusOK)
			}
		}
	})
}

func TestBothServersUnderOneHostBehindTLS(t *testing.T) {
	const origin = "https://example.com"
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{Origin: origin})
		ingress := terminateTLS(t, map[string]*harness.Server{"/read/mcp": s.Read.Start(t), "/write/mcp": s.Write.Start(t)})
		for _, path := range []string{"/read/mcp", "/write/mcp"} {
			challenge := harness.Client{URL: origin + path, HTTP: ingress}.List().WantStatus(t, http.StatusUnauthorized)
			location := challenge.Challenge("resource_metadata")
			if want := origin + "/.well-known/oauth-protected-resource" + path; location != want {
				t.Fatalf("got metadata at %s, want %s", location, want)
			}
			metadata := harness.Get(ingress, location).WantStatus(t, http.StatusOK).Body
			metadata.Want(t, "resource", harness.JSONf("%q", origin+path))
			metadata.Want(t, "authorization_servers", harness.JSONf("[%q]", s.Provider.URL))
		}

		client := func(to, tokenOf *harness.Role) harness.Client {
			return harness.Client{URL: to.URL, Token: tokenOf.Token(t, clerk), HTTP: ingress}
		}
		client(s.Write, s.Read).Call("shop_pay", payment).WantStatus(t, http.StatusUnauthorized)
		client(s.Read, s.Write).List().WantStatus(t, http.StatusUnauthorized)
		s.wantPayments(t, 0)
		client(s.Write, s.Write).Call("shop_pay", payment).Result(t)
		client(s.Read, s.Read).Call("shop_list_payments", `{}`).Result(t).Want(t, "total", "1")
	})
}

// terminateTLS puts a proxy that keeps the Host header before the servers. It
// returns a client that reaches the proxy, whatever host a URL names.
func terminateTLS(t *testing.T, servers map[string]*harness.Server) *http.Client {
	routes := http.NewServeMux()
	for path, server := range servers {
		target, err := url.Parse(strings.TrimSuffix(server.URL, path))
		harness.Must(t, err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		routes.Handle(path, proxy)
		routes.Handle("/.well-known/oauth-protected-resource"+path, proxy)
	}
	ingress := httptest.NewTLSServer(routes)
	t.Cleanup(ingress.Close)
	client := ingress.Client()
	client.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, ingress.Listener.Addr().String())
	}
	return client
}

func TestABadTokenGets401AndTheLogSaysWhy(t *testing.T) {
	stranger := harness.StartProvider(t)
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		with := func(claim string, value any) harness.Identity {
			return harness.Identity{Subject: "clerk", Scopes: shopScopes, Claims: map[string]any{claim: value}}
		}
		for _, role := range []*harness.Role{s.Read, s.Write} {
			server := role.Start(t)
			for _, c := range []struct {
				token  string
				logged []string
			}{
				{role.Token(t, with("aud", "the-client-id")), []string{"audience", "the-client-id", role.URL}},
				{role.Token(t, with("exp", time.Now().Add(-time.Hour).Unix())), []string{"expired"}},
				{role.Token(t, with("sub", "")), []string{"no sub"}},
				{stranger.Token(t, role.URL, clerk), []string{"issuer", stranger.URL}},
				{stranger.Token(t, role.URL, with("iss", s.Provider.URL)), []string{"key"}},
				{"not-a-token", []string{"JWT"}},
			} {
				reply := harness.Client{URL: server.URL, Token: c.token}.Call("shop_pay", payment).WantStatus(t, http.StatusUnauthorized)
				wantText(t, reply.Challenge("error"), "invalid_token")
				server.AwaitLog(t, c.logged...)
			}
		}
		s.wantPayments(t, 0)
	})
}

func TestGrantsDecideWhoHoldsAScope(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{Settings: map[string]any{
		"auth.grants": []map[string]any{{"if": `"finance" in caller.groups`, "scopes": []string{"shop:pay"}}},
	}})
	write := s.Write.Start(t)
	write.As(t, clerk).Call("shop_pay", payment).WantStatus(t, http.StatusForbidden)
	write.As(t, harness.Identity{Subject: "bookkeeper", Groups: []string{"finance"}}).Call("shop_pay", payment).Result(t)
	s.Database.Want(t, "SELECT clerk FROM payments", "bookkeeper")
}

func TestEachCallerHasARateLimit(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.SQLite, harness.Options{Settings: map[string]any{
		"read.rate_limit": map[string]any{"per_second": 0.001, "burst": 2},
	}})
	read := s.Read.Start(t)
	for _, subject := range []string{"first", "second"} {
		client := read.As(t, harness.Identity{Subject: subject, Scopes: shopScopes})
		client.Call("shop_find_orders", `{}`).Result(t)
		client.Call("shop_find_orders", `{}`).Result(t)
		client.Call("shop_find_orders", `{}`).Error(t, "rate_limited").Want(t, "retry", `"same_call"`)
	}
}

func TestKnownKeysOutliveTheProvider(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.SQLite, harness.Options{Provider: harness.StartProvider(t)})
	warm := s.Read.Start(t)
	first, second := warm.As(t, clerk), warm.As(t, clerk)
	first.Call("shop_find_orders", `{}`).Result(t)

	s.Provider.Kill(t)
	second.Call("shop_find_orders", `{}`).Result(t)
	second.URL = s.Read.StartUnready(t).URL
	second.List().WantStatus(t, http.StatusServiceUnavailable)
}
