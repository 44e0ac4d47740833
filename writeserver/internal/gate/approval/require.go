package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// mostWaiting bounds one caller's pending requests, so that a looping model cannot bury the approvers.
const mostWaiting = 20

// errMoved stops a request that another has just got ahead of.
var errMoved = errors.New("the call's request has changed")

// Check implements gate.Gate. It lets through a call that is approved. It refuses any
// other that needs to be, and puts it in the queue if it is not there yet. A
// catalog that asks for no approval may have a nil Queue.
func (q *Queue) Check(ctx context.Context, a *operation.Attempt) (permit operation.Permit, _ error) {
	rule := a.Tool.Approval
	if rule == nil {
		return permit, nil
	}
	if rule.When != nil {
		needed, err := rule.When.Holds(ctx, a.Command.Vars())
		if err != nil {
			return permit, tool.Errorf(tool.Forbidden, "It cannot be told whether this call needs an approval, so it did nothing. Tell the user.").Because(err)
		}
		if !needed {
			return permit, nil
		}
	}
	c := call{Attempt: a, previews: gate.PreviewDigests(a), claimsShown: gate.ShownOfCaller(ctx, rule.Summary, a.Command.Input)}
	for _, binding := range []string{gate.Binding(a), gate.Format1Binding(a)} {
		c.marks = append(c.marks, operation.Marked(callMark, q.Secrets.Digests("approval call", binding))...)
	}
	err := a.Ask(ctx, func(ctx context.Context, _ operation.Chain) (err error) {
		for err = errMoved; errors.Is(err, errMoved); {
			permit, err = q.require(ctx, c)
		}
		return err
	})
	return permit, err
}

// call is a write that needs an approval.
type call struct {
	*operation.Attempt
	// marks find its requests, and previews is its preview's digest. The first of each is under the current secret.
	marks, previews []string
	claimsShown     value.Object
}

// wasShown reports whether the approver saw this call's preview, and this caller's claims.
func (c call) wasShown(s state) bool {
	under := slices.Index(c.previews, s.Preview)
	return under >= 0 && s.Shown.Agree(operation.DigestFacts(c.claimsShown, c.Secrets()[under:]))
}

func (q *Queue) require(ctx context.Context, c call) (operation.Permit, error) {
	view, err := q.Chain.View(ctx, c.marks...)
	if err != nil {
		return operation.Permit{}, err
	}
	last, err := newestEntry(ctx, view, c.marks...)
	switch {
	case err != nil:
	case last == nil:
		err = q.ask(ctx, c, last, tool.ApprovalRequired, "A person must approve this call.")
	case !q.Now().Before(last.state.Expires):
		err = q.ask(ctx, c, last, tool.ApprovalRequired, "The earlier request for this call has expired, so a person is asked again.")
	case last.status() == Denied:
		err = q.denied(ctx, last)
	case last.status() == Approved && !slices.Contains(c.previews, last.state.Preview):
		err = q.ask(ctx, c, last, tool.Stale, "What this call acts on has changed since it was approved, so a person is asked again.")
	case !c.wasShown(last.state):
		err = q.ask(ctx, c, last, tool.ApprovalRequired, "What the approver is shown has changed, so this call has a new request for approval.")
	case last.status() == Pending:
		err = q.waitFor(last.state, tool.ApprovalRequired, "This call is still waiting for a person's approval.")
	default:
		if valid, err := q.approves(ctx, view, last, c.marks); valid || err != nil {
			return permitOf(last, c.marks), err
		}
		err = q.ask(ctx, c, last, tool.ApprovalRequired, "The approval of this call is not valid, so a person is asked again.")
	}
	return operation.Permit{}, err
}

// permitOf is good while the approval is the call's newest record, which the intent then replaces.
func permitOf(approval *entry, callMarks []string) operation.Permit {
	return operation.Permit{
		ApprovalID: approval.state.ID,
		Reads:      callMarks,
		Marks:      []string{callMark + approval.state.Call, requestMark + approval.state.ID},
		Recheck: func(ctx context.Context, view chain.View, now time.Time) error {
			last, err := newestEntry(ctx, view, callMarks...)
			if err == nil && (!isSame(last, approval) || !now.Before(approval.state.Expires)) {
				return operation.Changed()
			}
			return err
		},
	}
}

func isSame(a, b *entry) bool {
	return a == b || (a != nil && b != nil && a.record.Seq == b.record.Seq)
}

// ask records a new request in the place of last, and returns the refusal that points to it.
func (q *Queue) ask(ctx context.Context, c call, last *entry, code tool.Code, why string) error {
	t := c.Tool
	whole, brief, err := encodeContent(ctx, t, c.Command)
	if err != nil {
		return err
	}
	s := state{
		ID: "ap_" + strings.ToLower(rand.Text()), Call: strings.TrimPrefix(c.marks[0], callMark), Preview: c.previews[0],
		Behaviour: t.Plan.Behaviour, Shown: operation.DigestFacts(c.claimsShown, q.Secrets),
	}
	record := c.Record(chain.Approval, string(Pending))
	record.Reason = publicSummary(ctx, t, c.Command.Input)
	asker := q.askerMarks(record.Caller)
	_, err = q.Chain.Append(ctx, chain.Entry{
		Record: record,
		Reads:  slices.Concat(c.marks, asker),
		Guard: func(ctx context.Context, view chain.View, record *chain.Record) error {
			s.Expires = record.Time.Add(t.Approval.Expires)
			waiting, err := admit(ctx, view, c, last, asker, record.Time)
			if err != nil {
				return err
			}
			record.Sealed = q.Secrets.Seal(label(chain.SealedPart, s, t.Name), whole)
			record.Brief = q.Secrets.Seal(label(chain.BriefPart, s, t.Name), brief)
			waiting[s.ID] = s.Expires
			err = s.write(record, Pending, asker, waiting)
			// A request from under an older secret or format is replaced too.
			if last != nil && last.state.Call != s.Call {
				record.Marks = append(record.Marks, callMark+last.state.Call)
			}
			return err
		},
	})
	if err != nil {
		return err
	}
	q.Notify(Notice{ID: s.ID, Tool: t.Name, Summary: record.Reason, Link: q.Link(s.ID), Requester: record.Caller, Expires: s.Expires})
	return q.waitFor(s, code, why)
}

// admit returns what else the caller has waiting, if there is room for one more.
func admit(ctx context.Context, view chain.View, c call, last *entry, asker []string, now time.Time) (map[string]time.Time, error) {
	// A twin that has come since the look-up may be what spent the call's approval.
	if err := c.Unanswered(ctx, view, now); err != nil {
		return nil, err
	}
	newest, err := newestEntry(ctx, view, c.marks...)
	if err != nil {
		return nil, err
	}
	if !isSame(newest, last) {
		return nil, errMoved
	}
	waiting, err := waitingOf(ctx, view, asker, now)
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

func (q *Queue) denied(ctx context.Context, decision *entry) error {
	if err := q.Chain.Load(ctx, &decision.record, chain.ReasonPart); err != nil {
		return err
	}
	e := tool.Errorf(tool.ApprovalDenied, "A person denied this call, so it did nothing. Tell the user their reason, which is in details. Do not look for a way around it.")
	e.Details = value.JSON(value.Object{
		{Name: "approval_id", Value: value.String(decision.state.ID)},
		{Name: "reason", Value: value.String(decision.record.Reason)},
	})
	return e
}
