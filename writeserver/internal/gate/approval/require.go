package approval

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/gate/confirm"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Check implements gate.Gate. It lets through a call that is approved. It refuses any
// other that needs to be, and puts it in the queue if it is not there yet. A
// catalog that asks for no approval may have a nil Queue.
func (q *Queue) Check(ctx context.Context, a *operation.Attempt) (permit operation.Permit, _ error) {
	if needed, err := Needed(ctx, a); !needed {
		return permit, err
	}
	rule := a.Tool.Approval
	c := call{Attempt: a, previews: gate.PreviewDigests(a), claimsShown: gate.ShownOfCaller(ctx, rule.Summary, a.Command.Input)}
	binding := gate.Binding(a)
	// Under `duplicates: false` each key is a call of its own, and one approval would run only one of them.
	if a.Tool.Duplicates.Window == 0 && !a.Tool.Plan.NeedsToken {
		if c.keyless = q.Secrets.Digests("approval call", binding); a.StandsAlone() {
			binding += a.Command.Key
		}
	}
	for _, binding := range []string{binding, gate.Format1Binding(a)} {
		c.marks = append(c.marks, operation.Marked(callMark, q.Secrets.Digests("approval call", binding))...)
	}
	err := a.Ask(ctx, func(ctx context.Context, _ operation.Chain) error {
		return again(func() (err error) {
			permit, err = q.require(ctx, c)
			return err
		})
	})
	return permit, err
}

// Needed reports whether the call needs an approval. One that an approval runs always does.
func Needed(ctx context.Context, a *operation.Attempt) (bool, error) {
	rule := a.Tool.Approval
	if rule == nil || rule.When == nil || a.Command.Approval != "" {
		return rule != nil, nil
	}
	needed, err := rule.When.Holds(ctx, a.Command.Vars())
	if err != nil {
		return false, tool.Errorf(tool.Forbidden, "It cannot be told whether this call needs an approval, so it did nothing. Tell the user.").Because(err)
	}
	return needed, nil
}

// call is a write that needs an approval.
type call struct {
	*operation.Attempt
	// marks find its requests, and previews is its preview's digest. The first of each is under the current secret.
	marks, previews []string
	// keyless is its digest without its key, where marks may cover a key.
	keyless     []string
	claimsShown value.Object
}

// wasShown reports whether the approver saw this call's preview, and this caller's claims.
func (c call) wasShown(s state) bool {
	under := slices.Index(c.previews, s.Preview)
	return under >= 0 && s.Shown.Agree(operation.DigestFacts(c.claimsShown, c.Secrets()[under:]))
}

func (q *Queue) require(ctx context.Context, c call) (none operation.Permit, _ error) {
	view, err := q.Chain.View(ctx, c.marks...)
	if err != nil {
		return none, err
	}
	last, err := newestEntry(ctx, view, c.marks...)
	if err != nil {
		return none, err
	}
	if c.Command.Approval != "" {
		return q.permitRun(ctx, view, c, last)
	}
	if last == nil {
		return none, q.askFirst(ctx, view, c)
	}
	code, why := tool.ApprovalRequired, "The approval of this call is not valid, so a person is asked again."
	switch status := last.status(); {
	case !q.Now().Before(last.state.Expires):
		why = "The earlier request for this call has expired, so a person is asked again."
	case status == Denied:
		return none, q.denied(ctx, last)
	case status == Withdrawn, status == Outdated:
		why = fmt.Sprintf("The earlier request for this call was %s, so a person is asked again.", status)
	case (status == Approved || status == NotRun) && !slices.Contains(c.previews, last.state.Preview):
		code, why = tool.Stale, "What this call acts on has changed since it was approved, so a person is asked again."
	case status == NotRun:
		why = fmt.Sprintf("This call was approved, but then refused as %s, so a person is asked again.", last.record.Code)
	case !c.wasShown(last.state):
		why = "What the approver is shown has changed, so this call has a new request for approval."
	case status != Approved:
		return none, q.waitFor(last.state, code, "This call is still waiting for a person's approval.")
	default:
		switch valid, err := q.approves(ctx, view, last, c.marks); {
		case err != nil:
			return none, err
		case valid && last.state.RunsItself:
			// Only the request's own Command spends it, so the write has the same key whoever comes first.
			q.Start(last.state.ID)
			return none, operation.NotYet(starting(last.state.ID))
		case valid:
			return permitOf(last, c.marks), nil
		}
	}
	return none, q.ask(ctx, view, c, last, code, why)
}

// permitRun is for the Command that an approval runs. Nobody is there to be given a new request.
func (q *Queue) permitRun(ctx context.Context, view chain.View, c call, last *entry) (none operation.Permit, _ error) {
	switch {
	case last == nil || last.state.ID != c.Command.Approval || !last.status().open():
		return none, outdated()
	case !q.Now().Before(last.state.Expires):
		return none, expired()
	case !c.wasShown(last.state):
		return none, tool.Errorf(tool.Stale, "What this call acts on has changed since the request was made, so it did nothing.")
	}
	if valid, err := q.approves(ctx, view, last, c.marks); !valid {
		return none, cmp.Or(err, error(tool.Errorf(tool.Forbidden, "The approval of this call is not valid, so it did nothing.")))
	}
	permit := permitOf(last, c.marks)
	permit.ApprovedUntil = last.state.Expires
	return permit, nil
}

// askFirst is for a call that has no request standing.
func (q *Queue) askFirst(ctx context.Context, view chain.View, c call) error {
	why := "A person must approve this call."
	intent, err := chain.Newest(ctx, view, c.marks...)
	if intent != nil {
		earlier := Request{OperationID: intent.OperationID}
		if err = q.learnOutcome(ctx, view, &earlier); earlier.Outcome == operation.Failed || earlier.Outcome == operation.NotExecuted {
			why = fmt.Sprintf("This call was approved before, and then had no effect, as operation %s. So a person is asked again.", intent.OperationID)
		}
	}
	if err != nil {
		return err
	}
	return q.ask(ctx, view, c, nil, tool.ApprovalRequired, why)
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
func (q *Queue) ask(ctx context.Context, view chain.View, c call, last *entry, code tool.Code, why string) error {
	// Another key gets round no denial.
	if denial, err := newestEntry(ctx, view, operation.Marked(deniedMark, c.keyless)...); err != nil {
		return err
	} else if denial != nil && q.Now().Before(denial.state.Expires) {
		return q.denied(ctx, denial)
	}
	t := c.Tool
	whole, brief, err := encodeContent(ctx, t, c.Command)
	if err != nil {
		return err
	}
	s := state{
		ID: "ap_" + strings.ToLower(rand.Text()), Call: strings.TrimPrefix(c.marks[0], callMark), Preview: c.previews[0],
		Behaviour: t.Plan.Behaviour, Shown: operation.DigestFacts(c.claimsShown, q.Secrets),
		RunsItself: !t.Plan.NeedsToken, Asker: c.Asker(), Count: t.Approval.Count, Confirmed: confirm.UsersMark(c.Attempt),
	}
	if c.keyless != nil {
		s.Keyless = c.keyless[0]
	}
	record := c.Record(chain.Approval, string(Pending))
	record.Reason = publicSummary(ctx, t, c.Command.Input)
	asker := q.askerMarks(record.Caller, c.Customer())
	_, err = q.Chain.Append(ctx, chain.Entry{
		Record: record,
		Reads:  slices.Concat(c.marks, asker),
		Guard: func(ctx context.Context, view chain.View, record *chain.Record) error {
			s.Expires = record.Time.Add(t.Approval.Expires)
			waiting, err := q.admit(ctx, view, c, last, asker, record.Time)
			if err != nil {
				return err
			}
			record.Sealed = q.Secrets.Seal(label(chain.SealedPart, s, t.Name), whole)
			record.Brief = q.Secrets.Seal(label(chain.BriefPart, s, t.Name), brief)
			waiting[s.ID] = s.Expires
			err = s.write(record, Pending, asker, waiting)
			record.Marks = append(record.Marks, c.WaitsMarks()...)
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
	return q.waitFor(s, code, why)
}

// admit returns what else the caller has waiting, if there is room for one more.
func (q *Queue) admit(ctx context.Context, view chain.View, c call, last *entry, asker []string, now time.Time) (map[string]time.Time, error) {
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
	standing := len(waiting)
	if err == nil && standing >= q.MaxWaiting {
		standing, err = q.countStanding(ctx, view, waiting)
	}
	if err == nil && standing >= q.MaxWaiting {
		return nil, tool.Errorf(tool.RateLimited,
			"You already have %d such calls waiting for approval, so this one was not queued. Tell the user, and send it again once some are decided.", q.MaxWaiting)
	}
	return waiting, err
}

// countStanding leaves out the requests that an edit has outdated, since nobody can decide them.
func (q *Queue) countStanding(ctx context.Context, view chain.View, waiting map[string]time.Time) (standing int, _ error) {
	marks := operation.Marked(requestMark, slices.Sorted(maps.Keys(waiting)))
	if err := view.Fetch(ctx, marks...); err != nil {
		return 0, err
	}
	for _, mark := range marks {
		e, err := newestEntry(ctx, view, mark)
		if err != nil {
			return 0, err
		}
		if e != nil && e.status().open() && (e.isFor(q.Tools[e.record.Tool]) || q.LeavesOut(e.record.Tool)) {
			standing++
		}
	}
	return standing, nil
}

func (q *Queue) denied(ctx context.Context, decision *entry) error {
	if err := q.Chain.Load(ctx, &decision.record, chain.ReasonPart); err != nil {
		return err
	}
	return denial(decision.state.ID, cmp.Or(decision.record.Reason, "It was erased on request."))
}
