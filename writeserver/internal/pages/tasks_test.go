package pages_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// newTaskSite makes the payout a task. The API answers each step, and the undo of `hold`, with the status that the call names.
func newTaskSite(t *testing.T, timeout, more string) *site {
	return newSite(t, pagesURL, "timeout: 1s", "timeout: "+timeout,
		"args: {status: {type: integer}, payout: {type: string}}",
		"args: {fee: {type: boolean, default: false}, release: {type: integer, default: 200}, send: {type: integer, default: 200}}"+more,
		`http: {method: POST, path: "/${args.status}", json: {payout: "${args.payout}"}}`, `steps:
          - {id: fee, when: args.fee, http: {method: POST, path: /200}}
          - {id: hold, http: {method: POST, path: /200}, undo: {http: {method: DELETE, path: "/${args.release}"}}}
          - {id: send, http: {method: POST, path: "/${args.send}"}, undo: {http: {method: DELETE, path: /200}}}`)
}

// task returns the route of a new task.
func (s *site) task(arguments string) string {
	got := s.agent.Call(s.t.Context(), "bank_send_payout", arguments)
	return "/operations/" + got.Get("operation_id") + got.Get("error.operation_id")
}

// filled is a form of the page as it now stands.
func (b *browser) filled(route, outcome, reason string) url.Values {
	b.t.Helper()
	form := finding(outcome, reason)
	form.Set("seen", b.get(route).find(`name="seen" value="(\d+)"`))
	return form
}

func (b *browser) wantRecords(query string, want int) {
	b.t.Helper()
	if got := strings.Count(b.get("/audit?"+query).want(http.StatusOK).html, `class="seq"`); got != want {
		b.t.Errorf("%s finds %d records, want %d", query, got, want)
	}
}

func TestAnOperatorUndoesAWriteOnce(t *testing.T) {
	s := newTaskSite(t, "1m", "")
	b, route := s.signIn(staff("oncall", "sre")), s.task(`{}`)
	b.get(route).want(http.StatusOK, "fee Has no undo skipped hold succeeded send succeeded", "the undo of hold , send , last first").without("Close it", "There is no undo")
	form := b.filled(route, "undo", "It was a test.")
	b.submit(route, b.filled(route, "undo", " ")).want(http.StatusConflict, "Say why")
	s.signIn(staff("lead", "finance")).submit(route, form).want(http.StatusForbidden)

	s.api.Lock()
	running := b.submit(route, form)
	s.api.Unlock()
	if running.want(http.StatusOK, "It is being undone", "Undo asked for by oncall@example.com").without("<textarea").Header.Get("Refresh") == "" {
		t.Error("the page of a running undo does not refresh itself")
	}
	b.await(route, "hold undone send undone")
	b.submit(route, form).want(http.StatusOK, "undone").without("Not recorded", "<textarea")
	s.signIn(staff("other", "sre")).submit(route, form).want(http.StatusConflict, "oncall@example.com asked for it to be undone before you")

	b.get("/audit").want(http.StatusOK, "1 succeeded 0 not executed 0 failed 0 unknown 0 partly done 1 undone", "bank_send_payout undo hold")
	b.get("/audit?event=undo").want(http.StatusOK, "Decided by oncall@example.com", "It was a test.")
	for query, want := range map[string]int{"event=undo": 1, "status=undone": 1, "status=running": 0, "status=succeeded&tool=bank_send_payout": 0} {
		b.wantRecords(query, want)
	}
}

func TestAFormThatIsSentTwiceDoesNotTryAFailedUndoAgain(t *testing.T) {
	s := newTaskSite(t, "1m", "")
	b, route := s.signIn(staff("oncall", "sre")), s.task(`{"release":409}`)
	form := b.filled(route, "undo", "It was a test.")
	b.submit(route, form)
	b.await(route, "An undo failed")
	b.submit(route, form).want(http.StatusOK, "hold undo failed send undone", "Take it back").without("Not recorded")
	b.wantRecords("event=undo", 1)
}

func TestAnOperatorSettlesAStepAndClosesTheTask(t *testing.T) {
	s := newTaskSite(t, "2s", "")
	b, route := s.signIn(staff("oncall", "sre")), s.task(`{"fee":true,"send":502}`)
	b.get("/unknown").want(http.StatusOK, "To settle 1", "send : unknown", "No task is partly done")
	b.get(route).want(http.StatusOK, "This settles only send", "The task is then partly done").without("Take it back")
	settling, mistaken := b.filled(route, "failed", "Nothing was sent."), b.filled(route, "succeeded", "It was sent.")
	testbed.Eventually(t, "the deadline to pass", func() bool { return b.submit(route, settling).StatusCode == http.StatusOK })
	b.submit(route, settling).want(http.StatusOK, "it goes on from the step that failed", "There is no undo for fee").without("Not recorded")
	// What was said of the step must not close the task, nor fill the form that would.
	s.signIn(staff("other", "sre")).submit(route, mistaken).want(http.StatusConflict, "settled send before you, as failed", "Close it by hand").without(" checked", "It was sent.")
	b.get("/unknown").want(http.StatusOK, "No outcome is unknown", "Partly done 1", "send : failed")
	b.get("/audit").want(http.StatusOK, "0 failed 0 unknown 1 partly done 0 undone")
	b.wantRecords("status=partly_done", 1)

	b.submit(route, b.filled(route, "undo", "It is off."))
	b.await(route, "What is left has no undo")
	closing := b.filled(route, "undone", "I refunded the fee.")
	for range 2 {
		b.submit(route, closing).want(http.StatusOK, "Closed by oncall@example.com", "These show only what Postern did").without("Not recorded", "<textarea")
	}
	b.get("/unknown").want(http.StatusOK, "No task is partly done")
	b.get("/audit").want(http.StatusOK, "0 failed 0 unknown 0 partly done 1 undone")
}

func TestARequestsPageFollowsItsTask(t *testing.T) {
	s := newTaskSite(t, "1m", "\n        approval: {by: '\"finance\" in approver.groups'}")
	approver, requester, operator := s.signIn(staff("lead", "finance")), s.signIn(staff("support")), s.signIn(staff("oncall", "sre"))
	approve := func(arguments string) string {
		route := fmt.Sprint("/requests/", s.agent.Call(t.Context(), "bank_send_payout", arguments).Get("error.details.approval_id"))
		approver.submit(route, decision("approve", ""))
		return route
	}
	for arguments, want := range map[string][]string{
		`{"send":502}`:            {"not known whether send took effect", "hold succeeded send unknown"},
		`{"send":400}`:            {"The write was undone", "hold undone send failed"},
		`{"send":400,"fee":true}`: {"It goes on under this approval", "fee Has no undo succeeded hold succeeded send failed"},
	} {
		route := approve(arguments)
		requester.await(route, want[0]).want(http.StatusOK, want...)
		approver.get(route).want(http.StatusOK, want...)
	}

	// As the page says, the same call needs no new approval.
	s.agent.Call(t.Context(), "bank_send_payout", `{"send":400,"fee":true}`).Want(t, "error.code", "partly_done")
	operator.wantRecords("event=intent&tool=bank_send_payout", 3+4+3+1)

	route := approve(`{"release":409}`)
	task := operator.await(route, "The write succeeded").find(`href="/approvals(/operations/[^"]+)"`)
	operator.submit(task, operator.filled(task, "undo", "It looks like fraud."))
	requester.await(route, "was to be undone, but some of its effects stand").want(http.StatusOK, "hold undo failed send undone").without("fraud")
}
