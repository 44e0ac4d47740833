package e2e

import (
	"slices"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

var officialClients = []harness.OfficialClient{harness.TypeScript1, harness.TypeScript2, harness.GoSDK}

func TestOfficialClientsUseBothServers(t *testing.T) {
	t.Parallel()
	for _, client := range officialClients {
		t.Run(client.Name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, harness.PostgreSQL, harness.Options{})
			readShop(t, client, harness.Script{URL: s.Read.Start(t).URL, Token: s.Read.Token(t, clerk)})
			writeShop(t, client, harness.Script{URL: s.Write.Start(t).URL, Token: s.Write.Token(t, clerk)})
			s.Database.Want(t, "SELECT order_id, cents, clerk FROM payments", "1|500|clerk")
		})
	}
}

// The client is given a URL alone. It must find the provider from the 401,
// register, send its user to sign in and consent, and redeem the code.
func TestOfficialClientsSignInFromABare401(t *testing.T) {
	t.Parallel()
	for _, client := range []harness.OfficialClient{harness.TypeScript1, harness.TypeScript2} {
		t.Run(client.Name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, harness.PostgreSQL, harness.Options{Provider: harness.StartProvider(t, shopScopes...)})
			readShop(t, client, harness.Script{URL: s.Read.Start(t).URL, User: "signed-in"})
			writeShop(t, client, harness.Script{URL: s.Write.Start(t).URL, User: "signed-in"})
			s.Database.Want(t, "SELECT order_id, cents, clerk FROM payments", "1|500|signed-in")
		})
	}
}

func readShop(t *testing.T, client harness.OfficialClient, script harness.Script) {
	t.Helper()
	script.Calls = []harness.Call{
		{Name: "shop_find_orders", Arguments: `{"limit":1}`},
		{Name: "shop_get_order", Arguments: `{"id":2}`},
		{Name: "shop_get_order", Arguments: `{"id":9}`},
	}
	got := run(t, client, script, shopReadTools)
	for _, tool := range got.Tools.List() {
		tool.Want(t, "annotations.readOnlyHint", "true")
	}
	got.Results[0].Want(t, "structuredContent.total", "2")
	got.Results[0].Want(t, "structuredContent.sums.due_cents", "57200")
	got.Results[0].Want(t, "structuredContent.showing", "1")
	got.Results[1].Want(t, "structuredContent.customer", `"Sample Garage"`)
	got.Results[2].Want(t, "isError", "true")
	wantText(t, got.Results[2].Get("content.0.text").Text(), "not_found", "No order 9.")
}

func writeShop(t *testing.T, client harness.OfficialClient, script harness.Script) {
	t.Helper()
	script.Calls = []harness.Call{
		{Name: "shop_pay", Arguments: keyedPayment},
		{Name: "shop_pay", Arguments: keyedPayment},
		{Name: "postern_get_operation", Arguments: `{"idempotency_key":"first"}`},
		{Name: "shop_pay", Arguments: `{"order_id":3,"cents":500}`},
	}
	got := run(t, client, script, shopWriteTools)
	for _, result := range got.Results[:3] {
		result.Want(t, "structuredContent.status", `"succeeded"`)
		result.Want(t, "structuredContent.operation_id", got.Results[0].Get("structuredContent.operation_id"))
	}
	got.Results[0].Want(t, "structuredContent.deduplicated", "false")
	got.Results[1].Want(t, "structuredContent.deduplicated", "true")
	got.Results[3].Want(t, "isError", "true")
	wantText(t, got.Results[3].Get("content.0.text").Text(), "rejected", "not open")
}

func run(t *testing.T, client harness.OfficialClient, script harness.Script, tools []string) harness.Transcript {
	t.Helper()
	got := client.Run(t, script)
	if got.Revision != client.Revision {
		t.Errorf("got revision %s, want %s", got.Revision, client.Revision)
	}
	wantTools(t, got.Tools.Column("name"), tools...)
	return got
}

func wantTools(t *testing.T, got []string, want ...string) {
	t.Helper()
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got the tools %v, want %v", got, want)
	}
}
