package writeserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/notify"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// The fixture has what testdata/v2 itself lacks. Each call is Ann's, under the key at its left.
// The API answered a task's first step with the id "kept-ORDER", which only the chain now knows.
//
//	partly, unknown           tasks whose second step an operator settled as failed, or may have happened
//	between, undoing          tasks that the pause of api_book holds: after a step, and before an operator's undo
//	booked, tagged            successes that can be undone; the second kept a reply with bytes in it
//	twin                      the key of a retry, of a deliberate repeat of tagged
//	shared                    one key, and refunds of 60 to the customers 1, 2 and 3, of whom 3 is erased
//	gift                      a voucher of 10 to customer 2
//	half, approved, denied    requests that need two approvals: with Boss's, with both but not yet run, and denied
//	unwanted                  a request that nobody has decided
//
// Carl is paused too.
func TestStoredTasksPausesAndCustomersKeepTheirForce(t *testing.T) {
	for name, overrides := range storedSecrets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := restore(t, "v2/features")
			r.open(overrides)
			r.wantPausesToHold()
			r.wantRepeatsKnown()
			r.wantTasksToGoOn()
			r.wantCustomersApart()
			r.wantBudgetsToHold()
			r.wantApprovalsToRunOnce()
			r.wantCatalogsKnown()
			wantVerified(t, r.server, r.fixture, r.signer)

			must(t, r.server.Close())
			want := []string{
				"/fly/kept-between", "/grant/approved", "/grant/half", "/land/booked", "/land/undoing",
				"/mail/kept-partly", "/mail/kept-unknown", "/refund/rest", "/refund/shared",
				"/release/kept-booked", "/release/kept-undoing", "/ship/kept-partly", "/voucher/rest",
			}
			if got := slices.Sorted(slices.Values(r.effects())); !slices.Equal(got, want) {
				t.Errorf("the API had the effects %q, want %q", got, want)
			}
		})
	}
}

func keyedOrder(order string) string {
	return fmt.Sprintf(`{"order":%q,"idempotency_key":%[1]q}`, order)
}

func keyedAmount(order string, cents int) string {
	return fmt.Sprintf(`{"order":%q,"idempotency_key":%[1]q,"cents":%d}`, order, cents)
}

// serving names the customer in a claim, so that two customers' calls can have the same arguments.
func (r *restored) serving(name string, customer int) tool.Caller {
	who := r.person(name)
	who.Claims = fmt.Appendf(nil, `{"customer":%d}`, customer)
	return who
}

func (r *restored) records(filter chain.Filter) (found []chain.Record) {
	filter.OldestFirst = true
	for record, err := range r.server.stores.chain.Search(r.t.Context(), filter) {
		must(r.t, err)
		found = append(found, record)
	}
	return found
}

func (r *restored) wantPausesToHold() {
	r.want("ann", "api_book", keyedOrder("new"), "paused")
	r.want("ann", "api_book", keyedOrder("between"), "paused")
	r.want("carl", "api_sell", keyedOrder("new"), "paused")
	pauses, err := Pauses(r.t.Context(), (*audit.Chain)(r.server.stores.chain))
	must(r.t, err)
	var got []string
	for _, p := range pauses {
		got = append(got, fmt.Sprintf("%s, by %s in %d: %s", p.Selector, p.By.Subject, p.Since.Year(), p.Reason))
	}
	if want := []string{"the tool api_book, by sre in 2017: It overbooks.", "the caller carl, by sre in 2077: He loops."}; !slices.Equal(got, want) {
		r.t.Errorf("the pauses are %q, want %q", got, want)
	}
}

func (r *restored) wantRepeatsKnown() {
	first, err := reportByKey(r.t.Context(), r.server, r.person("ann"), "tagged")
	must(r.t, err)
	r.want("ann", "shop_tag", `{"idempotency_key":"twin"}`, "deduplicated")
	r.want("ann", "shop_tag", fmt.Sprintf(`{"repeat_of":%q}`, first.OperationID), "deduplicated")
}

func (r *restored) wantTasksToGoOn() {
	ctx, sre := r.t.Context(), audit.Caller{Subject: "sre"}
	r.want("bob", "api_sell", keyedOrder("partly"), "busy")
	r.want("ann", "api_sell", keyedOrder("partly"), "succeeded")
	_, err := Resume(ctx, (*audit.Chain)(r.server.stores.chain), PauseChange{Of: Selector{"tool", "api_book"}, Reason: "Mended.", Operator: sre})
	must(r.t, err)
	r.want("ann", "api_book", keyedOrder("booked"), "deduplicated")
	for _, key := range []string{"booked", "tagged"} {
		report, err := reportByKey(ctx, r.server, r.person("ann"), key)
		must(r.t, err)
		must(r.t, r.server.journal.Undo(ctx, report.OperationID, "A mistake.", sre))
	}
	for _, key := range []string{"booked", "tagged", "undoing"} {
		r.awaitStatus(key, operation.Undone)
	}
	for key, name := range map[string]string{"partly": "api_sell", "unknown": "api_sell", "between": "api_book"} {
		r.awaitStatus(key, operation.Succeeded)
		r.want("ann", name, keyedOrder(key), "deduplicated")
	}
}

func (r *restored) wantCustomersApart() {
	for customer, want := range map[int]int{1: 2, 2: 4, 3: 0} {
		story := r.records(chain.Filter{About: chain.About{Name: "customer", Value: fmt.Sprint(customer)}})
		if len(story) != want {
			r.t.Fatalf("customer %d has %d records, want %d", customer, len(story), want)
		}
		result, err := r.write(r.t.Context(), r.serving("ann", customer), "api_refund", keyedAmount("shared", 60))
		retry := answerOf(result, err)
		history, _ := OperationHistory(r.t.Context(), (*audit.Chain)(r.server.stores.chain), retry.Op)
		erased := want == 0
		if !retry.Deduplicated || len(history) == 0 || history[0].Erased != erased || (!erased && retry.Op != story[0].OperationID) {
			r.t.Errorf("customer %d's retry got %s, %v, of %+v", customer, result.JSON, err, history)
		}
	}
	r.wantAs(r.serving("ann", 1), "api_refund", keyedAmount("shared", 1), "key_conflict")
	r.wantAs(r.serving("ann", 4), "api_refund", keyedAmount("shared", 60), "succeeded")
}

// Bob calls, since these budgets are not the caller's.
func (r *restored) wantBudgetsToHold() {
	r.wantAs(r.serving("bob", 3), "api_refund", keyedAmount("over", 41), "over_budget")
	r.wantAs(r.serving("bob", 2), "api_refund", keyedAmount("over", 31), "over_budget")
	r.wantAs(r.serving("bob", 2), "api_voucher", keyedAmount("second", 1), "over_budget")
	r.wantAs(r.serving("bob", 2), "api_refund", keyedAmount("rest", 30), "succeeded")
	r.wantAs(r.serving("bob", 1), "api_voucher", keyedAmount("over", 41), "over_budget")
	r.wantAs(r.serving("bob", 1), "api_voucher", keyedAmount("rest", 40), "succeeded")
	r.wantAs(r.serving("bob", 4), "api_voucher", keyedAmount("third", 1), "over_budget")
}

func (r *restored) wantApprovalsToRunOnce() {
	queue := r.server.Queue()
	waiting, err := queue.Waiting(r.t.Context(), r.approver("chief"))
	if err != nil || len(waiting) != 2 {
		r.t.Fatalf("the queue is %+v, %v", waiting, err)
	}
	ids := map[string]string{waiting[0].Summary: waiting[0].ID, waiting[1].Summary: waiting[1].ID}
	must(r.t, queue.Decide(r.t.Context(), ids["Grant unwanted."], r.approver("chief"), false, "No."))
	for _, order := range []string{"denied", "unwanted"} {
		r.want("ann", "api_grant", fmt.Sprintf(`{"order":%q,"idempotency_key":"another"}`, order), "approval_denied")
	}

	ann, unscoped := r.person("ann"), r.person("ann")
	unscoped.Scopes = nil
	status := func(who tool.Caller, key string) string {
		return r.server.Call(r.t.Context(), tool.Call{Tool: "postern_get_operation", Caller: who}, fmt.Sprintf(`{"idempotency_key":%q}`, key))
	}
	if got := status(unscoped, "half"); !strings.Contains(got, `"code":"forbidden"`) {
		r.t.Errorf("without the tool's scope, the request is %s", got)
	}
	must(r.t, queue.Decide(r.t.Context(), ids["Grant half."], r.approver("boss"), true, ""))
	if got := status(ann, "half"); !strings.Contains(got, `"approvals_needed":1`) {
		r.t.Errorf("after the same person's approval, the request is %s", got)
	}
	must(r.t, queue.Decide(r.t.Context(), ids["Grant half."], r.approver("chief"), true, ""))
	for _, key := range []string{"approved", "half"} {
		testbed.Eventually(r.t, key+" to run by itself", func() bool { return strings.Contains(status(ann, key), `"status":"succeeded"`) })
		r.want("ann", "api_grant", keyedOrder(key), "deduplicated")
	}
}

func (r *restored) approver(name string) tool.Caller {
	who := r.person(name)
	who.Groups = []string{"finance"}
	return who
}

// The fixture's last server had a webhook, which this one lacks.
func (r *restored) wantCatalogsKnown() {
	var first served
	must(r.t, json.Unmarshal(r.records(chain.Filter{Event: chain.Catalog})[0].State, &first))
	same, err := loadCatalog(Options{Catalog: r.server.options.Catalog})
	must(r.t, err)
	if first.Digest != same.Digest {
		r.t.Errorf("the catalog's digest was %q, and is now %q", first.Digest, same.Digest)
	}
	webhook := notify.ChannelOf("http://localhost/write/mcp").OwedMark()
	if marks := noticeMarks(r.t.Context(), r.server.stores.chain, ""); !slices.Contains(marks, webhook) {
		r.t.Errorf("a pause would be told to %q, want %q among them", marks, webhook)
	}
}
