package operation

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/wait"
)

const (
	heartbeatPeriod = time.Minute
	// lookUpsAtOnce is how many operations one query asks the chain about.
	lookUpsAtOnce = 200
)

// Recover starts this replica's share of the background work: closing what
// dead owners left, settling unknown outcomes, and the chain's heartbeat. Every
// replica does all of it, and the chain's lock keeps them from clashing.
func (k *Keeper) Recover(settle Settler) {
	r := &recovery{Keeper: k, settle: settle, settling: make(chan struct{}, settlesAtOnce)}
	k.pending.Go(func() {
		failing := false
		for ok := true; ok; ok = wait.For(k.serving, r.period()) {
			err := errors.Join(r.closeExpiredClaims(k.serving), r.sweep(k.serving))
			if err != nil && !failing && k.serving.Err() == nil {
				k.log.Warn("recovery cannot finish, and keeps trying", "error", err)
			}
			failing = err != nil
		}
	})
	k.pending.Go(func() {
		for wait.For(k.serving, heartbeatPeriod) {
			if _, err := k.chain.Append(k.serving, audit.Entry{Record: audit.Record{Event: audit.Heartbeat}}); err != nil {
				k.log.Warn("a heartbeat could not be recorded", "error", err)
			}
		}
	})
}

type recovery struct {
	*Keeper
	settle   Settler
	settling chan struct{}
}

func (r *recovery) period() time.Duration { return min(r.lease/2, 10*time.Second) }

var operationID = regexp.MustCompile(`^op_[a-z2-7]{26}$`)

// closeExpiredClaims corrects Redis from the chain. A claim with no intent is
// closed in the chain first, in case its owner is only paused.
func (r *recovery) closeExpiredClaims(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	claims, err := r.claims.Expired(ctx)
	for _, claim := range claims {
		if operationID.MatchString(claim.ID) {
			unrecorded := &Operation{
				record: audit.Record{OperationID: claim.ID, Tool: claim.Tool, Caller: claim.Caller, TraceID: claim.TraceID},
				state:  state{Version: stateVersion},
			}
			o, _, err := r.move(ctx, unrecorded, change{to: NotExecuted, reason: "its owner fell silent before the intent", ifUnrecorded: true})
			if errors.Is(err, errUnreadable) || (err == nil && o.Status() == Running) {
				continue // It is for the sweep, or for a newer replica.
			}
			if err != nil {
				return err
			}
		}
		if err := r.claims.Release(ctx, claim); err != nil {
			return err
		}
	}
	return err
}

// sweep goes over the chain's open intents, which it finds even if Redis has lost them.
func (r *recovery) sweep(ctx context.Context) error {
	began := time.Now()
	if err := r.watch.catchUp(ctx, r.chain); err != nil {
		return err
	}
	var unreadable, problem error
	for ids := range slices.Chunk(r.watch.ids(), lookUpsAtOnce) {
		view, err := r.chain.View(ctx, marked(operationMark, ids)...)
		if err != nil {
			return err
		}
		for _, id := range ids {
			o, err := load(ctx, view, id)
			if errors.Is(err, errUnreadable) {
				unreadable = err
				continue // One record must not stop the recovery of all others.
			}
			if err != nil {
				return err
			}
			r.watch.update(id, o)
			problem = cmp.Or(r.tend(ctx, o), problem)
		}
	}
	if unreadable == nil {
		r.watch.complete(began)
	}
	return errors.Join(unreadable, problem)
}

func (r *recovery) tend(ctx context.Context, o *Operation) error {
	checking, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	o, err := r.checkOwner(checking, o)
	if o != nil && o.Status() == Unknown {
		r.trySettling(ctx, o)
	}
	return err
}

// checkOwner records a running operation as unknown if its owner has been
// silent for a lease. The intent's age counts too, since Redis may have lost
// the lease of an owner that is well.
func (k *Keeper) checkOwner(ctx context.Context, o *Operation) (*Operation, error) {
	if o == nil || o.Status() != Running || time.Since(o.state.Began) < k.lease {
		return o, nil
	}
	if alive, err := k.claims.Alive(ctx, o.ID()); alive || err != nil {
		return o, err
	}
	standing, _, err := k.move(ctx, o, change{to: Unknown, reason: "its owner was silent for longer than the lease"})
	if err != nil {
		return o, err
	}
	return standing, nil
}
