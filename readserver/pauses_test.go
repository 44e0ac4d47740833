package readserver_test

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
)

func TestAFaultyCatalogHoldsUpNoPause(t *testing.T) {
	r := rig.New(t, "read: {pauses: pauses.yaml}\nservices: {shop: {type: sqlite, credentials: {c: {dsn: shop.db}}, read: {one: {does: Test., credential: c, sql: SELECT 1 AS n}}}}")
	r.SQLite(t, "shop.db", "CREATE TABLE t (n)")
	options := readserver.Options{Catalog: r.Catalog, Overrides: r.ReadSections(), Logger: r.Logger}
	if _, err := readserver.New(t.Context(), options); err == nil || !strings.Contains(err.Error(), "`pauses: []`") {
		t.Fatalf("without its file of pauses: %v", err)
	}
	r.WriteFile(t, "pauses.yaml", "pauses: []")
	server := open(t, options)
	code := func(subject string) string {
		return r.Client(t, server.Handler(), login.Grant{Subject: subject, Audience: rig.ReadURL, Scopes: []string{"shop:read"}}).Call(t.Context(), "shop_one", `{}`).Get("error.code")
	}
	mustReload(t, server)
	if r.WriteFile(t, "postern.yaml", "services: ["); server.Reload(t.Context()) == nil {
		t.Fatal("the faulty catalog loads")
	}
	r.WriteFile(t, "pauses.yaml", "pauses: [{caller: bot}]")
	testbed.Eventually(t, "the pause", func() bool { return code("bot") == "paused" })
	if got := code("ann"); got != "" {
		t.Errorf("another caller gets %s", got)
	}
	r.WriteFile(t, "pauses.yaml", "pauses: []")
	testbed.Eventually(t, "its end", func() bool { return code("bot") == "" })
}
