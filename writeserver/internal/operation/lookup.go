package operation

import (
	"cmp"
	"context"
	"errors"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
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
	if a.locked = h.locked; a.successBefore == nil {
		a.successBefore = new(int64(0))
		if h.success != nil {
			a.successBefore = new(h.success.record.Seq)
		}
	}
	standing, err := a.checkOwner(ctx, h.open)
	if err != nil {
		return nil, storeDown(err)
	}
	if standing != h.open {
		// It is no longer running, so the rest of the history is out of date.
		return a.LookUp(ctx)
	}
	replay, refusal := a.decide(h, time.Now())
	if suspected, ok := errors.AsType[suspicion](refusal); ok {
		return nil, a.duplicateSuspected(ctx, suspected.earlier)
	}
	return replay, refusal
}

// Replay answers the call with an earlier success, and binds the call's key to it.
func (a *Attempt) Replay(ctx context.Context, earlier *Operation) (tool.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record := a.record(audit.Replayed, string(Succeeded))
	record.OperationID = earlier.ID()
	_, err := a.chain.Append(ctx, audit.Entry{
		Record: record,
		Reads:  append(marked(keyMark, a.keys), secretsMark, operationMark+earlier.ID()),
		Guard:  a.bindKey,
	})
	if err != nil {
		return tool.Result{}, unlessWaiting(err)
	}
	a.count(replayedStatus)
	return success(earlier.ID(), true, a.resultOf(ctx, earlier, a.proofs)), nil
}

func (a *Attempt) bindKey(ctx context.Context, view audit.View, replay *audit.Record) error {
	if a.keys == nil {
		return nil
	}
	// If it was pruned since the look-up, the key would point at nothing.
	if o, err := load(ctx, view, replay.OperationID); o == nil {
		return cmp.Or(err, error(notYet{inProgress(nil)}))
	}
	holder, err := a.keyHolder(ctx, view, a.keys, replay.Time)
	if err != nil {
		return err
	}
	if holder != nil && holder.ID() != replay.OperationID {
		return notYet{keyConflict(holder)}
	}
	s := a.newState()
	s.Secrets, err = a.liveSecrets(ctx, view, replay.Time, s.Secret, a.keyTTL)
	replay.State, replay.Marks = s.encode(), []string{keyMark + a.keys[0], secretsMark}
	return err
}

// unlessWaiting words any error but a wait as a store's fault.
func unlessWaiting(err error) error {
	if _, waiting := errors.AsType[notYet](err); waiting {
		return err
	}
	return storeDown(err)
}
