package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestBadArgumentsNameTheArgumentAndTheFix(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{})
	read, write := s.Read.Start(t).As(t, clerk), s.Write.Start(t).As(t, clerk)
	for _, c := range []struct {
		client    harness.Client
		tool      string
		arguments harness.JSON
		says      []string
	}{
		{write, "shop_pay", `{"order_id":1,"cents":-5}`, []string{"cents", "at least 1", "-5", "1250 for 12.50"}},
		{write, "shop_pay", `{"order_id":1,"cents":12.5}`, []string{"cents", "1250 for 12.50"}},
		{write, "shop_pay", `{"cents":5}`, []string{"order_id", "shop_find_orders"}},
		{write, "shop_pay", `{"order_id":1,"cents":5,"Cents":999}`, []string{"Cents"}},
		{write, "shop_pay", `{"order_id":1,"cents":5,"cents":999}`, []string{"cents"}},
		{write, "shop_pay", `{"order_id":1,"cents":1e-9999999}`, []string{"cents", "308"}},
		{read, "shop_find_orders", `{"status":"late"}`, []string{"status", "open", "cancelled"}},
		{read, "shop_find_orders", `{"limit":0}`, []string{"limit"}},
		{read, "shop_find_orders", `{"cursor":"page-2"}`, []string{"cursor"}},
	} {
		for _, c.client.Revision = range harness.Revisions {
			refusal := c.client.Call(c.tool, c.arguments).Error(t, "invalid_arguments")
			refusal.Want(t, "retry", `"fix_call"`)
			wantText(t, refusal.Get("message").Text(), c.says...)
		}
	}
	s.wantAttempts(t, 0)
}

func TestBadRequestsAreRefusedAtTheDoor(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{})
	client := s.Write.Start(t).As(t, clerk)
	oversized := harness.JSONf(`{"order_id":1,"cents":5,"card":%q}`, strings.Repeat("4", 1<<20))
	client.Call("shop_pay", oversized).WantStatus(t, http.StatusRequestEntityTooLarge)
	client.Call("shop_pay", `{"order_id":`).WantStatus(t, http.StatusBadRequest)
	client.Call("shop_steal", `{}`).Body.Want(t, "error.code", "-32602")
	client.Header = http.Header{"Origin": {"https://elsewhere.example"}}
	client.Call("shop_pay", payment).WantStatus(t, http.StatusForbidden)
	s.wantAttempts(t, 0)
}

func TestABackendErrorReachesTheLogAndNotTheModel(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		read := s.Read.Start(t)
		s.Database.Query(t, "ALTER TABLE orders RENAME COLUMN due_cents TO owed")
		failure := read.As(t, clerk).Call("shop_find_orders", `{}`).Error(t, "internal")
		wantNoText(t, string(failure), "due_cents", "SELECT", s.Database.Name)
		read.AwaitLog(t, failure.Get("reference").Text(), "due_cents")
	})
}
