package writeserver

import (
	"fmt"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// The fixture has the ways in which calls stop short. Each call is Ann's, under the key at its left.
//
//	stuck                       a task whose second step failed, and then the undo of its first
//	lost                        a task whose first step an operator settled, so that its reply is lost
//	withdrawn, granted, late    requests: taken back, run, and approved once the budget was spent
//	guessed                     the one call that a rate limit allows
//
// The client looper, the service mail and all writes are paused.
func TestWhatStoppedShortStaysSo(t *testing.T) {
	r := restore(t, "v2/endings")
	restoreRedis(t, r.fixture, r.redis)
	r.open("")
	r.wantEachPauseToHold()
	r.want("ann", "api_guess", `{"order":"guessed"}`, "rate_limited")
	r.wantStoppedTasksToWait()
	r.wantRequestsClosed()
	wantVerified(t, r.server, r.fixture, r.signer)

	must(t, r.server.Close())
	if want := []string{"/guess/all", "/send/service", "/guess/client", "/release/kept-stuck"}; !slices.Equal(r.effects(), want) {
		t.Errorf("the API had the effects %q, want %q", r.effects(), want)
	}
}

func (r *restored) wantEachPauseToHold() {
	for _, c := range []struct {
		of           Selector
		client, tool string
	}{{Selector{"all", ""}, "", "api_guess"}, {Selector{"service", "mail"}, "", "mail_send"}, {Selector{"client", "looper"}, "looper", "api_guess"}} {
		who := r.person("ann")
		who.Client = c.client
		r.wantAs(who, c.tool, keyedOrder(c.of.Kind), "paused")
		_, err := Resume(r.t.Context(), (*audit.Chain)(r.server.stores.chain), PauseChange{Of: c.of, Reason: "Over.", Operator: audit.Caller{Subject: "sre"}})
		must(r.t, err)
		r.wantAs(who, c.tool, keyedOrder(c.of.Kind), "succeeded")
	}
}

func (r *restored) wantStoppedTasksToWait() {
	open, err := r.server.journal.Open(r.t.Context())
	if err != nil || len(open) != 2 || open[0].Stopped != "" || open[1].Stopped != operation.ReplyLost {
		r.t.Fatalf("the open operations are %+v, %v", open, err)
	}
	r.want("ann", "api_book", keyedOrder("lost"), "partly_done")
	r.want("bob", "api_book", keyedOrder("stuck"), "busy")
	must(r.t, r.server.journal.Undo(r.t.Context(), open[0].Record.OperationID, "The API is mended.", audit.Caller{Subject: "sre"}))
	r.awaitStatus("stuck", operation.Undone)
}

func (r *restored) wantRequestsClosed() {
	var got []string
	for _, asked := range r.records(chain.Filter{Event: chain.Approval, Status: "pending"}) {
		request, err := r.server.Queue().Get(r.t.Context(), asked.ApprovalID, r.person("ann"))
		must(r.t, err)
		got = append(got, fmt.Sprint(request.Summary, " ", request.Status))
		if request.Obstacle != nil {
			got = append(got, string(request.Obstacle.Code))
		}
	}
	if want := []string{"Grant withdrawn. withdrawn", "Grant granted. started", "Grant late. not_run", "over_budget"}; !slices.Equal(got, want) {
		r.t.Errorf("the requests are %q, want %q", got, want)
	}
}
