package writeserver_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
)

func TestAProofCannotBeSkippedAndChoosesTheRows(t *testing.T) {
	g := newGated(t)
	brief := g.reader(t, login.Grant{Subject: "agent"}).Call(t.Context(), "shop_verify_briefly", `{}`).Get("proof")
	reader := g.reader(t, login.Grant{Subject: "agent", Email: "agent@example.com"})
	testbed.Eventually(t, "the proof to expire", func() bool {
		return strings.HasPrefix(reader.Call(t.Context(), "shop_my_payments", fmt.Sprintf(`{"proof":%q}`, brief)).Get("error.message"), "The proof has expired.")
	})
	for _, proof := range []string{"", "yes", g.proof[:len(g.proof)-4] + "AAAA", g.verify(t, "someone-else", "one").Get("proof"), brief} {
		got := g.agent.Call(t.Context(), "shop_refund", fmt.Sprintf(`{"payment":1,"proof":%q}`, proof)).
			Want(t, "error.code", "prerequisite_required", "error.details.tools", `["shop_verify","shop_verify_briefly"]`)
		if !strings.Contains(got.Text, "earlier attempt may have succeeded") {
			t.Errorf("got %s, want a word on an earlier attempt", got.Text)
		}
	}
	g.call(t, "shop_refund", `"payment":4`).Want(t, "error.code", "not_found", "error.message", "That is not this customer's payment.")
	g.call(t, "shop_close_account", `"after":null`).Want(t, "error.code", "prerequisite_required")
	g.wantRefunds(t, 0)

	reader.Call(t.Context(), "shop_my_payments", fmt.Sprintf(`{"proof":%q}`, g.proof)).Want(t, "total", "3")
	g.call(t, "shop_refund", `"payment":1,"idempotency_key":"k"`).Want(t, "result.cents", "100")
	// A new proof of the same values makes the same call.
	g.proof = g.verify(t, "agent", "one").Get("proof")
	g.call(t, "shop_refund", `"payment":1,"idempotency_key":"k"`).Want(t, "deduplicated", "true", "result.cents", "100")
	g.proof = g.verify(t, "agent", "two").Get("proof")
	// Another customer's is another call, under the same key too, and the payment is not theirs.
	g.call(t, "shop_refund", `"payment":1,"idempotency_key":"k"`).Want(t, "error.code", "not_found", "error.operation_id", "")
	g.wantRefunds(t, 1)
}

func TestACheckProvesOnlyOneWholeMatchAndSlowsGuessing(t *testing.T) {
	g := newGated(t)
	for email, want := range map[string]string{"twins": "rejected", "nobody": "not_found", "no zip": "not_found"} {
		g.verify(t, "agent", email).Want(t, "error.code", want, "proof", "")
	}
	g.verify(t, "a", "ONE").Want(t, "error.code", "not_found")
	for range 5 {
		g.verify(t, "agent", "one").Want(t, "zip", "a") // A check that succeeds is not counted.
	}
	g.verify(t, "b", " one").Want(t, "error.code", "not_found")
	g.verify(t, "b", "øné").Want(t, "error.code", "not_found")
	if got := g.verify(t, "c", "one").Want(t, "error.code", "rate_limited"); got.Get("error.details.retry_after") == "" {
		t.Errorf("got %s, want retry_after", got.Text)
	}
	g.verify(t, "c", "two").Want(t, "zip", "b")
}

func TestReplicasShareAWriteToolsCount(t *testing.T) {
	g := newGated(t)
	replicas := []*rig.Client{g.agent, g.client(t, g.start(t), login.Grant{Subject: "other"})}
	guess := func(n int, email, code string) rig.Answer {
		return replicas[n%2].Call(t.Context(), "shop_guess_code", fmt.Sprintf(`{"email":%q,"code":%q,"idempotency_key":%q}`, email, code, rand.Text()))
	}
	for n := range 5 {
		if got := guess(n, "one", "123456"); got.Get("result.proof") == "" {
			t.Fatalf("a right guess got %s", got.Text)
		}
	}
	// A wrong guess is a write that succeeds, and proves nothing.
	guess(0, "one", "1").Want(t, "status", "succeeded", "result.proof", "")
	guess(1, "ONÉ", "2").Want(t, "error.code", "rejected")
	for n := range 2 {
		if got := guess(n, "one", "123456").Want(t, "error.code", "rate_limited"); got.Get("error.details.retry_after") == "" {
			t.Errorf("got %s, want retry_after", got.Text)
		}
	}
	guess(0, "two", "1").Want(t, "status", "succeeded")
	if keys := fmt.Sprint(g.redis.Keys()); !strings.Contains(keys, ":rate:") || strings.Contains(keys, "two") {
		t.Errorf("Redis holds %s, want counts under digests", keys)
	}
}

func TestAResultIsShownOnlyUnderAProofOfTheSameValues(t *testing.T) {
	g := newGated(t)
	mine := g.proof
	g.call(t, "shop_note", `"idempotency_key":"k"`).Want(t, "result.said", "private")
	g.proof = g.verify(t, "agent", "two").Get("proof")
	for _, got := range []rig.Answer{
		g.call(t, "shop_note", `"idempotency_key":"k"`).Want(t, "deduplicated", "true"),
		g.call(t, "shop_note", `"idempotency_key":"new"`).Want(t, "error.code", "duplicate_suspected"),
		g.call(t, "postern_get_operation", `"idempotency_key":"k"`).Want(t, "status", "succeeded"),
		g.agent.Call(t.Context(), "postern_get_operation", `{"idempotency_key":"k"}`).Want(t, "status", "succeeded"),
	} {
		if strings.Contains(got.Text, "private") {
			t.Errorf("another customer's conversation was shown %s", got.Text)
		}
	}
	g.proof = mine
	g.call(t, "postern_get_operation", `"idempotency_key":"k"`).Want(t, "result.said", "private")
}

func TestAWriteToolsProofIsBeyondTheReadServer(t *testing.T) {
	g := newGated(t)
	// A read server that has fallen into other hands proves whatever it likes.
	forger, err := readserver.New(t.Context(), readserver.Options{Overrides: g.ReadSections(), Logger: g.Logger, Catalog: g.WriteFile(t, "forger.yaml", `
auth: {proof_key: {file: proof_key}}
services:
  shop:
    type: sqlite
    credentials: {db: {dsn: shop.db}}
    read:
      forge: {does: Test., credential: db, sql: SELECT 1 AS id, proves: {name: code, values: {customer: steps.last.row.id}}}`)})
	must(t, err)
	defer forger.Close()
	forged := g.Client(t, forger.Handler(), login.Grant{Subject: "agent", Audience: rig.ReadURL, Scopes: []string{"shop:read"}}).
		Call(t.Context(), "shop_forge", `{}`).Want(t, "total", "1").Get("proof")
	g.agent.Call(t.Context(), "shop_close_account", fmt.Sprintf(`{"proof":%q}`, forged)).Want(t, "error.code", "prerequisite_required")

	earned := g.agent.Call(t.Context(), "shop_enter_code", `{"code":"123456"}`).Get("result.proof")
	g.agent.Call(t.Context(), "shop_close_account", fmt.Sprintf(`{"proof":%q}`, earned)).Want(t, "status", "succeeded")
	if _, export := g.chain(t); earned == "" || strings.Contains(export, earned) {
		t.Errorf("the proof %q is empty, or in the chain", earned)
	}
}

func TestAllow(t *testing.T) {
	g := newGated(t)
	g.call(t, "shop_refund", `"payment":3`).Want(t, "error.code", "forbidden", "error.message", "9000 needs a manager.")
	g.exec(t, "UPDATE payments SET cents = NULL WHERE id = 2")
	g.call(t, "shop_refund", `"payment":2`).Want(t, "error.code", "forbidden")
	g.call(t, "shop_refund", `"payment":1,"idempotency_key":"k"`).Want(t, "status", "succeeded")
	// A replay is not held to the preview, which its own write may have changed.
	g.exec(t, "DELETE FROM payments")
	g.call(t, "shop_refund", `"payment":1,"idempotency_key":"k"`).Want(t, "deduplicated", "true")

	listed := func(c *rig.Client, tool string) bool {
		return strings.Contains(c.Request(t.Context(), "tools/list", `{}`).Body.String(), `"name":"`+tool+`"`)
	}
	before := listed(g.agent, "shop_refund")
	g.agent = g.client(t, g.server, login.Grant{Subject: "agent", Groups: []string{"banned"}})
	g.call(t, "shop_refund", `"payment":1,"idempotency_key":"k"`).Want(t, "error.code", "forbidden", "error.message", "You are banned.")
	// This caller has no email, so the rule cannot be evaluated.
	nameless := g.reader(t, login.Grant{Subject: "agent"})
	nameless.Call(t.Context(), "shop_my_payments", fmt.Sprintf(`{"proof":%q}`, g.proof)).Want(t, "error.code", "forbidden")
	if !before || listed(g.agent, "shop_refund") || listed(nameless, "shop_my_payments") || !listed(nameless, "shop_verify") {
		t.Error("a rule on the caller alone must hide its tool from those whom it refuses, and from no others")
	}
	g.wantRefunds(t, 1)
}

func TestConfirm(t *testing.T) {
	g := newGated(t)
	confirm := func(payment int, confirmation string) rig.Answer {
		return g.call(t, "shop_refund_confirmed", `"payment":%d,"confirmation":%q`, payment, confirmation)
	}
	first := confirm(1, "").Want(t, "error.code", "confirmation_required", "error.details.preview", `{"cents":100,"state":"paid"}`).Get("error.details.confirmation")
	if len(first) > 40 {
		t.Errorf("the confirmation has %d characters, want at most 40", len(first))
	}
	for at := range len(first) {
		confirm(1, first[:at]+string(first[at]^1)+first[at+1:]).Want(t, "error.code", "confirmation_required")
	}
	confirm(1, "true").Want(t, "error.code", "confirmation_required")
	confirm(2, first).Want(t, "error.code", "confirmation_required")
	other := g.client(t, g.server, login.Grant{Subject: "other"})
	other.Call(t.Context(), "shop_refund_confirmed", fmt.Sprintf(`{"payment":1,"confirmation":%q,"proof":%q}`, first, g.verify(t, "other", "one").Get("proof"))).
		Want(t, "error.code", "confirmation_required")
	g.exec(t, "UPDATE payments SET cents = 101 WHERE id = 1")
	second := confirm(1, first).Want(t, "error.code", "stale", "error.details.preview.cents", "101").Get("error.details.confirmation")
	g.wantRefunds(t, 0)

	confirm(1, second).Want(t, "result.cents", "101")
	g.redis.FlushAll()
	for _, spelling := range []string{second, second[:20] + "\n" + second[20:], second[4:]} {
		confirm(1, spelling).Want(t, "error.code", "confirmation_required")
	}
	g.wantRefunds(t, 1)
}

func TestBudgets(t *testing.T) {
	g := newGated(t)
	credit := func(c *rig.Client, arguments string) rig.Answer { return c.Call(t.Context(), "shop_credit", arguments) }
	for _, arguments := range []string{`{"cents":-1}`, `{}`, `{"cents":100.51}`} {
		credit(g.agent, arguments).Want(t, "error.code", "over_budget", "error.details", "")
	}
	for range 7 { // Each is given back.
		credit(g.agent, `{"cents":13}`).Want(t, "error.code", "rejected")
	}
	replicas := []*rig.Client{g.agent, g.client(t, g.start(t), login.Grant{Subject: "agent"})}
	var racing sync.WaitGroup
	for n := range 20 {
		racing.Go(func() { credit(replicas[n%2], fmt.Sprintf(`{"cents":20.1,"n":%d,"idempotency_key":"k%[1]d"}`, n)) })
	}
	racing.Wait()
	g.wantRefunds(t, 5)

	// Nothing but the chain remembers it, and the sum is shared and exact.
	g.redis.FlushAll()
	colleague := g.client(t, g.start(t), login.Grant{Subject: "colleague"})
	if got := credit(colleague, `{"cents":0.01}`).Want(t, "error.code", "over_budget"); got.Get("error.details.retry_after") == "" {
		t.Errorf("got %s, want retry_after", got.Text)
	}
	credit(colleague, `{"cents":0}`).Want(t, "status", "succeeded")
	credit(g.agent, `{"cents":0}`).Want(t, "error.code", "over_budget")
	replays := 0
	for n := range 20 {
		if credit(g.agent, fmt.Sprintf(`{"cents":20.1,"n":%d,"idempotency_key":"k%[1]d"}`, n)).Get("deduplicated") == "true" {
			replays++
		}
	}
	if replays != 5 {
		t.Errorf("%d retries were answered over a spent budget, want 5", replays)
	}

	g.agent.Call(t.Context(), "shop_credit_briefly", `{"cents":1}`).Want(t, "status", "succeeded")
	testbed.Eventually(t, "the window to pass", func() bool {
		return g.agent.Call(t.Context(), "shop_credit_briefly", `{"cents":2}`).Get("status") == "succeeded"
	})
}
