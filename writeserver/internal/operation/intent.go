package operation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern-mcp/postern/audit"
)

// RecordIntent makes the operation durable. The chain decides again, under
// its lock, whether the call may run, since Redis may have lost a claim.
// After nil, the effect may be dispatched, once.
func (a *Attempt) RecordIntent(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	intent := a.intent()
	recorded, err := a.chain.Append(ctx, audit.Entry{
		Record: intent.record,
		Reads:  append(a.reads(), operationMark+intent.ID()),
		Guard: func(ctx context.Context, view audit.View, record *audit.Record) error {
			if err := a.admit(ctx, view, record.Time); err != nil {
				return err
			}
			a.deadline = time.Now().Add(a.request.Timeout)
			intent.state.Began, intent.state.Deadline = record.Time, a.deadline.UTC()
			record.State = intent.state.encode()
			return nil
		},
	})
	switch {
	case err == nil:
		intent.record, a.operation = recorded, intent
		return nil
	case errors.Is(err, audit.ErrUncertain):
		// Nothing is dispatched on a record that may not exist. If it does, this closes it.
		a.operation = intent
		a.recordInBackground(change{to: NotExecuted, reason: "the intent's commit was not confirmed"})
		return storeDown(err)
	default:
		return unlessWaiting(err)
	}
}

func (a *Attempt) intent() *Operation {
	o := &Operation{
		record: a.record(audit.Intent, string(Running)),
		state: state{
			Version:     stateVersion,
			Secret:      a.secrets.current().id,
			Fingerprint: a.fingerprints[0],
			RepeatOf:    a.request.Call.RepeatOf,
			Scope:       a.request.Scope,
		},
	}
	o.record.OperationID = a.claim.ID
	o.record.Marks = slices.Concat([]string{operationMark + a.claim.ID}, marked(keyMark, current(a.keys)), marked(callMark, current(a.fingerprints)))
	if o.state.RepeatOf != "" {
		o.record.Marks = append(o.record.Marks, repeatMark+o.state.RepeatOf)
	}
	return o
}

// admit is the chain's own duplicate check. What it refuses goes back to the
// look-up, which finds the same records and words the answer.
func (a *Attempt) admit(ctx context.Context, view audit.View, now time.Time) error {
	closed, err := load(ctx, view, a.claim.ID)
	if err != nil {
		return err
	}
	h, err := a.history(ctx, view, now)
	if err != nil {
		return err
	}
	if replay, refusal := a.decide(h, now); closed != nil || replay != nil || refusal != nil {
		return notYet{inProgress(nil)}
	}
	return nil
}
