package operation

import (
	"context"
	"errors"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/tool"
)

// LookUp asks the chain about the call's key and fingerprint. It returns the
// earlier success that answers the call, or a refusal, or neither.
func (a *Attempt) LookUp(ctx context.Context) (*Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	view, err := a.chain.View(ctx, a.reads()...)
	if err != nil {
		return nil, storeDown(err)
	}
	h, err := a.history(ctx, view, time.Now())
	if err != nil {
		return nil, storeDown(err)
	}
	if a.successBefore == nil && h.keyed == nil {
		a.successBefore = new("")
		if h.success != nil {
			a.successBefore = new(h.success.ID())
		}
	}
	if h.open, err = a.checkOwner(ctx, h.open); err != nil {
		return nil, err
	}
	replay, refusal := a.decide(h, time.Now())
	if suspected, ok := errors.AsType[suspicion](refusal); ok {
		return nil, duplicateSuspected(suspected.earlier, a.resultOf(ctx, suspected.earlier))
	}
	return replay, refusal
}

// checkOwner records a running operation as unknown if its owner has been
// silent for a lease. The intent's age counts too, since Redis may have lost
// the lease of an owner that is well.
func (k *Keeper) checkOwner(ctx context.Context, o *Operation) (*Operation, error) {
	if o == nil || o.Status() != Running || time.Since(o.state.Began) < k.lease {
		return o, nil
	}
	alive, err := k.claims.Alive(ctx, o.ID())
	if err != nil {
		return nil, storeDown(err)
	}
	if alive {
		return o, nil
	}
	silent, err := k.move(ctx, o, change{to: Unknown, reason: "its owner was silent for longer than the lease"})
	switch {
	case err != nil:
		return nil, storeDown(err)
	case silent.Status() != Unknown:
		return nil, notYet{inProgress(o)}
	default:
		return silent, nil
	}
}

// Replay answers the call with an earlier success, and binds the call's key to it.
func (a *Attempt) Replay(ctx context.Context, earlier *Operation) (tool.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record := a.record(audit.Replayed, string(Succeeded))
	record.OperationID = earlier.ID()
	record.Marks = marked(keyMark, current(a.keys))
	_, err := a.chain.Append(ctx, audit.Entry{
		Record: record,
		Reads:  marked(keyMark, a.keys),
		Guard: func(ctx context.Context, view audit.View, record *audit.Record) error {
			holder, err := a.keyHolder(ctx, view, a.keys, record.Time)
			if holder != nil && holder.ID() != earlier.ID() {
				return notYet{keyConflict(holder)}
			}
			return err
		},
	})
	if err != nil {
		return tool.Result{}, unlessWaiting(err)
	}
	return success(earlier.ID(), true, a.resultOf(ctx, earlier)), nil
}

// unlessWaiting words any error but a wait as a store's fault.
func unlessWaiting(err error) error {
	if _, waiting := errors.AsType[notYet](err); waiting {
		return err
	}
	return storeDown(err)
}
