package writeserver_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

func (d *depot) inFinance(subject string) tool.Caller {
	return tool.Caller{Issuer: d.IssuerURL, Subject: subject, Groups: d.boss.Groups}
}

// get takes the members of the arguments of postern_get_operation.
func (d *depot) get(t *testing.T, members string, a ...any) rig.Answer {
	return d.agent.Call(t.Context(), "postern_get_operation", "{"+fmt.Sprintf(members, a...)+"}")
}

func TestAnApprovedWriteAnswersItsCallUntilTheRequestExpires(t *testing.T) {
	d := newDepot(t)
	d.edit(t, "  wait: 1m", "  wait: 1m\n  key_ttl: 1s")
	d.restart(t, "s", "p")
	id := d.ask(t, "depot_ask_once", `{"idempotency_key":"first"}`)
	d.ask(t, "depot_ask_once", `{"idempotency_key":"impatient"}`)
	for _, key := range []string{"first", "impatient"} {
		d.get(t, `"idempotency_key":%q`, key).Want(t, "status", "waiting_for_approval", "approval_id", id, "url", "http://localhost/approvals/requests/"+id)
	}
	waited := make(chan rig.Answer)
	go func() { waited <- d.get(t, `"idempotency_key":"impatient","wait":25`) }()
	d.approve(t, id)
	op := (<-waited).Want(t, "status", "succeeded").Get("operation_id")

	time.Sleep(1100 * time.Millisecond) // Both the key and the window of duplicates would be over.
	d.agent.Call(t.Context(), "depot_ask_once", `{"idempotency_key":"first"}`).Want(t, "deduplicated", "true", "operation_id", op)
	d.agent.Call(t.Context(), "depot_ask_once", `{}`).Want(t, "deduplicated", "true", "operation_id", op)
	d.agent.Call(t.Context(), "depot_ask_once", `{"idempotency_key":"new"}`).Want(t, "error.code", "duplicate_suspected", "error.operation_id", op)
	d.wantChanges(t, 1)

	d.approve(t, d.ask(t, "depot_ask_once", fmt.Sprintf(`{"idempotency_key":"again","repeat_of":%q}`, op)))
	d.get(t, `"idempotency_key":"again","wait":25`).Want(t, "status", "succeeded")
	d.wantChanges(t, 2)
}

func TestWithoutDuplicatesEachKeyHasItsOwnRequestButNoneGetsRoundADenial(t *testing.T) {
	d := newDepot(t)
	one, two := d.ask(t, "depot_ask", `{"idempotency_key":"1"}`), d.ask(t, "depot_ask", `{"idempotency_key":"2"}`)
	must(t, d.server.Queue().Decide(t.Context(), one, d.boss, false, "Once is enough."))
	d.agent.Call(t.Context(), "depot_ask", `{"idempotency_key":"3"}`).Want(t, "error.code", "approval_denied")
	d.agent.Call(t.Context(), "depot_ask", `{}`).Want(t, "error.code", "approval_denied")
	must(t, d.server.Queue().Decide(t.Context(), d.ask(t, "depot_ask", `{"n":5}`), d.boss, false, "No."))
	d.agent.Call(t.Context(), "depot_ask", `{"n":5,"idempotency_key":"4"}`).Want(t, "error.code", "approval_denied")
	d.get(t, `"idempotency_key":"1"`).Want(t, "status", "denied", "reason", "Once is enough.")
	d.approve(t, two)
	d.get(t, `"idempotency_key":"2","wait":25`).Want(t, "status", "succeeded")
	d.wantChanges(t, 1)
}

func TestAnotherReplicaRunsWhatWasApproved(t *testing.T) {
	d := newDepot(t)
	id := d.ask(t, "depot_ask", `{}`)
	d.server.StopRunning()
	d.approve(t, id)
	d.get(t, `"approval_id":%q,"wait":0.05`, id).Want(t, "status", "approved")
	d.start(t)
	d.start(t)
	outcome(t, d.agent, id, "").Want(t, "status", "succeeded")
	d.wantChanges(t, 1)
}

func TestAnApprovedWritePassesEveryGate(t *testing.T) {
	d := newDepot(t)
	first, second := d.ask(t, "depot_ask_within_limits", `{"n":1}`), d.ask(t, "depot_ask_within_limits", `{"n":2}`)
	// The rate limit is used up, by these very calls.
	d.approve(t, first)
	outcome(t, d.agent, first, "").Want(t, "status", "succeeded")
	d.approve(t, second)
	outcome(t, d.agent, second, "").Want(t, "status", "not_run", "code", "over_budget")

	reused := d.ask(t, "depot_ask", `{"idempotency_key":"k"}`)
	d.agent.Call(t.Context(), "depot_guess", `{"idempotency_key":"k"}`).Want(t, "status", "succeeded")
	d.approve(t, reused)
	outcome(t, d.agent, reused, "").Want(t, "status", "not_run", "code", "key_conflict")

	confirmed := fmt.Sprintf(`{"idempotency_key":"%%s","confirmation":%q}`, d.agent.Call(t.Context(), "depot_ask_confirmed", `{}`).Get("error.details.confirmation"))
	d.approve(t, d.ask(t, "depot_ask_confirmed", fmt.Sprintf(confirmed, "c1")))
	d.get(t, `"idempotency_key":"c1","wait":25`).Want(t, "status", "succeeded")
	d.agent.Call(t.Context(), "depot_ask_confirmed", fmt.Sprintf(confirmed, "c2")).Want(t, "error.code", "confirmation_required")
	d.wantChanges(t, 3)
}

func TestAnApprovedWriteWaitsForItsLock(t *testing.T) {
	d := newDepot(t)
	d.edit(t, "  wait: 1m", "  wait: 20ms")
	d.edit(t, "        locks: [stock]\n        preview", "        timeout: 1s\n        locks: [stock]\n        preview")
	d.restart(t, "s", "p")
	id := d.ask(t, "depot_ask_to_ship", `{}`)
	d.status.Store(http.StatusBadGateway)
	holder := d.agent.Call(t.Context(), "depot_ship", `{}`).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	d.status.Store(0)
	d.approve(t, id)
	testbed.Eventually(t, "the obstacle to show", func() bool {
		return d.get(t, `"approval_id":%q`, id).Want(t, "status", "approved").Get("code") == "busy"
	})
	testbed.Eventually(t, "the holder to be settled", func() bool {
		return writeserver.Resolve(t.Context(), d.options(), writeserver.Decision{OperationID: holder, Status: "succeeded", Reason: "I looked."}) == nil
	})
	outcome(t, d.agent, id, "").Want(t, "status", "succeeded")
	d.wantChanges(t, 2)
}

func TestAFailureFreesTheCallForANewApproval(t *testing.T) {
	d := newDepot(t)
	d.status.Store(http.StatusBadRequest)
	id := d.ask(t, "depot_ask_once", `{"idempotency_key":"k"}`)
	d.approve(t, id)
	op := outcome(t, d.agent, id, "").Want(t, "status", "failed").Get("operation_id")
	again := d.agent.Call(t.Context(), "depot_ask_once", `{"idempotency_key":"k"}`).Want(t, "error.code", "approval_required")
	if again.Get("error.details.approval_id") == id || !strings.Contains(again.Get("error.message"), op) {
		t.Errorf("got %s, want a new request that names %s", again.Text, op)
	}
	d.get(t, `"idempotency_key":"k"`).Want(t, "status", "waiting_for_approval")
	d.wantChanges(t, 1)
}

func TestAWriteThatNeedsTheCallersTokenWaitsForTheRepeatedCall(t *testing.T) {
	d := newDepot(t)
	id := d.ask(t, "depot_ask_as_caller", `{}`)
	d.approve(t, id)
	if got := outcome(t, d.agent, id, "").Want(t, "status", "approved"); !strings.Contains(got.Get("hint"), "Send the same call again") {
		t.Errorf("got %s, want the way on", got.Text)
	}
	d.wantChanges(t, 0)
	d.agent.Call(t.Context(), "depot_ask_as_caller", `{}`).Want(t, "status", "succeeded", "deduplicated", "false")
	d.wantChanges(t, 1)
}

func TestSeveralApproversAreDifferentPeople(t *testing.T) {
	d := newDepot(t)
	queue, id := d.server.Queue(), d.ask(t, "depot_ask_three", `{}`)
	withEmail := func(subject, email string) tool.Caller {
		person := d.inFinance(subject)
		person.Email, person.Claims = email, []byte(`{"email_verified":true}`)
		return person
	}
	must(t, queue.Decide(t.Context(), id, withEmail("ana", "ana@example.com"), true, ""))
	must(t, queue.Decide(t.Context(), id, withEmail("ana", "ana@example.com"), true, ""))
	wantRefusal(t, queue.Decide(t.Context(), id, withEmail("ana-admin", "Ana@example.com"), true, ""), "You have approved")
	unverified := d.inFinance("ana-too")
	unverified.Claims = []byte(`{"email":"ana@example.com"}`)
	wantRefusal(t, queue.Decide(t.Context(), id, unverified, true, ""), "told apart")
	d.get(t, `"approval_id":%q`, id).Want(t, "status", "waiting_for_approval", "approvals_needed", "2")
	if waiting, err := queue.CountPending(t.Context()); waiting != 1 || err != nil {
		t.Errorf("%d requests wait, %v; want 1", waiting, err)
	}
	d.wantChanges(t, 0)

	var racing sync.WaitGroup
	for _, name := range []string{"bo", "cy"} {
		racing.Go(func() {
			if err := queue.Decide(t.Context(), id, d.inFinance(name), true, ""); err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	outcome(t, d.agent, id, "").Want(t, "status", "succeeded")

	denied := d.ask(t, "depot_ask_three", `{"n":2}`)
	d.approve(t, denied)
	must(t, queue.Decide(t.Context(), denied, d.inFinance("bo"), false, "No."))
	wantRefusal(t, queue.Decide(t.Context(), denied, d.inFinance("cy"), true, ""), "already denied")
	d.wantChanges(t, 1)
}

func TestOnlyItsRequesterWatchesOrWithdrawsARequest(t *testing.T) {
	g := newGated(t)
	approver, id := g.person("boss", "finance"), g.ask(t, "shop_refund", `"payment":2,"idempotency_key":"k"`)
	stranger, named := g.client(t, g.server, login.Grant{Subject: "stranger"}), fmt.Sprintf(`{"approval_id":%q}`, id)
	for _, name := range []string{"postern_get_operation", "postern_withdraw_request"} {
		stranger.Call(t.Context(), name, named).Want(t, "error.code", "not_found")
		stranger.Call(t.Context(), name, `{"idempotency_key":"k"}`).Want(t, "error.code", "not_found")
		g.call(t, name, `"approval_id":"ap_none"`).Want(t, "error.code", "not_found")
	}
	g.call(t, "postern_get_operation", `"approval_id":%q,"wait":26`, id).Want(t, "error.code", "invalid_arguments")
	wantRefusal(t, g.server.Queue().Withdraw(t.Context(), id, approver), "Only the person who made")
	// The same agent, in another customer's conversation.
	proof := g.verify(t, "agent", "two").Get("proof")
	g.agent.Call(t.Context(), "postern_withdraw_request", fmt.Sprintf(`{"idempotency_key":"k","proof":%q}`, proof)).Want(t, "error.code", "not_found")
	g.agent.Call(t.Context(), "postern_withdraw_request", fmt.Sprintf(`{"approval_id":%q,"proof":%q}`, id, proof)).Want(t, "error.code", "forbidden")

	for range 2 {
		g.call(t, "postern_withdraw_request", `"idempotency_key":"k"`).Want(t, "status", "withdrawn", "approval_id", id)
	}
	wantRefusal(t, g.server.Queue().Decide(t.Context(), id, approver, true, ""), "already withdrawn")
	g.wantRefunds(t, 0)

	denied := g.ask(t, "shop_refund", `"payment":2,"memo":"m"`)
	must(t, g.server.Queue().Decide(t.Context(), denied, approver, false, "She owes us."))
	outcome(t, g.agent, denied, "").Want(t, "status", "denied", "reason", "")

	id = g.ask(t, "shop_refund", `"payment":2,"idempotency_key":"k"`)
	must(t, g.server.Queue().Decide(t.Context(), id, approver, true, ""))
	op := outcome(t, g.agent, id, "").Want(t, "status", "succeeded", "result.cents", "").Get("operation_id")
	g.call(t, "postern_withdraw_request", `"idempotency_key":"k"`).Want(t, "error.code", "rejected", "error.operation_id", op)
	g.wantRefunds(t, 1)
}

func TestARequestThatWasSaidToBeOutdatedStaysSo(t *testing.T) {
	d := newDepot(t)
	var ids []string
	for n := range 20 {
		ids = append(ids, d.ask(t, "depot_ask", fmt.Sprintf(`{"n":%d}`, n)))
	}
	d.edit(t, "path: /changes}", "path: /other}")
	must(t, d.server.Reload(t.Context()))
	d.ask(t, "depot_ask_once", `{}`) // Nobody can decide the twenty, so they fill no bound.
	d.get(t, `"approval_id":%q`, ids[0]).Want(t, "status", "not_run", "code", "stale")
	must(t, d.server.Queue().Withdraw(t.Context(), ids[1], tool.Caller{Issuer: d.IssuerURL, Subject: "agent"}))

	d.edit(t, "path: /other}", "path: /changes}")
	must(t, d.server.Reload(t.Context()))
	wantRefusal(t, d.server.Queue().Decide(t.Context(), ids[0], d.boss, true, ""), "already outdated")
	wantRefusal(t, d.server.Queue().Decide(t.Context(), ids[1], d.boss, true, ""), "already withdrawn")
	if d.ask(t, "depot_ask", `{"n":0}`) == ids[0] {
		t.Error("an outdated request came back")
	}
	d.wantChanges(t, 0)
}

func TestATenantThatOnlyChoosesTheApproverCannotWithdrawAnothersRequest(t *testing.T) {
	d := newDepot(t)
	as := func(tenant string) *rig.Client {
		return d.client(t, d.server, login.Grant{Subject: "agent", Claims: fmt.Appendf(nil, `{"tenant":%q}`, tenant)})
	}
	named := fmt.Sprintf(`{"approval_id":%q}`, as("a").Call(t.Context(), "depot_ask_for_tenant", `{}`).Get("error.details.approval_id"))
	as("b").Call(t.Context(), "postern_withdraw_request", named).Want(t, "error.code", "forbidden")
	as("a").Call(t.Context(), "postern_withdraw_request", named).Want(t, "status", "withdrawn")
}

func TestAServerWithAdjustedToolsRunsNobodysApprovedWrite(t *testing.T) {
	d := newDepot(t)
	id := d.ask(t, "depot_ask", `{}`)
	d.server.StopRunning()
	d.approve(t, id)
	idle, err := writeserver.New(catalog.Adjusting(t.Context(), func(c *catalog.Catalog) {
		for _, tool := range c.WriteTools() {
			tool.Idle()
		}
	}), d.options())
	must(t, err)
	defer idle.Close()
	d.get(t, `"approval_id":%q,"wait":2.5`, id).Want(t, "status", "approved")
}
