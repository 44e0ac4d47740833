package operation

import (
	"context"
	"errors"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

// Permit is what a gate lets a call through on. The intent uses up all of a
// call's permits, or is not recorded. The zero Permit asks for nothing.
type Permit struct {
	// Recheck runs under the chain's lock, just before the intent. It refuses with NotYet.
	Recheck func(ctx context.Context, view chain.View, now time.Time) error
	// Reads lists the marks that Recheck asks for, beside Marks.
	Reads []string
	// Marks go on the intent, which is how the permit is seen to be spent.
	Marks []string
	// Charges is what the intent takes from each budget's account.
	Charges map[string]Charge
	// Keep is how long the gate must find the intent again by a digest under its secret.
	Keep time.Duration
	// ApprovalID names the approval that the intent spends.
	ApprovalID string
	// ApprovedUntil is when that approval expires, if it is what runs the call.
	ApprovedUntil time.Time
}

// Changed is what Recheck returns if its permit no longer holds. The gates then find out why.
func Changed() error {
	return notYet{tool.Errorf(tool.Stale, "What let this call through its checks changed just now, so it did nothing. Send it again.")}
}

// Ask runs a gate's own requests to the chain, within the time that a store
// has. Any error but a refusal or a wait is worded as that store's fault.
func (a *Attempt) Ask(ctx context.Context, ask func(ctx context.Context, store Chain) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := ask(ctx, a.journal.chain)
	if _, refusal := err.(*tool.Error); err == nil || refusal { //nolint:errorlint // A refusal comes bare.
		return err
	}
	return unlessWaiting(err)
}

// Unanswered sends the call back to the look-up if a twin has come since.
func (a *Attempt) Unanswered(ctx context.Context, view chain.View, now time.Time) error {
	_, err := a.unanswered(ctx, view, now)
	return err
}

func (a *Attempt) unanswered(ctx context.Context, view chain.View, now time.Time) (history, error) {
	h, err := a.history(ctx, view, now)
	if err != nil {
		return h, err
	}
	replay, refusal := a.decide(h, now)
	if _, waiting := errors.AsType[notYet](refusal); waiting {
		return h, refusal
	}
	if replay != nil || refusal != nil {
		return h, notYet{a.twinUnderWay()}
	}
	return h, nil
}

// UnlessAnswered returns a gate's refusal, unless a twin has come since the
// look-up. The twin may be what spent the budget or changed the preview, and
// the call is then owed its result.
func (a *Attempt) UnlessAnswered(ctx context.Context, refusal error) error {
	if _, waiting := errors.AsType[notYet](refusal); waiting {
		return refusal
	}
	err := a.Ask(ctx, func(ctx context.Context, store Chain) error {
		view, err := store.View(ctx, append(a.reads(), pause.Mark)...)
		if err != nil {
			return err
		}
		// With Redis down, a paused call is still told that it is paused.
		if paused := a.journal.unpaused(ctx, view, a.sending()); isPaused(paused) && tool.AsError(refusal).Retry == tool.SameCall && tool.AsError(refusal).ApprovalID == "" {
			refusal = paused
		}
		return a.Unanswered(ctx, view, a.Now())
	})
	if _, answered := errors.AsType[notYet](err); answered {
		return err
	}
	return refusal
}
