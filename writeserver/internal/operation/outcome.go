package operation

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Outcome is how an effect ended.
type Outcome struct {
	Status Status
	// Result is the shaped result of a success.
	Result value.Object
	// Err says why it did not succeed. Beside a success, it is for the log.
	Err error
}

// Effect changes a backend, at most once, and stops when ctx ends.
type Effect func(ctx context.Context, operationID string) Outcome

// Dispatch runs the effect. The caller's disconnect does not cancel it, and it
// never starts after the deadline in its intent.
func (a *Attempt) Dispatch(ctx context.Context, effect Effect) (outcome Outcome) {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), a.deadline)
	defer cancel()
	// The wall clock also counts time that the machine spent suspended.
	if ctx.Err() != nil || time.Now().UTC().After(a.operation.state.Deadline) {
		return Outcome{Status: NotExecuted, Err: tool.Errorf(tool.Timeout, "The write ran out of time before it started, so nothing was done. Send the same call again.")}
	}
	defer func() {
		if cause := recover(); cause != nil {
			outcome = Outcome{Status: Unknown, Err: fmt.Errorf("the effect panicked: %v\n%s", cause, debug.Stack())}
		}
	}()
	return effect(ctx, a.operation.ID())
}

// RecordOutcome records how the effect ended, frees the claim, and words the
// answer. No store's failure changes that answer: what happened, happened.
func (a *Attempt) RecordOutcome(outcome Outcome) (tool.Result, error) {
	id := a.operation.ID()
	c := change{to: outcome.Status}
	var failure *tool.Error
	if outcome.Status == Succeeded {
		c.result = a.keepResult(outcome.Result)
	} else {
		failure = failureOf(a.operation, outcome)
		c.code, c.reason = failure.Code, a.maskText(failure.Message)
	}
	if err := a.recordChange(c); err != nil {
		a.log.Error("an outcome could not be recorded yet", "operation_id", id, "status", outcome.Status, "error", err)
		a.recordInBackground(c)
	} else {
		a.release()
	}
	if failure != nil {
		return tool.Result{}, failure
	}
	if outcome.Err != nil {
		a.log.Error("a write succeeded, but its result could not be made", "operation_id", id, "error", a.maskText(outcome.Err.Error()))
	}
	return success(id, false, value.ForModel(outcome.Result)), nil
}

func (a *Attempt) recordChange(c change) error {
	ctx, cancel := a.storeContext()
	defer cancel()
	_, err := a.move(ctx, a.operation, c)
	return err
}

// recordInBackground keeps the lease and keeps trying, so that an outage of
// the chain turns no known outcome into an unknown one.
func (a *Attempt) recordInBackground(c change) {
	const longestRetry = time.Second
	a.pending.Go(func() {
		defer a.release()
		for delay := longestPause; pause(a.life, delay); delay = min(2*delay, longestRetry) {
			if a.recordChange(c) == nil {
				return
			}
		}
		a.log.Error("stopping with an outcome that is not in the chain, where it will read as unknown",
			"operation_id", a.operation.ID(), "status", c.to)
	})
}
