package operation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

var errNotPermitted = errors.New("the operation's status does not permit the event")

// apply records an event, if the operation's status still permits it. It returns
// the operation as it then stands, and whether this call changed it. It is safe
// to call again.
func (j *Journal) apply(ctx context.Context, o *Operation, e event) (_ *Operation, changed bool, _ error) {
	var before, after *Operation
	blank := chain.Record{Event: chain.Outcome, OperationID: o.ID()}
	intent, isIntent := e.(begun)
	if isIntent {
		blank.Event = chain.Intent
	}
	reads := append(Marked(totalMark, slices.Sorted(maps.Keys(o.state.Charges))), operationMark+o.ID())
	sender, sends := e.(interface{ sends() sending })
	if sends {
		reads = append(reads, pause.Mark)
	}
	recorded, err := j.chain.Append(ctx, chain.Entry{
		Record: blank,
		Reads:  reads,
		Guard: func(ctx context.Context, view chain.View, record *chain.Record) (err error) {
			// Nearly always the owner reports on its own intent, which it still holds.
			if _, own := e.(reported); own && view.IsNewest(operationMark+o.ID(), o.record.Seq, o.record.State) {
				before = o
			} else if before, err = load(ctx, view, o.ID()); err != nil {
				return err
			}
			if !permits(e, before, o, record.Time) {
				return errNotPermitted
			}
			if err := intent.checkKey(ctx, view, record); err != nil {
				return err
			}
			if e.source() == byUndo {
				if err := j.refuseErased(ctx, before); err != nil {
					return err
				}
			}
			if sends {
				if err := j.unpaused(ctx, view, sender.sends()); err != nil {
					return err
				}
			}
			if after, err = j.successor(ctx, view, before, o, e, record); err == nil {
				*record = after.record
			}
			return err
		},
	})
	if e.end().result != nil && before != nil && before != o {
		j.dropLateReply(ctx, before)
	}
	switch {
	case errors.Is(err, errNotPermitted) && before != nil:
		return before, false, nil
	// If it was recorded, no later try will make this change, and an alert twice is better than none.
	case errors.Is(err, chain.ErrUncertain) && after != nil && (before.Status() != Unknown || after.Status() == PartlyDone):
		j.announce(before, after)
		return nil, false, err
	case err != nil:
		return nil, false, err
	}
	after.record = recorded
	j.announce(before, after)
	return after, true, nil
}

// successor builds the operation's next record, in the place of blank. It repeats the state and shares
// the parts of the one before, so that the newest record is the whole operation.
// known stands in for an operation that has no record.
func (j *Journal) successor(ctx context.Context, view chain.View, before, known *Operation, e event, blank *chain.Record) (_ *Operation, err error) {
	o, end := &Operation{record: known.record, state: known.state}, e.end()
	if before != nil {
		o.record, o.state = before.record, before.state
	}
	r, s := &o.record, &o.state
	// What was known of an operation that has since been closed may have been erased.
	if r.Seq == known.record.Seq && o.Status().open() {
		r.Caller, r.About = known.record.Caller, known.record.About // This spares the chain a query.
	}
	r.Seq, r.Time, r.Event, r.Status = blank.Seq, blank.Time, chain.Outcome, string(end.status)
	r.Code, r.Reason, r.Result, r.Parts = string(end.code), end.reason, end.result, maps.Clone(r.Parts)
	delete(r.Parts, chain.ReasonPart)
	delete(r.Parts, chain.ResultPart)
	r.Marks = []string{operationMark + o.ID()}
	s.forwarded, s.Operator = forwarded{}, nil
	if s.Task != nil {
		o.advance(known.state.Task, e)
	} else {
		e.amend(o)
	}

	if !o.Status().open() {
		// A task may yet be undone.
		if s.Task == nil {
			r.Sealed = nil
			delete(r.Parts, chain.SealedPart)
		}
		// Only the record that closes it frees the locks: by a later one, another may hold them.
		if before.Status().open() {
			r.Marks = append(r.Marks, Marked(lockMark, s.Locks)...)
		}
	} else if before != nil && !before.Status().open() {
		if err := j.reopen(ctx, view, o, e.source() == byUndo); err != nil {
			return nil, err
		}
	}
	if o.Status() == Succeeded {
		r.Marks = append(r.Marks, Marked(doneMark, distinct(slices.Concat(s.digests(), s.forTenant(s.digests()), s.forCustomer(s.Partials))))...)
		// The windows start at the success, and the intent allowed only for one that comes in time.
		if before.Status() != Running || r.Time.After(s.Deadline) || s.Task != nil {
			if s.secrets, err = j.liveSecrets(ctx, view, r.Time, *s, time.Duration(s.KeepSeconds)*time.Second); err != nil {
				return nil, err
			}
			r.Marks = append(r.Marks, secretsMark)
		}
	}
	if err := settleCharges(ctx, view, before, o); err != nil {
		return nil, err
	}
	if adoption, is := e.(adopted); is {
		if err := adoption.index(ctx, view, o); err != nil {
			return nil, err
		}
	}
	j.notices.owe(before, o)
	r.State = s.encode()
	return o, nil
}
