package operation

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
)

// change is a new status for an operation, and why.
type change struct {
	to     Status
	code   tool.Code
	reason string
	result json.RawMessage

	// byOwner is set if the change comes from the replica that dispatched the effect.
	byOwner bool
	// settles is set if recovery found it out. It is the operation as recovery saw it first.
	settles *Operation
	// inferred is set if recovery saw only a sign of the effect, and no proof.
	inferred bool
	// operator is set if a person decided it.
	operator *audit.Caller
	// resendUntil is set if the effect is about to be sent again.
	resendUntil time.Time
	// byHand is set if recovery must leave the operation to a person.
	byHand bool
	// ifUnrecorded is set if the change is only for an operation that has no intent.
	ifUnrecorded bool
}

// allowedFrom is the state machine. An operation that the chain does not hold
// can only be closed, which shuts out an intent that is still on its way.
func (c change) allowedFrom(o *Operation, now time.Time) bool {
	switch {
	case o == nil || c.ifUnrecorded:
		return o == nil && c.to == NotExecuted
	case c.operator != nil:
		return o.Status() == Unknown && now.After(o.state.Deadline)
	case !c.resendUntil.IsZero():
		return o.Status() == Unknown && now.After(o.state.Deadline) && o.state.Resends < mostResends
	case c.settles != nil:
		return c.maySettle(o, now)
	// The owner knows only of its own dispatch, and a resend may have taken effect.
	case c.byOwner && o.state.Resends > 0 && c.to != Succeeded:
		return false
	case o.Status() == Running:
		return true
	case o.Status() == Unknown:
		return c.to != Unknown || (c.byHand && o.state.Receipt != "")
	default:
		return c.byOwner && c.contradicts(o)
	}
}

// maySettle reports whether what recovery found out still decides the operation.
func (c change) maySettle(o *Operation, now time.Time) bool {
	switch {
	// The owner has since said that no receipt can speak for it.
	case o.state.Receipt != c.settles.state.Receipt:
		return false
	// A sign may be older than the write, which must not be sent once its locks are another's.
	case c.inferred:
		return o.Status() == Unknown && (len(o.state.Locks) == 0 || !o.mayBeSent(now))
	default:
		return o.Status() == Unknown || (o.state.Operator != nil && c.contradicts(o))
	}
}

// mayBeSent reports whether a replica may yet dispatch an unknown operation.
// Only its owner's report, which comes after the dispatch, has a code.
func (o *Operation) mayBeSent(now time.Time) bool {
	return o.record.Code == "" && !now.After(o.state.Deadline)
}

// contradicts reports whether the change proves wrong how the operation was settled.
func (c change) contradicts(o *Operation) bool {
	return c.to != Unknown && (c.to == Succeeded) != (o.Status() == Succeeded)
}

var errNoChange = errors.New("the operation's status does not allow the change")

// move records a change if the operation's status still allows it. It returns
// the operation as it then stands, and whether this call changed it. It is safe
// to call again.
func (k *Keeper) move(ctx context.Context, o *Operation, c change) (_ *Operation, moved bool, _ error) {
	var before, after *Operation
	recorded, err := k.chain.Append(ctx, audit.Entry{
		Record: audit.Record{Event: audit.Outcome},
		Reads:  []string{operationMark + o.ID()},
		Guard: func(ctx context.Context, view audit.View, record *audit.Record) (err error) {
			if before, err = load(ctx, view, o.ID()); err != nil {
				return err
			}
			if !c.allowedFrom(before, record.Time) {
				return errNoChange
			}
			if after, err = k.apply(ctx, view, c, before, o, record.Time); err == nil {
				*record = after.record
			}
			return err
		},
	})
	switch {
	case errors.Is(err, errNoChange) && before != nil:
		return before, false, nil
	// If it was recorded, no later try will make this change, and an alert twice is better than none.
	case errors.Is(err, audit.ErrUncertain) && before != nil && before.Status() != Unknown && after != nil:
		k.announce(before, after)
		return nil, false, err
	case err != nil:
		return nil, false, err
	}
	after.record = recorded
	k.announce(before, after)
	return after, true, nil
}

// apply builds the record of a change. It repeats what the intent says, so
// that the newest record is the whole operation.
func (k *Keeper) apply(ctx context.Context, view audit.View, c change, before, unrecorded *Operation, now time.Time) (*Operation, error) {
	o := new(*unrecorded)
	if before != nil {
		*o = *before
	}
	r, s := &o.record, &o.state
	r.Time, r.Event, r.Status = now, audit.Outcome, string(c.to)
	r.Code, r.Reason, r.Result = string(c.code), c.reason, c.result
	r.Marks = []string{operationMark + o.ID()}
	s.Secrets, s.Operator = nil, c.operator
	if c.operator != nil {
		r.Event = audit.Resolved
	}
	if !c.resendUntil.IsZero() {
		s.Deadline, s.Resends = c.resendUntil.UTC(), s.Resends+1
	}
	if c.byHand {
		s.Receipt = ""
	}
	if !c.to.open() {
		s.Sealed = nil
	}
	// Only the record that closes it frees the locks: by a later one, another may hold them.
	if before != nil && before.Status().open() && !c.to.open() {
		r.Marks = append(r.Marks, marked(lockMark, s.Locks)...)
	}
	if before != nil && before.Status().hadNoEffect() != c.to.hadNoEffect() {
		r.Marks = append(r.Marks, marked(budgetMark, slices.Sorted(maps.Keys(s.Charges)))...)
	}
	if c.to == Succeeded {
		r.Marks = append(r.Marks, marked(doneMark, slices.DeleteFunc([]string{s.Fingerprint, s.Likeness}, func(d string) bool { return d == "" }))...)
	}
	// The windows start at the success, and the intent allowed only for one that comes in time.
	if c.to == Succeeded && (before.Status() != Running || now.After(s.Deadline)) {
		var err error
		if s.Secrets, err = k.liveSecrets(ctx, view, now, s.Secret, time.Duration(s.KeepSeconds)*time.Second); err != nil {
			return nil, err
		}
		r.Marks = append(r.Marks, secretsMark)
	}
	r.State = s.encode()
	return o, nil
}
