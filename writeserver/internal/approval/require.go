package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// mostWaiting bounds one caller's pending requests, so that a looping model cannot bury the approvers.
const mostWaiting = 20

// Call is a write that needs an approval.
type Call struct {
	Tool  *catalog.Tool
	Input engine.Input
	// Binding is everything but the preview that makes this call what it is.
	Binding string
	// Previews is the preview's digest under each secret.
	Previews []string
	// Record describes the call, with its arguments masked.
	Record audit.Record
	// Unanswered runs under the chain's lock before a request is made, and may refuse it.
	Unanswered func(ctx context.Context, view audit.View, now time.Time) error
}

// errMoved stops a request that another has just got ahead of.
var errMoved = errors.New("the call's request has changed")

// Require returns the permit of a call that is approved. Otherwise it refuses
// the call, and puts it in the queue if it is not there yet.
func (q *Queue) Require(ctx context.Context, call Call) (operation.Permit, error) {
	for {
		permit, err := q.require(ctx, call)
		if !errors.Is(err, errMoved) {
			return permit, err
		}
	}
}

func (q *Queue) require(ctx context.Context, call Call) (operation.Permit, error) {
	marks := q.callMarks(call)
	view, err := q.Chain.View(ctx, marks...)
	if err != nil {
		return operation.Permit{}, err
	}
	last, err := newestEntry(ctx, view, marks...)
	switch {
	case err != nil:
	case last == nil:
		err = q.ask(ctx, call, last, tool.ApprovalRequired, "A person must approve this call.")
	case !time.Now().Before(last.state.Expires):
		err = q.ask(ctx, call, last, tool.ApprovalRequired, "The earlier request for this call has expired, so a person is asked again.")
	case last.status() == Denied:
		err = denied(last)
	case last.status() == Approved && !slices.Contains(call.Previews, last.state.Preview):
		err = q.ask(ctx, call, last, tool.Stale, "What this call acts on has changed since it was approved, so a person is asked again.")
	case !slices.Contains(call.Previews, last.state.Preview):
		err = q.ask(ctx, call, last, tool.ApprovalRequired, "What this call acts on has changed, so it has a new request for approval.")
	case last.status() == Pending:
		err = q.waitFor(last.state, tool.ApprovalRequired, "This call is still waiting for a person's approval.")
	default:
		if valid, err := q.approves(ctx, view, last, marks); valid || err != nil {
			return permitOf(last, marks), err
		}
		err = q.ask(ctx, call, last, tool.ApprovalRequired, "The approval of this call is not valid, so a person is asked again.")
	}
	return operation.Permit{}, err
}

func (q *Queue) callMarks(call Call) []string {
	marks := q.Secrets.Digests("approval call", call.Binding)
	for i, digest := range marks {
		marks[i] = callMark + digest
	}
	return marks
}

// permitOf is good while the approval is the call's newest record, which the intent then replaces.
func permitOf(approval *entry, callMarks []string) operation.Permit {
	return operation.Permit{
		Marks: []string{callMark + approval.state.Call, requestMark + approval.state.ID},
		Valid: func(ctx context.Context, view audit.View, now time.Time) (bool, error) {
			last, err := newestEntry(ctx, view, callMarks...)
			return isSame(last, approval) && now.Before(approval.state.Expires), err
		},
	}
}

func isSame(a, b *entry) bool {
	return a == b || (a != nil && b != nil && a.record.Seq == b.record.Seq)
}

// ask records a new request in the place of last, and returns the refusal that points to it.
func (q *Queue) ask(ctx context.Context, call Call, last *entry, code tool.Code, why string) error {
	marks, shown := q.callMarks(call), contentOf(ctx, call)
	s := state{
		Version: stateVersion, ID: "ap_" + strings.ToLower(rand.Text()),
		Call: strings.TrimPrefix(marks[0], callMark), Preview: call.Previews[0],
	}
	record := call.Record
	record.Event, record.Reason = audit.Approval, publicSummary(ctx, call)
	_, err := q.Chain.Append(ctx, audit.Entry{
		Record: record,
		Reads:  append(marks, askerOf(record.Caller)),
		Guard: func(ctx context.Context, view audit.View, record *audit.Record) error {
			s.Expires = record.Time.Add(call.Tool.Approval.Expires)
			waiting, err := q.admit(ctx, view, call, last, record.Time)
			if err != nil {
				return err
			}
			if s.Sealed, err = q.seal(s, record.Tool, shown); err != nil {
				return err
			}
			waiting[s.ID] = s.Expires
			err = s.write(record, Pending, waiting)
			// A request from under an older secret is replaced too.
			record.Marks = append(record.Marks, marks[1:]...)
			return err
		},
	})
	if err != nil {
		return err
	}
	q.Notify(Notice{ID: s.ID, Tool: call.Tool.Name, Summary: record.Reason, Link: q.Link(s.ID), Requester: record.Caller, Expires: s.Expires})
	return q.waitFor(s, code, why)
}

// admit returns what else the caller has waiting, if there is room for one more.
func (q *Queue) admit(ctx context.Context, view audit.View, call Call, last *entry, now time.Time) (map[string]time.Time, error) {
	if err := call.Unanswered(ctx, view, now); err != nil {
		return nil, err
	}
	newest, err := newestEntry(ctx, view, q.callMarks(call)...)
	if err != nil {
		return nil, err
	}
	if !isSame(newest, last) {
		return nil, errMoved
	}
	waiting, err := waitingOf(ctx, view, call.Record.Caller, now)
	if last != nil {
		delete(waiting, last.state.ID)
	}
	if err == nil && len(waiting) >= mostWaiting {
		return nil, tool.Errorf(tool.RateLimited,
			"You already have %d calls waiting for approval, so this one was not queued. Tell the user, and send it again once some are decided.", mostWaiting)
	}
	return waiting, err
}

func (q *Queue) waitFor(s state, code tool.Code, why string) *tool.Error {
	link := q.Link(s.ID)
	e := tool.Errorf(code, "%s Nothing is done yet. Give the user this link: %s . Once it is approved there, send the same call again.", why, link)
	e.Details = value.JSON(value.Object{
		{Name: "approval_id", Value: value.String(s.ID)},
		{Name: "url", Value: value.String(link)},
		{Name: "expires_at", Value: value.String(s.Expires.UTC().Format(time.RFC3339))},
	})
	return e
}

func denied(decision *entry) *tool.Error {
	e := tool.Errorf(tool.ApprovalDenied, "A person denied this call, so it did nothing. Tell the user their reason, which is in details. Do not look for a way around it.")
	e.Details = value.JSON(value.Object{
		{Name: "approval_id", Value: value.String(decision.state.ID)},
		{Name: "reason", Value: value.String(decision.record.Reason)},
	})
	return e
}
