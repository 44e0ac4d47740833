package operation

import (
	"context"
	"errors"
	"slices"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/testing/fault"
)

const resumptionLabel = "resumption "

// RecordIntent makes the operation durable. The chain decides again, under
// its lock, whether the call may run, since Redis may have lost a claim.
// After nil, the effect may be dispatched, once.
func (a *Attempt) RecordIntent(ctx context.Context, terms Terms) error {
	fault.At("claimed")
	if fault.On(fault.EffectBeforeIntent) && a.operation == nil {
		a.operation, a.deadline = a.intent(terms), time.Now().Add(a.request.Timeout)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	intent := a.intent(terms)
	recorded, err := a.chain.Append(ctx, audit.Entry{
		Record: intent.record,
		Reads:  append(slices.Concat(a.reads(), terms.marks()), operationMark+intent.ID(), secretsMark),
		Guard: func(ctx context.Context, view audit.View, record *audit.Record) error {
			if err := a.admit(ctx, view, record.Time); err != nil && !fault.On(fault.NoChainCheck) {
				return err
			}
			if err := a.honour(ctx, view, terms, record.Time); err != nil {
				return err
			}
			return a.stamp(ctx, view, record, &intent.state)
		},
	})
	switch {
	case err == nil:
		intent.record, a.operation = recorded, intent
		return nil
	case errors.Is(err, audit.ErrUncertain):
		// Nothing is dispatched on a record that may not exist. If it does, this closes it.
		a.operation = intent
		a.count(NotExecuted)
		a.recordInBackground(change{to: NotExecuted, reason: "the intent's commit was not confirmed", byOwner: true})
		if a.mayBeResent() {
			return unconfirmed(intent.ID(), err)
		}
		return storeDown(err)
	default:
		return unlessWaiting(err)
	}
}

// newState names the call under the current secret.
func (a *Attempt) newState() state {
	s := state{Version: stateVersion, Secret: a.secrets.ID(), Fingerprint: a.fingerprints[0]}
	if a.likenesses != nil {
		s.Likeness = a.likenesses[0]
	}
	return s
}

func (a *Attempt) intent(terms Terms) *Operation {
	id, request, s := a.claim.ID, a.request, a.newState()
	s.RepeatOf, s.Scope, s.Receipt = request.Call.RepeatOf, request.Scope, request.Receipt
	s.Charges = terms.amounts()
	s.KeepSeconds = int64(max(a.keyTTL, request.Window)/time.Second) + 1
	if a.proofs != nil {
		s.Proof = a.proofs[0]
	}
	for _, lock := range a.locks {
		s.Locks = append(s.Locks, lock[0])
	}
	if request.Resumption != nil {
		s.Sealed = a.secrets.Seal(resumptionLabel+id, request.Resumption)
	}
	record := a.record(audit.Intent, string(Running))
	record.OperationID = id
	record.Marks = slices.Concat([]string{operationMark + id, secretsMark, callMark + s.Fingerprint},
		marked(callMark, current(a.likenesses)), marked(keyMark, current(a.keys)), marked(lockMark, s.Locks), terms.marks())
	if s.RepeatOf != "" {
		record.Marks = append(record.Marks, repeatMark+s.RepeatOf)
	}
	return &Operation{record: record, state: s}
}

// admit is the chain's own check of keys, fingerprints and locks. What it
// refuses goes back to the look-up, which finds the same records and words the answer.
func (a *Attempt) admit(ctx context.Context, view audit.View, now time.Time) error {
	closed, err := load(ctx, view, a.claim.ID)
	if err != nil {
		return err
	}
	if closed != nil {
		return notYet{inProgress(nil)}
	}
	locked, err := a.unanswered(ctx, view, now)
	if locked {
		return notYet{busy()}
	}
	return err
}

// stamp fills in what depends on the moment of the append, so that time spent
// waiting for the chain does not come out of the tool's timeout.
func (a *Attempt) stamp(ctx context.Context, view audit.View, record *audit.Record, s *state) (err error) {
	a.deadline = time.Now().Add(a.request.Timeout)
	s.Began, s.Deadline = record.Time, a.deadline.UTC()
	keep := a.request.Timeout + a.lease + time.Duration(s.KeepSeconds)*time.Second
	if s.Secrets, err = a.liveSecrets(ctx, view, record.Time, s.Secret, keep); err != nil {
		return err
	}
	record.State = s.encode()
	return a.checkSecrets(s.Secrets)
}
