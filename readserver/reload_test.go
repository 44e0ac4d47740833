package readserver_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
)

// cuttable reaches the issuer until it is cut.
type cuttable struct{ cut atomic.Bool }

func (c *cuttable) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.cut.Load() {
		return nil, errors.New("the issuer is down")
	}
	return http.DefaultTransport.RoundTrip(r)
}

// reloadable takes more keys for the issuer, the credential and the tool.
func reloadable(r *rig.Rig, issuer, credential, tool string) string {
	return fmt.Sprintf(`auth: {issuers: [{url: %q, %s}]}
services: {shop: {type: sqlite, credentials: {c: {dsn: shop.db, %s}}, read: {one: {does: Test., credential: c, sql: SELECT 1 AS n, %s}}}}`,
		r.IssuerURL, issuer, credential, tool)
}

func open(t *testing.T, options readserver.Options) *readserver.Server {
	t.Helper()
	server, err := readserver.New(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func mustReload(t *testing.T, server *readserver.Server) {
	t.Helper()
	if err := server.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func shopper(name string) login.Grant {
	return login.Grant{Subject: name, Audience: rig.ReadURL, Scopes: []string{"shop:read"}}
}

func TestAReloadResetsNoRateLimit(t *testing.T) {
	const once = "rate_limit: {per_second: 0.001, burst: 1}"
	for name, keys := range map[string]struct{ server, credential, tool string }{
		"the server's": {server: once}, "a credential's": {credential: once}, "a tool's": {tool: "rate_limit: {calls: 1, per: 1h}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, "")
			r.SQLite(t, "shop.db", "CREATE TABLE t (n)")
			text := reloadable(r, "", keys.credential, keys.tool)
			r.WriteFile(t, "postern.yaml", text)
			server := open(t, readserver.Options{Catalog: r.Catalog, Overrides: fmt.Appendf(nil, "read: {url: %q, %s}", rig.ReadURL, keys.server), Logger: r.Logger})
			client := r.Client(t, server.Handler(), shopper("ann"))
			client.Call(t.Context(), "shop_one", `{}`).Want(t, "items.0.n", "1")
			r.WriteFile(t, "postern.yaml", strings.Replace(text, "SELECT 1", "SELECT 2", 1))
			mustReload(t, server)
			client.Call(t.Context(), "shop_one", `{}`).Want(t, "error.code", "rate_limited")
		})
	}
}

func TestAReloadKeepsTheIssuersKeysButNotItsOldRules(t *testing.T) {
	r, issuer := rig.New(t, ""), &cuttable{}
	r.SQLite(t, "shop.db", "CREATE TABLE t (n)")
	r.WriteFile(t, "postern.yaml", reloadable(r, "", "", ""))
	_, readSection, _ := bytes.Cut(r.ReadSections(), []byte("\n"))
	server := open(t, readserver.Options{Catalog: r.Catalog, Overrides: readSection, IssuerClient: &http.Client{Transport: issuer}, Logger: r.Logger})
	ann, bob := r.Client(t, server.Handler(), shopper("ann")), r.Client(t, server.Handler(), shopper("bob"))
	ann.Call(t.Context(), "shop_one", `{}`).Want(t, "items.0.n", "1")

	issuer.cut.Store(true)
	r.WriteFile(t, "postern.yaml", reloadable(r, "require: {sub: bob}", "", ""))
	mustReload(t, server)
	bob.Call(t.Context(), "shop_one", `{}`).Want(t, "items.0.n", "1")
	if got := ann.Call(t.Context(), "shop_one", `{}`); got.HTTPStatus != http.StatusUnauthorized {
		t.Errorf("a token that passed the old rules got %+v", got)
	}
}

const domains = `services:
  shop:
    type: sqlite
    credentials: {c: {dsn: shop.db}}
    read: {one: {does: Test., steps: [{service: stock, credential: c, sql: SELECT 1 AS n}]}}
    resources: {one: {description: Test., tool: one}}
    prompts: {greet: {description: Test., text: Hello.}}
  stock:
    type: sqlite
    credentials: {c: {dsn: shop.db}, other: {dsn: {env: POSTERN_TEST_UNSET}}}
    read: {two: {does: Test., credential: other, scope: "shop:read", sql: SELECT 2 AS n}}
    resources: {two: {description: Test., tool: two}}
    prompts: {count: {description: Test., text: Count.}}
`

func TestServicesNarrowWhatIsServedAndResolved(t *testing.T) {
	r := rig.New(t, domains)
	r.SQLite(t, "shop.db", "CREATE TABLE t (n)")
	options := readserver.Options{Catalog: r.Catalog, Overrides: r.ReadSections(), Logger: r.Logger}
	for want, services := range map[string][]string{"POSTERN_TEST_UNSET": nil, "did you mean `shop`?": {"shpo"}} {
		options.Services = services
		if _, err := readserver.New(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %q got %v, want %q", services, err, want)
		}
	}
	options.Services = []string{"shop"}
	server := open(t, options)
	grant := shopper("ann")
	grant.Scopes = append(grant.Scopes, "stock:read")
	client := r.Client(t, server.Handler(), grant)
	for range 2 {
		client.Call(t.Context(), "shop_one", `{}`).Want(t, "items.0.n", "1")
		for _, list := range []string{"tools/list", "resources/list", "prompts/list"} {
			if got := client.Request(t.Context(), list, `{}`).Body.String(); !strings.Contains(got, "shop_") || strings.Contains(got, "stock_") {
				t.Errorf("%s gives %s", list, got)
			}
		}
		mustReload(t, server)
	}
}
