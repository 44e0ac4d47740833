package approval

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
)

// LongestReason bounds a decision's reason, in characters.
const LongestReason = 1000

// Refusal says to a person why their decision was not taken.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Decide records the person's decision on a pending request. Of any number of
// racing decisions one is taken, and the others get a Refusal.
func (q *Queue) Decide(ctx context.Context, id string, person tool.Caller, approve bool, reason string) error {
	r, err := q.Get(ctx, id, person)
	switch reason = strings.TrimSpace(reason); {
	case err != nil:
		return err
	case r.Barred != "":
		return Refusal(r.Barred)
	case r.Status != Pending:
		return Refusal(fmt.Sprintf("This request is already %s.", r.Status))
	case !approve && reason == "":
		return Refusal("Say why you deny it. The requester is told.")
	case utf8.RuneCountInString(reason) > LongestReason:
		return Refusal(fmt.Sprintf("The reason is over %d characters. Shorten it.", LongestReason))
	}
	status, s, decision := Denied, r.asked.state, r.asked.record
	if approve {
		status = Approved
	}
	s.Format1Sealed, s.Approver = nil, chain.Caller{Issuer: person.Issuer, Subject: person.Subject, Email: person.Email}
	s.Signature = q.signatures(s, status)[0]
	// The decision shares the request's caller and arguments, and no other part.
	decision.Reason, decision.Parts = masked(q.Tools[r.Tool], r.Input, reason), maps.Clone(decision.Parts)
	maps.DeleteFunc(decision.Parts, func(part chain.Part, _ chain.Ref) bool {
		return part != chain.CallerPart && part != chain.ArgumentsPart
	})
	asker := q.askerMarks(chain.Caller{Issuer: r.Input.Caller.Issuer, Subject: r.Input.Caller.Subject})
	_, err = q.Chain.Append(ctx, chain.Entry{
		Record: decision,
		Reads:  append(slices.Clip(asker), callMark+s.Call),
		Guard: func(ctx context.Context, view chain.View, record *chain.Record) error {
			if err := stillPending(ctx, view, r.asked, record.Time); err != nil {
				return err
			}
			waiting, err := waitingOf(ctx, view, asker, record.Time)
			if err != nil {
				return err
			}
			delete(waiting, id)
			return s.write(record, status, asker, waiting)
		},
	})
	return err
}

func stillPending(ctx context.Context, view chain.View, asked *entry, now time.Time) error {
	switch newest, err := newestEntry(ctx, view, callMark+asked.state.Call); {
	case err != nil:
		return err
	case !isSame(newest, asked):
		return Refusal("This request was decided or replaced a moment ago.")
	case !now.Before(asked.state.Expires):
		return Refusal("This request has just expired.")
	default:
		return nil
	}
}
