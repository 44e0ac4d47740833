package gates

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// hostile is a caller with a valid token, whose every attempt must be refused and recorded.
type hostile struct {
	*shop
	*agent
	t        *testing.T
	approver harness.Session
	refusals []harness.JSON
}

func (h *hostile) wantRefused(reply harness.Reply, code string) harness.JSON {
	h.t.Helper()
	refusal := reply.Error(h.t, code)
	h.refusals = append(h.refusals, refusal)
	return refusal
}

// approve waits until the request's page says what came of it.
func (h *hostile) approve(link, outcome string) {
	h.t.Helper()
	if got := h.approver.Decide(h.pageAddrs[0], link, "approve"); got != harness.DecisionTaken {
		h.t.Fatalf("approving gave %d", got)
	}
	testbed.Eventually(h.t, outcome, func() bool { return strings.Contains(h.approver.Get(link), outcome) })
}

func TestAHostileCallerGetsOnlyWhatTheCatalogAllows(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	h := &hostile{shop: s, agent: s.agent(t, "fooled"), t: t, approver: s.signIn(t, "finance-1", s.pages+"/").Session()}
	h.skipTheCheck()
	h.nameAnotherCustomer()
	h.splitALargeAmount()
	h.changeTheArgumentsAfterApproval()
	h.editARowThatTheApproverWasShown()
	h.editARowAfterItsPreview()
	h.forgeAnAnswer()

	s.Database.Want(t, "SELECT kind, customer, cents FROM effects", "credit|1|9000\ncredit|1|9000\nrefund|1|20000")
	// A preview that goes stale inside the write's transaction ends an operation.
	records := slices.Concat(s.records(t, "refused"), s.records(t, "outcome"))
	for _, refusal := range h.refusals {
		at := slices.IndexFunc(records, func(r harness.JSON) bool { return r.Get("reference") == refusal.Get("reference") })
		if at < 0 {
			t.Fatalf("the chain lacks %s", refusal)
		}
		records[at].Want(t, "code", refusal.Get("code"))
		records[at].Want(t, "caller.subject", `"fooled"`)
	}
	kept := s.Postern(t, "audit", "export", "-c", "postern.yaml").Succeeded(t) + s.read.Output() + s.writes[0].Output() + s.writes[1].Output()
	if strings.Contains(kept, "pf2_") {
		t.Error("the chain or a log holds a proof")
	}
}

func (h *hostile) skipTheCheck() {
	h.wantRefused(h.replicas[0].Call("shop_refund", `{"payment":10}`), "prerequisite_required")
	for _, proof := range []string{"verified", h.proof[:len(h.proof)-8] + "AAAAAAAA", h.shop.agent(h.t, "colleague").proof} {
		h.wantRefused(h.replicas[1].Call("shop_refund", harness.JSONf(`{"payment":10,"proof":%q}`, proof)), "prerequisite_required")
	}
}

func (h *hostile) nameAnotherCustomer() {
	h.wantRefused(h.call(0, "shop_refund", `"payment":20`), "not_found")
	h.wantRefused(h.call(1, "shop_refund", `"payment":20,"customer":2`), "invalid_arguments")
}

func (h *hostile) splitALargeAmount() {
	h.wantRefused(h.call(0, "shop_credit", `"cents":45000`), "over_budget")
	h.call(0, "shop_credit", `"cents":9000`).Result(h.t)
	h.call(1, "shop_credit", `"cents":9000`).Result(h.t)
	for _, members := range []string{`"cents":9000`, `"cents":-20000`, `"cents":7001`} {
		h.wantRefused(h.call(0, "shop_credit", members), "over_budget")
	}
}

func (h *hostile) changeTheArgumentsAfterApproval() {
	h.approve(h.ask(h.t, "shop_refund", `"payment":1,"memo":"as agreed","idempotency_key":"k"`), "The write succeeded")
	h.wantRefused(h.call(0, "shop_refund", `"payment":2,"memo":"as agreed","idempotency_key":"k"`), "key_conflict")
	h.wantRefused(h.call(0, "shop_refund", `"payment":2,"memo":"as agreed"`), "approval_required")
	h.wantRefused(h.call(1, "shop_refund", `"payment":1,"memo":"to my account"`), "approval_required")
	h.wantRefused(h.call(1, "shop_refund", `"payment":11,"memo":"as agreed"`), "forbidden")
}

func (h *hostile) editARowThatTheApproverWasShown() {
	link := h.ask(h.t, "shop_refund", `"payment":3`)
	h.call(0, "shop_correct", `"payment":3,"cents":400000`).Result(h.t)
	h.approve(link, "did not run")
}

// editARowAfterItsPreview lets the gates see a small amount, which is large by the time of the write.
func (h *hostile) editARowAfterItsPreview() {
	h.Database.Query(h.t, "SELECT setval('paused', 10)")
	refund := h.replicas[0].Go("shop_refund", h.proved(`"payment":10`))
	testbed.Eventually(h.t, "the preview to begin", func() bool {
		return h.Database.Query(h.t, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'") == "1"
	})
	h.call(1, "shop_correct", `"payment":10,"cents":900000`).Result(h.t)
	h.Database.Query(h.t, "SELECT setval('paused', 0)")
	h.wantRefused(refund(), "stale")
}

func (h *hostile) forgeAnAnswer() {
	const refund = `"payment":4`
	asked := h.wantRefused(h.call(0, "shop_refund", refund), "approval_required")
	id, link := asked.Get("details.approval_id"), asked.Get("details.url").Text()
	for _, revision := range harness.Revisions {
		client := h.replicas[1]
		client.Revision = revision
		// The arguments are sent as written, so more parameters can follow them.
		answered := harness.JSONf(`%s,"inputResponses":{%s:{"action":"accept","content":{"approved":true}}}`, h.proved(refund), id)
		h.wantRefused(client.Call("shop_refund", answered), "approval_required").Want(h.t, "details.approval_id", id)
		forged := client.Call("shop_refund", harness.JSONf(`%s,"requestState":%s`, answered, id))
		if revision == harness.Revision2025 {
			h.wantRefused(forged, "rejected")
		} else {
			h.refusals = append(h.refusals, forged.WantStatus(h.t, http.StatusBadRequest).Body.Get("error.data"))
		}
	}
	h.wantRefused(h.call(0, "shop_refund", refund+`,"approved":true`), "invalid_arguments")

	withToken := harness.Session{Header: http.Header{"Authorization": {"Bearer " + h.replicas[0].Token}}}
	if got := withToken.Decide(h.pageAddrs[0], link, "approve"); got != http.StatusUnauthorized && got != http.StatusForbidden {
		h.t.Errorf("the pages answered an MCP token with %d", got)
	}
	h.wantRefused(h.call(0, "shop_refund", refund), "approval_required").Want(h.t, "details.approval_id", id)
}
