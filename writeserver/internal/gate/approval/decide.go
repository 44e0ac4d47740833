package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
)

// LongestReason bounds a decision's reason, in characters.
const LongestReason = 1000

// Refusal says to a person why their decision was not taken.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Decide records the person's decision on a pending request. A decision that is
// already recorded, as after a double click, is no error.
func (q *Queue) Decide(ctx context.Context, id string, person tool.Caller, approve bool, reason string) error {
	reason = strings.TrimSpace(reason)
	return again(func() error {
		r, err := q.Get(ctx, id, person)
		switch own := r.decisionOf(recorded(person)); {
		case err != nil:
			return err
		case own != nil && own.Approved == approve:
			return nil
		case r.Status != Pending:
			return Refusal(fmt.Sprintf("This request is already %s.", r.Status.inWords()))
		case r.Barred != "":
			return Refusal(r.Barred)
		case !approve && reason == "":
			return Refusal("Say why you deny it. The requester is told.")
		case utf8.RuneCountInString(reason) > LongestReason:
			return Refusal(fmt.Sprintf("The reason is over %d characters. Shorten it.", LongestReason))
		default:
			return q.decide(ctx, r, person, approve, reason)
		}
	})
}

func (q *Queue) decide(ctx context.Context, r Request, person tool.Caller, approve bool, reason string) (err error) {
	t := q.Tools[r.Tool]
	next := change{status: Denied, approver: recorded(person), reason: masked(t, r.Input, reason)}
	switch {
	case approve && len(r.Decisions)+1 < t.Approval.Count:
		next.status = PartlyApproved
		if next.sealed, err = q.sealApprover(r.ID, person); err != nil {
			return err
		}
	case approve:
		next.status = Approved
	}
	err = q.record(ctx, r, next)
	// An approval that may have been recorded is tried too.
	if next.status == Approved && r.RunsItself && (err == nil || errors.Is(err, chain.ErrUncertain)) {
		q.Start(r.ID)
	}
	return err
}

// Withdraw ends a request for the person who made it, unless its write has been started.
func (q *Queue) Withdraw(ctx context.Context, id string, person tool.Caller) error {
	return again(func() error {
		view, err := q.Chain.View(ctx)
		if err != nil {
			return err
		}
		switch r, err := q.load(ctx, view, id, person, chain.BriefPart); {
		case err != nil:
			return err
		case !r.Own:
			return Refusal("Only the person who made this request can withdraw it.")
		case r.Status == Withdrawn:
			return nil
		case !r.Status.open() && (r.Status != Outdated || r.unrecorded == ""):
			return Refusal(fmt.Sprintf("This request is already %s, so it cannot be withdrawn.", r.Status.inWords()))
		default:
			return q.record(ctx, r, change{status: Withdrawn})
		}
	})
}

func (s Status) inWords() string {
	return cmp.Or(map[Status]string{Started: "approved, and its write started", NotRun: "closed"}[s], string(s))
}

func recorded(person tool.Caller) chain.Caller {
	return chain.Caller{Issuer: person.Issuer, Subject: person.Subject, Email: person.Email}
}

// errMoved stops a record that another has just got ahead of.
var errMoved = errors.New("the call's request has changed")

// again starts over for as long as others get ahead.
func again(try func() error) error {
	for {
		if err := try(); !errors.Is(err, errMoved) {
			return err
		}
	}
}

// change is what a request's next record says.
type change struct {
	status   Status
	approver chain.Caller
	code     tool.Code
	reason   string
	sealed   []byte
}

// record appends a change, if nothing has happened to the request since it was read.
func (q *Queue) record(ctx context.Context, r Request, next change) error {
	s, record := r.asked.state, r.asked.record
	s.Format1Sealed, s.Approver = nil, next.approver
	isDecision := next.approver != chain.Caller{}
	if isDecision {
		s.Signature = q.signatures(s, next.status)[0]
	}
	// It shares all with the request but its content and its summary.
	record.Code, record.Reason, record.Sealed, record.Parts = string(next.code), next.reason, next.sealed, maps.Clone(record.Parts)
	maps.DeleteFunc(record.Parts, func(part chain.Part, _ chain.Ref) bool {
		return part == chain.SealedPart || part == chain.BriefPart || part == chain.ReasonPart
	})
	asker := q.askerMarksOf(record)
	_, err := q.Chain.Append(ctx, chain.Entry{
		Record: record,
		Reads:  append(slices.Clip(asker), callMark+s.Call, requestMark+s.ID),
		Guard: func(ctx context.Context, view chain.View, record *chain.Record) error {
			own, ownErr := chain.Newest(ctx, view, requestMark+s.ID)
			switch newest, err := chain.Newest(ctx, view, callMark+s.Call); {
			case err != nil || ownErr != nil:
				return errors.Join(err, ownErr)
			case own == nil || own.Seq != r.newestSeq || !isOf(newest, s.ID):
				return errMoved
			case isDecision && !record.Time.Before(s.Expires):
				return Refusal("This request has just expired.")
			}
			waiting, err := waitingOf(ctx, view, asker, record.Time)
			if next.status != PartlyApproved {
				delete(waiting, s.ID)
			}
			return errors.Join(err, s.write(record, next.status, asker, waiting))
		},
	})
	return err
}
