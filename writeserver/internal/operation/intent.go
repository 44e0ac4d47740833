package operation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

// RecordIntent makes the operation durable. The chain decides again, under its
// lock, whether the call may run, since Redis may have lost a claim. After nil,
// the effect may be dispatched, once.
func (a *Attempt) RecordIntent(ctx context.Context, permits []Permit) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	intent, err := a.intent()
	if err != nil {
		return err
	}
	reads := append(a.reads(), operationMark+intent.ID(), secretsMark, pause.Mark)
	for _, permit := range permits {
		intent.spend(permit, a.Now())
		reads = slices.Concat(reads, permit.Reads, permit.Marks)
	}
	recorded, err := a.journal.chain.Append(ctx, chain.Entry{
		Record: intent.record,
		Reads:  reads,
		Guard: func(ctx context.Context, view chain.View, record *chain.Record) (err error) {
			if intent.state.siblings, err = a.admit(ctx, view, permits, record.Time); err != nil {
				return err
			}
			return a.stamp(ctx, view, record, &intent.state, permits)
		},
	})
	switch {
	case err == nil:
		intent.record, a.operation = recorded, intent
		a.journal.pastFormat1.Store(intent.state.Format1Until == 0)
		return nil
	case errors.Is(err, chain.ErrUncertain):
		// Nothing is dispatched on a record that may not exist. If it does, this closes it.
		a.operation = intent
		a.count(NotExecuted)
		a.recordInBackground(reported{ending: ending{status: NotExecuted, reason: "the intent's commit was not confirmed"}})
		if a.mayBeResent() {
			return a.unconfirmed(err)
		}
		return storeDown(err)
	default:
		return unlessWaiting(err)
	}
}

// intent builds all of the record that does not depend on the chain.
func (a *Attempt) intent() (_ *Operation, err error) {
	id, t := a.claim.ID, a.Tool
	s := state{
		Version: stateVersion, identity: a.ids[0], Keyed: a.keys != nil, RepeatOf: a.Command.RepeatOf, Locks: a.locks,
		Scope: t.Scope, WindowMillis: t.Duplicates.Window.Milliseconds(),
		KeepSeconds: int64(max(a.journal.keyTTL, t.Duplicates.Window)/time.Second) + 1,
	}
	record := a.Record(chain.Intent, string(Running))
	record.KeepSeconds = chain.Seconds(max(a.journal.keyTTL, t.Retention()))
	if record.OperationID = id; t.Stages != nil {
		s.Task = newTask(t, id)
		record.Step = s.Task.stepName()
		s.settleAs(t.Stages[0])
	} else {
		s.settleAs(t)
	}
	record.Marks = slices.Concat([]string{operationMark + id, secretsMark},
		Marked(callMark, s.digests()), a.key().marks(keyMark), Marked(lockMark, s.Locks))
	if s.RepeatOf != "" {
		record.Marks = append(record.Marks, repeatMark+s.RepeatOf)
	}
	if t.Settle != nil || t.Plan.Resendable || t.Stages != nil {
		record.Sealed, err = a.sealCommand(id)
	}
	return &Operation{record: record, state: s}, err
}

// settleAs notes how the effect that is about to be sent can be settled.
func (s *state) settleAs(t *catalog.Tool) {
	if s.Receipt, s.Behaviour = t.Effect.Receipt(), ""; t.Plan.Resendable {
		s.Behaviour = t.Plan.Behaviour
	}
}

// spend notes on an intent what it uses up.
func (o *Operation) spend(p Permit, now time.Time) {
	o.record.Marks = append(o.record.Marks, p.Marks...)
	o.state.KeepSeconds = max(o.state.KeepSeconds, int64(p.Keep/time.Second)+1)
	if p.ApprovalID != "" {
		o.record.ApprovalID, o.state.ApprovedUntil = p.ApprovalID, p.ApprovedUntil
		o.state.KeepSeconds = max(o.state.KeepSeconds, int64(p.ApprovedUntil.Sub(now)/time.Second)+1)
		o.record.KeepSeconds = max(o.record.KeepSeconds, chain.Seconds(p.ApprovedUntil.Sub(now)))
	}
}

// admit is the chain's own check of keys, fingerprints, pauses, locks and gates. What it
// refuses goes back to the look-up, which finds the same records and words the answer.
func (a *Attempt) admit(ctx context.Context, view chain.View, permits []Permit, now time.Time) (s siblings, _ error) {
	closed, err := load(ctx, view, a.claim.ID)
	if err != nil {
		return s, err
	}
	if closed != nil {
		return s, notYet{a.twinUnderWay()}
	}
	h, err := a.unanswered(ctx, view, now)
	if err != nil {
		return s, err
	}
	if refusal, err := a.journal.pauses.Refusal(ctx, view, a.Tool, a.Command.Caller); err != nil {
		return s, err
	} else if refusal != nil {
		return s, notYet{refusal}
	}
	// A preview's last run is good only if no write has had the call's locks since the look-up before it.
	previewed := a.Tool.Preview != nil && !a.Tool.Plan.PreviewInEffect
	if h.locked || (previewed && h.lockSeq != a.seen.lockSeq) {
		return s, notYet{busy()}
	}
	for _, permit := range permits {
		if permit.Recheck == nil {
			continue
		}
		if err := permit.Recheck(ctx, view, now); err != nil {
			return s, err
		}
	}
	return h.siblings, nil
}

func idsOf(operations []*Operation) (ids []string) {
	for _, o := range operations {
		ids = append(ids, o.ID())
	}
	return ids
}

// stamp fills in what depends on the moment of the append, so that time spent
// waiting for the chain does not come out of the tool's timeout.
func (a *Attempt) stamp(ctx context.Context, view chain.View, record *chain.Record, s *state, permits []Permit) (err error) {
	j, charges := a.journal, map[string]Charge{}
	a.deadline = j.now().Add(a.Tool.Timeout)
	s.Began, s.Deadline = record.Time, a.deadline.UTC()
	if s.Task != nil {
		s.Task.Sent = record.Time
	}
	for _, permit := range permits {
		maps.Copy(charges, permit.Charges)
	}
	if err := hold(ctx, view, record, s, charges); err != nil {
		return err
	}
	keep := a.Tool.Timeout + j.lease + time.Duration(s.KeepSeconds)*time.Second
	if s.secrets, err = j.liveSecrets(ctx, view, record.Time, *s, keep); err != nil {
		return err
	}
	record.State = s.encode()
	j.lastIntent.Store(&stamped{s.secrets, record.Seq, record.State})
	return j.checkSecrets(s.Secrets)
}
