package approval

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	audit "github.com/postern-mcp/postern/internal/chain"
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
	s.Sealed, s.Approver = nil, audit.Caller{Issuer: person.Issuer, Subject: person.Subject, Email: person.Email}
	s.Signature, decision.Reason = q.signatures(s, status)[0], masked(q.Tools[r.Tool], r.Input, reason)
	_, err = q.Chain.Append(ctx, audit.Entry{
		Record: decision,
		Reads:  []string{callMark + s.Call, askerOf(decision.Caller)},
		Guard: func(ctx context.Context, view audit.View, record *audit.Record) error {
			waiting, err := stillPending(ctx, view, r.asked, record.Time)
			if err != nil {
				return err
			}
			delete(waiting, id)
			return s.write(record, status, waiting)
		},
	})
	return err
}

// stillPending returns all that the requester has waiting, if the request is among it.
func stillPending(ctx context.Context, view audit.View, asked *entry, now time.Time) (map[string]time.Time, error) {
	newest, err := newestEntry(ctx, view, callMark+asked.state.Call)
	switch {
	case err != nil:
		return nil, err
	case !isSame(newest, asked):
		return nil, Refusal("This request was decided or replaced a moment ago.")
	case !now.Before(asked.state.Expires):
		return nil, Refusal("This request has just expired.")
	default:
		return waitingOf(ctx, view, asked.record.Caller, now)
	}
}
