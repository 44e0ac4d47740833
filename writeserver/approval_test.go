package writeserver_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
)

// person is signed in at the agent's provider.
func (g *gated) person(subject string, groups ...string) tool.Caller {
	return tool.Caller{Issuer: g.IssuerURL, Subject: subject, Groups: groups}
}

// ask makes a call that needs approval, and returns its request.
func (g *gated) ask(t *testing.T, tool, members string) string {
	t.Helper()
	got := g.call(t, tool, "%s", members).Want(t, "error.code", "approval_required")
	id := got.Get("error.details.approval_id")
	got.Want(t, "error.details.url", "http://localhost/approvals/requests/"+id)
	return id
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestAnApprovalIsForOneCallOnce(t *testing.T) {
	g := newGated(t)
	queue, approver := g.server.Queue(), g.person("boss", "finance")
	const members = `"payment":2,"memo":"hush"`
	id := g.ask(t, "shop_refund", members)
	if again := g.ask(t, "shop_refund", members); again != id {
		t.Errorf("a retry made the second request %s", again)
	}
	waiting, err := queue.Waiting(t.Context(), approver)
	if err != nil || len(waiting) != 1 || waiting[0].Summary != "Refund 2000 cents, hush." || waiting[0].Barred != "" {
		t.Fatalf("the queue is %+v, %v", waiting, err)
	}
	wantRefusal(t, queue.Decide(t.Context(), id, g.person("agent", "finance"), true, ""), "someone else must decide")
	if err := queue.Decide(t.Context(), id, g.person("intern"), true, ""); !errors.Is(err, approval.ErrNotFound) {
		t.Errorf("someone outside finance got %v", err)
	}
	wantRefusal(t, queue.Decide(t.Context(), id, tool.Caller{Issuer: "https://other.example", Subject: "x", Groups: approver.Groups}, true, ""), "told apart")
	must(t, queue.Decide(t.Context(), id, approver, true, ""))
	wantRefusal(t, queue.Decide(t.Context(), id, approver, false, "No."), "already approved")

	done := outcome(t, g.agent, id, fmt.Sprintf(`,"proof":%q`, g.proof)).Want(t, "status", "succeeded", "result.cents", "2000", "approval_id", id)
	if r, err := queue.Get(t.Context(), id, approver); err != nil || r.Status != approval.Started || r.OperationID != done.Get("operation_id") || r.Outcome != "succeeded" {
		t.Errorf("the request is %+v, %v; want it started", r, err)
	}
	g.ask(t, "shop_refund", `"payment":2,"memo":"changed"`)
	g.redis.FlushAll()
	g.call(t, "shop_refund", members).Want(t, "deduplicated", "true", "operation_id", done.Get("operation_id"))
	if g.ask(t, "shop_refund", members+`,"idempotency_key":"another"`) == id {
		t.Error("a spent request came back")
	}
	g.wantRefunds(t, 1)
	if _, export := g.chain(t); strings.Contains(export, "hush") {
		t.Error("the chain shows a sensitive argument")
	}
}

func TestDenialAChangedPreviewAndExpiryLeaveNoEffect(t *testing.T) {
	g := newGated(t)
	queue, approver := g.server.Queue(), g.person("boss", "finance")
	denied := g.ask(t, "shop_refund", `"payment":2,"memo":"a"`)
	wantRefusal(t, queue.Decide(t.Context(), denied, approver, false, " "), "Say why")
	must(t, queue.Decide(t.Context(), denied, approver, false, "Too late."))
	g.call(t, "shop_refund", `"payment":2,"memo":"a"`).Want(t, "error.code", "approval_denied", "error.details.reason", "Too late.")

	changed := g.ask(t, "shop_refund", `"payment":2`)
	g.exec(t, "UPDATE payments SET cents = 4000 WHERE id = 2")
	must(t, queue.Decide(t.Context(), changed, approver, true, ""))
	outcome(t, g.agent, changed, "").Want(t, "status", "not_run", "code", "stale")
	replaced := g.call(t, "shop_refund", `"payment":2`).Want(t, "error.code", "stale").Get("error.details.approval_id")
	// Putting the row back revives neither the approval nor the request that replaced it.
	g.exec(t, "UPDATE payments SET cents = 2000 WHERE id = 2")
	g.ask(t, "shop_refund", `"payment":2`)
	wantRefusal(t, queue.Decide(t.Context(), replaced, approver, true, ""), "already outdated")

	own, me := g.ask(t, "shop_refund_own", `"cents":1`), g.person("agent")
	if err := queue.Decide(t.Context(), own, approver, true, ""); !errors.Is(err, approval.ErrNotFound) {
		t.Errorf("another person's decision under `self` got %v", err)
	}
	// On a slow machine a request may expire before it is decided.
	g.server.StopRunning()
	testbed.Eventually(t, "an approval", func() bool {
		own = g.ask(t, "shop_refund_own", `"cents":1`)
		return queue.Decide(t.Context(), own, me, true, "") == nil
	})
	approved, err := queue.Get(t.Context(), own, me)
	must(t, err)
	time.Sleep(time.Until(approved.Expires))
	g.start(t)
	outcome(t, g.agent, own, "").Want(t, "status", "not_run", "code", "stale")
	g.ask(t, "shop_refund_own", `"cents":1`)
	g.wantRefunds(t, 0)
}

func TestRacesForOneApproval(t *testing.T) {
	g := newGated(t)
	second, approver := g.start(t), g.person("boss", "finance")
	twin := g.client(t, second, login.Grant{Subject: "agent"})
	approved := 0
	for round := range 10 {
		members := fmt.Sprintf(`"payment":2,"memo":"round %d","idempotency_key":"k%[1]d"`, round)
		id := g.ask(t, "shop_refund", members)
		var racing sync.WaitGroup
		var approveErr, denyErr error
		racing.Go(func() { approveErr = g.server.Queue().Decide(t.Context(), id, approver, true, "") })
		racing.Go(func() { denyErr = second.Queue().Decide(t.Context(), id, approver, false, "No.") })
		if racing.Wait(); (approveErr == nil) == (denyErr == nil) {
			t.Fatalf("approving gave %v and denying %v; want one decision", approveErr, denyErr)
		}
		var answers [2]string
		racing.Go(func() { answers[0] = g.call(t, "shop_refund", "%s", members).Get("error.code") })
		racing.Go(func() {
			answers[1] = twin.Call(t.Context(), "shop_refund", fmt.Sprintf(`{"proof":%q,%s}`, g.proof, members)).Get("error.code")
		})
		want := "approval_denied"
		if racing.Wait(); approveErr == nil {
			want, approved = "", approved+1
		}
		if answers != [2]string{want, want} {
			t.Errorf("the calls got the errors %q, want %q", answers, want)
		}
		g.wantRefunds(t, approved)
	}
}

func TestTheQueueIsBoundedForEachCaller(t *testing.T) {
	g := newGated(t)
	var last string
	for n := range 20 {
		last = g.ask(t, "shop_refund", fmt.Sprintf(`"payment":2,"memo":"memo %d"`, n))
	}
	g.call(t, "shop_refund", `"payment":2`).Want(t, "error.code", "rate_limited")
	other := g.client(t, g.server, login.Grant{Subject: "other"})
	other.Call(t.Context(), "shop_refund", fmt.Sprintf(`{"payment":2,"proof":%q}`, g.verify(t, "other", "one").Get("proof"))).Want(t, "error.code", "approval_required")
	must(t, g.server.Queue().Decide(t.Context(), last, g.person("boss", "finance"), false, "No."))
	g.ask(t, "shop_refund", `"payment":2`)
}
