package e2e

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestTheOfficialClientAsksItsUser(t *testing.T) {
	t.Parallel()
	const pay = "\n      pay:\n"
	services := strings.Replace(fixture(t, "shop.yaml"), pay, pay+"        confirm: user\n        preview: {sql: SELECT customer FROM orders WHERE id = :order_id}\n", 1)
	db := harness.NewDatabase(t, harness.PostgreSQL, shopSchema(t, harness.PostgreSQL))
	s := shop{harness.Deploy(t, harness.Options{Database: db, Services: services})}
	call := harness.Call{Name: "shop_pay", Arguments: keyedPayment}
	script := harness.Script{
		URL: s.Write.Start(t).URL, Token: s.Write.Token(t, clerk), Calls: []harness.Call{call},
		Answers: []harness.JSON{`{"action":"decline"}`, `{"action":"cancel"}`, `{"action":"accept","content":{"ok":true}}`},
	}
	wantText(t, harness.TypeScript1.Run(t, script).Results[0].Get("content.0.text").Text(), "forbidden", "cannot ask")

	script.Calls = []harness.Call{call, call, call, call}
	got := harness.TypeScript2.Run(t, script)
	wantText(t, got.Results[0].Get("content.0.text").Text(), `"code":"declined"`, "The user declined")
	wantText(t, got.Results[1].Get("content.0.text").Text(), `"code":"declined"`, "closed the question")
	got.Results[2].Want(t, "structuredContent.deduplicated", "false")
	got.Results[3].Want(t, "structuredContent.deduplicated", "true")
	s.wantAttempts(t, 1)
	s.wantPayments(t, 1)

	if len(got.Questions) != len(script.Answers) {
		t.Fatalf("the user was asked %q, want once for each call but the retry", got.Questions)
	}
	wantText(t, got.Questions[2], "Run shop_pay?", "- cents: 500", "Preview:\n- customer: ")
	for _, seen := range append(got.Results, got.Tools) {
		if strings.Contains(string(seen), "cu1_") || strings.Contains(string(seen), "confirmation") {
			t.Errorf("a model would see %s", seen)
		}
	}
}
