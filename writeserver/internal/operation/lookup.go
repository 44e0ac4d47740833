package operation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

// LookUp asks the chain about the call's key and fingerprints. It returns the
// earlier operation that answers the call, or a refusal, or neither.
func (a *Attempt) LookUp(ctx context.Context) (*Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := a.look(ctx); err != nil {
		return nil, storeDown(err)
	}
	replay, refusal := a.decide(a.seen, a.Now())
	if suspected, ok := errors.AsType[suspicion](refusal); ok {
		return nil, a.duplicateSuspected(ctx, a.view, suspected.earlier)
	}
	return replay, refusal
}

// AnswerAsRetry is for a call that cannot run. If the very same call has run, it says so, and shows no result.
func (a *Attempt) AnswerAsRetry(ctx context.Context) *tool.Error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	a.ids = identify(a.Tool, a.Command, a.about, a.journal.secrets)
	if err := a.look(ctx); err != nil {
		return nil
	}
	h := a.seen
	if !a.Now().Before(h.suspectUntil) {
		h.success = h.approved
	}
	unknown, twin, _ := a.inTheWay(h)
	for _, o := range []*Operation{h.keyed, unknown, twin, h.success} {
		if o != nil && a.match(o) == same {
			return noLongerValid(o)
		}
	}
	return nil
}

// look sets a.seen and a.view. It looks again if it had to change what it saw.
func (a *Attempt) look(ctx context.Context) error {
	// The intent reads its own operation too, and the chain asks the store only for what it has not yet looked up.
	a.nextID = newID()
	reads := append(a.reads(), operationMark+a.nextID, pause.Mark)
	if a.format1 != nil {
		reads = append(reads, secretsMark)
	}
	adopted := a.format1 == nil || a.journal.watch.hasSwept()
	// This comes before the view, which then has any adoption that the watch has let go of.
	unadopted := a.format1 != nil && a.journal.watch.holdsUp(a.digests())
	view, err := a.journal.chain.View(ctx, reads...)
	if err != nil {
		return err
	}
	if !adopted {
		if waited, err := a.journal.awaitAdoption(ctx, view); err != nil {
			return err
		} else if waited {
			return a.look(ctx)
		}
	}
	if a.seen, err = a.history(ctx, view, a.Now()); err != nil {
		return err
	}
	a.seen.unadopted = unadopted
	if a.doneBefore == nil {
		done, err := chain.Newest(ctx, view, Marked(doneMark, a.digests())...)
		if err != nil {
			return err
		}
		a.doneBefore = new(cmp.Or(done, &chain.Record{}).Seq)
	}
	for _, o := range append(slices.Clip(a.seen.open), a.seen.keyed) {
		if o == nil || a.match(o) == unrelated {
			continue
		}
		if standing, err := a.journal.checkOwner(ctx, o); err != nil {
			return err
		} else if standing != o {
			return a.look(ctx)
		}
	}
	a.view = view
	return nil
}

// Replay answers the call with an earlier operation. A success binds the call's key to it.
func (a *Attempt) Replay(ctx context.Context, earlier *Operation) (tool.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if earlier.Status() != Succeeded {
		// A call that is only like it may be a colleague's, and is told no more than how it stands.
		if a.match(earlier) != same || (a.isSeparate(earlier) && a.seen.keyed == nil) {
			return tool.Result{}, likeATask(earlier)
		}
		return tool.Result{}, a.journal.stoppedTask(ctx, earlier, a.maySee(earlier))
	}
	j, record := a.journal, a.bareRecord(chain.Replayed, string(Succeeded))
	record.OperationID = earlier.ID()
	shown := a.maySee(earlier)
	bound := a.keys == nil || j.now().Sub(earlier.replayedAt) < j.unrecordedUse()
	if !j.loops.counts(record, bound, j.recordCountsLater) {
		_, err := j.chain.Append(ctx, chain.Entry{
			Record: record,
			Reads:  append(a.key().reads(keyMark), secretsMark, operationMark+earlier.ID()),
			Guard: func(ctx context.Context, view chain.View, replay *chain.Record) error {
				return a.bindKey(ctx, view, replay, shown)
			},
		})
		if err != nil {
			return tool.Result{}, unlessWaiting(err)
		}
	}
	a.count(replayedStatus)
	return success(earlier.ID(), true, j.resultOf(ctx, earlier, shown)), nil
}

// unrecordedUse is how long after a replay its key may be used again without a record. The key is kept that much longer.
func (j *Journal) unrecordedUse() time.Duration { return min(countPeriod, j.keyTTL/10) }

func (a *Attempt) maySee(o *Operation) bool {
	return a.journal.maySee(Viewer{Caller: a.Command.Caller, Proof: func(string) value.Object { return a.Command.Proof }}, o)
}

func (a *Attempt) bindKey(ctx context.Context, view chain.View, replay *chain.Record, shown bool) error {
	o, err := load(ctx, view, replay.OperationID)
	if o == nil {
		// It was pruned since the look-up, so the key would point at nothing.
		return cmp.Or(err, error(notYet{a.twinUnderWay()}))
	}
	// An operation of format 1 has no part to share, and its arguments are not copied.
	if arguments, shared := o.record.Parts[chain.ArgumentsPart]; shared {
		replay.Parts = map[chain.Part]chain.Ref{chain.ArgumentsPart: arguments}
	}
	if a.keys == nil {
		return nil
	}
	j := a.journal
	holder, err := a.keyHolder(ctx, view, replay.Time)
	if err != nil {
		return err
	}
	if holder != nil && holder.ID() != replay.OperationID {
		// It took the key since the look-up, and only another look-up can say whether it is the same call.
		return notYet{busy()}
	}
	s := state{Version: stateVersion, identity: a.ids[0].replaying(o.state.identity, shown)}
	replay.KeepSeconds = chain.Seconds(j.keyTTL + j.unrecordedUse())
	s.secrets, err = j.liveSecrets(ctx, view, replay.Time, s, j.keyTTL+j.unrecordedUse())
	replay.State, replay.Marks = s.encode(), append(a.key().marks(keyMark), secretsMark)
	return err
}

// unlessWaiting words any error but a wait as a store's fault.
func unlessWaiting(err error) error {
	if _, waiting := errors.AsType[notYet](err); waiting {
		return err
	}
	return storeDown(err)
}
