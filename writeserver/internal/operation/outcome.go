package operation

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/testing/fault"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
)

// Outcome is how an effect ended.
type Outcome struct {
	Status Status
	// Result is the shaped result of a success.
	Result value.Object
	// Secrets are the parts of Result that the chain must not hold.
	Secrets []value.Value
	// Err says why it did not succeed. Beside a success, it is for the log.
	Err error
	// ByHand is set on an unknown outcome that no receipt can speak for.
	ByHand bool
}

// Effect changes a backend, at most once, and stops when ctx ends.
type Effect func(ctx context.Context, operationID string) Outcome

// Dispatch runs the effect. The caller's disconnect does not cancel it, and it
// never starts after the deadline in its intent.
func (a *Attempt) Dispatch(ctx context.Context, effect Effect) Outcome {
	fault.At("intent-recorded")
	defer fault.At("dispatched")
	return dispatch(context.WithoutCancel(ctx), a.operation.ID(), a.deadline, effect)
}

func dispatch(ctx context.Context, id string, deadline time.Time, effect Effect) (outcome Outcome) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// The wall clock also counts time that the machine spent suspended.
	if ctx.Err() != nil || time.Now().UTC().After(deadline.UTC()) {
		return Outcome{Status: NotExecuted, Err: tool.Errorf(tool.Timeout, "The write ran out of time before it started, so nothing was done. Send the same call again.")}
	}
	defer func() {
		if err := panicked(recover()); err != nil {
			outcome = Outcome{Status: Unknown, Err: err}
		}
	}()
	return effect(ctx, id)
}

func panicked(cause any) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
}

// RecordOutcome records how the effect ended, frees the claim, and words the
// answer. No store's failure changes that answer: what happened, happened.
func (a *Attempt) RecordOutcome(outcome Outcome) (tool.Result, error) {
	if fault.On(fault.EffectBeforeIntent) {
		_ = a.RecordIntent(a.life, Terms{})
	}
	a.count(outcome.Status)
	id, sensitive := a.operation.ID(), a.request.Sensitive
	c := change{to: outcome.Status, byOwner: true, byHand: outcome.ByHand}
	if outcome.Status == Succeeded {
		c.result = a.keepResult(a.request.Span, id, outcome.Result, slices.Concat(sensitive, outcome.Secrets))
	} else {
		failure := failureOf(a.operation, outcome)
		c.code, c.reason = failure.Code, a.maskText(reasonOf(outcome), sensitive)
	}
	standing, err := a.recordChange(c)
	if err != nil {
		a.log.Error("an outcome could not be recorded yet", "operation_id", id, "status", outcome.Status, "error", err)
		a.recordInBackground(c)
	} else {
		fault.At("outcome-recorded")
		a.release()
		fault.At("released")
	}
	return a.answer(outcome, standing)
}

// answer goes by what the owner saw, unless the chain knows more: recovery may
// have settled the operation, or sent it again, while its owner was paused.
func (a *Attempt) answer(outcome Outcome, standing *Operation) (tool.Result, error) {
	id := a.operation.ID()
	switch {
	case outcome.Status == Succeeded:
		if outcome.Err != nil {
			a.log.Error("a write succeeded, but its result could not be made", "operation_id", id, "error", a.maskText(outcome.Err.Error(), a.request.Sensitive))
		}
		return success(id, false, value.ForModel(outcome.Result)), nil
	case standing != nil && standing.Status() == Succeeded:
		ctx, cancel := a.storeContext(a.request.Span)
		defer cancel()
		return success(id, false, a.resultOf(ctx, standing, a.proofs)), nil
	case standing != nil && standing.Status() == Unknown:
		outcome.Status = Unknown
	case standing == nil && outcome.Status != Unknown && a.mayBeResent():
		return tool.Result{}, unconfirmed(id, outcome.Err)
	}
	return tool.Result{}, failureOf(a.operation, outcome)
}

// mayBeResent reports whether recovery could still bring the effect about. If so,
// the caller cannot be told "nothing was done" until the chain says it too.
func (a *Attempt) mayBeResent() bool { return a.request.Resumption != nil }

func (a *Attempt) recordChange(c change) (*Operation, error) {
	ctx, cancel := a.storeContext(a.request.Span)
	defer cancel()
	standing, _, err := a.move(ctx, a.operation, c)
	return standing, err
}

// recordInBackground keeps the lease and keeps trying, so that an outage of
// the chain turns no known outcome into an unknown one.
func (a *Attempt) recordInBackground(c change) {
	const longestRetry = time.Second
	release := a.handOver()
	a.pending.Go(func() {
		defer release()
		for delay := longestPause; wait.For(a.life, delay); delay = min(2*delay, longestRetry) {
			if _, err := a.recordChange(c); err == nil {
				return
			}
		}
		a.log.Error("stopping with an outcome that is not in the chain, where it will read as unknown",
			"operation_id", a.operation.ID(), "status", c.to)
	})
}
