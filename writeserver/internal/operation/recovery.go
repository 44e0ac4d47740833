package operation

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

const (
	heartbeatPeriod = time.Minute
	// lookUpsAtOnce is how many operations one query asks the chain about. A record
	// of format 1 holds its arguments, and may take some megabytes.
	lookUpsAtOnce = 16
)

// Recover starts this replica's share of the background work: closing what
// dead owners left, settling unknown outcomes, going on with tasks, and the chain's heartbeat. Every
// replica does all of it, and the chain's lock keeps them from clashing.
func (j *Journal) Recover(settle Settler, lend Lender) {
	r := &recovery{journal: j, settle: settle, lend: lend}
	j.pending.Go(func() {
		failing := false
		for ok := true; ok; ok = r.rest() {
			err := errors.Join(r.closeExpiredClaims(j.serving), r.noticePauses(j.serving), r.sweep(j.serving))
			if err != nil && !failing && j.serving.Err() == nil {
				j.log.Warn("recovery cannot finish, and keeps trying", "error", err)
			}
			failing = err != nil
			j.watch.setProblem(err)
		}
	})
	j.pending.Go(func() {
		for wait.For(j.serving, heartbeatPeriod) {
			if _, err := j.chain.Append(j.serving, chain.Entry{Record: chain.Record{Event: chain.Heartbeat}}); err != nil {
				j.log.Warn("a heartbeat could not be recorded", "error", err)
			} else if err := pause.Carry(j.serving, j.chain, j.now()); err != nil {
				j.log.Warn("the pauses could not be repeated, and may hold up a prune", "error", err)
			}
		}
	})
}

// recovery is one replica's background work.
type recovery struct {
	journal *Journal
	settle  Settler
	lend    Lender
	due     settleQueue
	// pausesSeq numbers the pauses that the last sweep saw.
	pausesSeq int64
}

func (r *recovery) period() time.Duration { return min(r.journal.lease/2, 10*time.Second) }

// delay is short until the first sweep is over, since writes may be waiting for it.
func (r *recovery) delay() time.Duration {
	if r.journal.watch.hasSwept() {
		return r.period()
	}
	return min(r.period(), time.Second)
}

// rest reports whether to go on.
func (r *recovery) rest() bool {
	select {
	case <-time.After(r.delay()):
	case <-r.journal.woken:
	case <-r.journal.serving.Done():
	}
	return r.journal.serving.Err() == nil
}

// wake is for an operator's word, after which a task should not wait for the next sweep.
func (j *Journal) wake() {
	select {
	case j.woken <- struct{}{}:
	default:
	}
}

var operationID = regexp.MustCompile(`^op_[a-z2-7]{26}$`)

// closeExpiredClaims corrects Redis from the chain. A claim with no intent is
// closed in the chain first, in case its owner is only paused.
func (r *recovery) closeExpiredClaims(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	j := r.journal
	claims, err := j.claims.Expired(ctx)
	for _, claim := range claims {
		if operationID.MatchString(claim.ID) {
			claimed := &Operation{
				record: chain.Record{OperationID: claim.ID, Tool: claim.Tool, Caller: claim.Caller, TraceID: claim.TraceID},
				state:  state{Version: stateVersion},
			}
			o, _, err := j.apply(ctx, claimed, abandoned{ending{status: NotExecuted, reason: "its owner fell silent before the intent"}})
			if isUnreadable(err) || o.Status() == Running {
				continue // It is for the sweep, or for a newer replica.
			}
			if err != nil {
				return err
			}
		}
		if err := j.claims.Release(ctx, claim); err != nil {
			return err
		}
	}
	return err
}

func isUnreadable(err error) bool {
	_, is := errors.AsType[UnreadableError](err)
	return is
}

// sweep goes over the chain's open intents, which it finds even if Redis has lost them.
func (r *recovery) sweep(ctx context.Context) error {
	began, w := r.journal.now(), &r.journal.watch
	if err := w.catchUp(ctx, r.journal.chain); err != nil {
		return err
	}
	var unreadable, problem error
	for found, err := range loadEach(ctx, r.journal.chain, w.ids()) {
		switch {
		case isUnreadable(err):
			unreadable = err // One record must not stop the recovery of all others.
		case err != nil:
			return err
		default:
			w.update(found.id, found.operation)
			problem = cmp.Or(r.tend(ctx, found.operation), problem)
		}
	}
	if unreadable == nil {
		w.complete(began)
	}
	if problem == nil && !w.hasSwept() {
		close(w.swept)
	}
	return errors.Join(unreadable, problem)
}

// loaded is an operation that was asked for by its id. It is nil if it has been pruned.
type loaded struct {
	id        string
	operation *Operation
}

// loadEach holds only a few operations at a time.
func loadEach(ctx context.Context, store Chain, all []string) iter.Seq2[loaded, error] {
	return func(yield func(loaded, error) bool) {
		for ids := range slices.Chunk(all, lookUpsAtOnce) {
			view, err := store.View(ctx, Marked(operationMark, ids)...)
			if err != nil {
				yield(loaded{}, err)
				return
			}
			for _, id := range ids {
				if o, err := load(ctx, view, id); !yield(loaded{id, o}, err) {
					return
				}
			}
		}
	}
}

func (r *recovery) tend(ctx context.Context, o *Operation) error {
	checking, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	o, err := r.journal.checkOwner(checking, o)
	if err == nil {
		o, err = r.journal.adopt(checking, o)
	}
	// A replica that cannot record what it finds must not void a receipt.
	switch {
	case err != nil:
	case o.Status() == Unknown && (o.state.Receipt != "" || o.hasCommand()):
		r.soon(ctx, o.ID())
	case o.isBetween():
		var silent bool
		if silent, err = r.journal.isOwnerSilent(checking, o); silent {
			r.soon(ctx, o.ID())
		}
	}
	return err
}

// isOwnerSilent reports whether a running operation's owner has been silent for a lease, or has let it go.
// The intent's age counts too, since Redis may have lost the lease of an owner that is well.
func (j *Journal) isOwnerSilent(ctx context.Context, o *Operation) (bool, error) {
	_, sent, lease := o.attempt()
	if lease == "" || j.now().Sub(sent) < j.lease {
		return lease == "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	alive, err := j.claims.Alive(ctx, lease)
	return !alive && err == nil, err
}

// checkOwner records an operation as unknown if its owner has fallen silent with an effect under way.
func (j *Journal) checkOwner(ctx context.Context, o *Operation) (*Operation, error) {
	if o.Status() != Running || o.isBetween() {
		return o, nil
	}
	if silent, err := j.isOwnerSilent(ctx, o); !silent {
		return o, err
	}
	standing, _, err := j.apply(ctx, o, orphaned{ending{status: Unknown, reason: "its owner was silent for longer than the lease"}})
	if err != nil {
		return o, err
	}
	return standing, nil
}
