package operation

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
)

// Outcome is how an effect ended.
type Outcome struct {
	Status Status
	// Said is the service's own words, as the tool's `errors` quote them.
	Said string
	// Result is the shaped result of a success.
	Result value.Object
	// Media is the images and the like that go beside Result. No store keeps them.
	Media value.List
	// Fields and Secrets are the parts of Result that the chain must not hold, by name and by value.
	Fields  catalog.Sensitive
	Secrets []value.Value
	// Err says why it did not succeed. Beside a success, it is for the log.
	Err error
	// ByHand is set on an unknown outcome that no receipt can speak for.
	ByHand bool
	// Kept is what a task's stage leaves of its replies for the rest. Nil beside a success means that they are lost.
	Kept value.Object
	// Skipped is set beside the success of a stage that had nothing to do.
	Skipped bool
}

// Effect changes a backend, at most once, and stops when ctx ends.
type Effect func(ctx context.Context, id string) Outcome

// Dispatch runs the effect. The caller's disconnect does not cancel it, and it
// never starts after the deadline in its intent.
func (a *Attempt) Dispatch(ctx context.Context, effect Effect) Outcome {
	return a.dispatch(context.WithoutCancel(ctx), a.operation.ID(), effect)
}

func (a *Attempt) dispatch(ctx context.Context, id string, effect Effect) Outcome {
	outcome := a.journal.dispatch(ctx, id, a.deadline, effect)
	a.quoted = append(a.quoted, secret.Quoted(outcome.Err)...)
	return outcome
}

func (j *Journal) dispatch(ctx context.Context, id string, deadline time.Time, effect Effect) (outcome Outcome) {
	ctx, cancel := context.WithTimeout(ctx, deadline.Sub(j.now()))
	defer cancel()
	// The wall clock also counts time that the machine spent suspended.
	if ctx.Err() != nil || j.now().UTC().After(deadline.UTC()) {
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
	a.count(outcome.Status)
	standing, _ := a.record(outcome)
	// A success answers its retries from the chain, and a call that meets its locks waits. So its caller need not.
	if release := a.handOver(); outcome.Status == Succeeded && a.journal.wait > 0 {
		a.journal.pending.Go(release)
	} else {
		release()
	}
	if a.Tool.Proves != nil && outcome.Result.Get("proof") != nil {
		a.refundToken()
	}
	return a.answer(outcome, standing)
}

// record returns the operation as it then stands, and whether this changed it. That is nil if it is left to the background.
func (a *Attempt) record(outcome Outcome) (standing *Operation, changed bool) {
	j, id, sensitive := a.journal, a.operation.ID(), a.sensitive()
	report := reported{ending: ending{status: outcome.Status}, noReceipt: outcome.ByHand, skipped: outcome.Skipped}
	if outcome.Status == Succeeded {
		j.keep(a.span, &report.ending, a.operation, outcome, sensitive)
	}
	if outcome.Status != Succeeded || outcome.Skipped {
		report.code, report.reason = failureOf(a.operation, outcome).Code, j.maskText(reasonOf(outcome), sensitive)
	}
	standing, changed, err := a.apply(report)
	if err != nil {
		j.log.Error("an outcome could not be recorded yet", "operation_id", id, "status", outcome.Status, "error", err)
		a.recordInBackground(report)
	}
	return standing, changed
}

// keep puts in a success what it leaves behind: its result, and for a task its replies.
func (j *Journal) keep(within trace.Span, end *ending, o *Operation, success Outcome, sensitive []value.Value) {
	if success.Result != nil {
		end.result = j.keepResult(within, o.ID(), success, sensitive)
	}
	if success.Kept != nil {
		end.kept = j.secrets.Seal(keptLabel+o.ID(), value.JSON(value.Pack(success.Kept)))
	}
}

// answer goes by what the owner saw, unless the chain knows more: recovery may
// have settled the operation, or sent it again, while its owner was paused.
func (a *Attempt) answer(outcome Outcome, standing *Operation) (tool.Result, error) {
	j, id := a.journal, a.operation.ID()
	switch {
	case outcome.Status == Succeeded:
		if outcome.Err != nil {
			j.log.Error("a write succeeded, but its result could not be made", "operation_id", id, "error", j.maskText(outcome.Err.Error(), a.sensitive()))
		}
		return shape.WithMedia(success(id, false, value.ForModel(outcome.Result)), outcome.Media), nil
	case standing.Status() == Succeeded:
		ctx, cancel := j.storeContext(a.span)
		defer cancel()
		return success(id, false, j.resultOf(ctx, standing, true)), nil
	case standing.Status() == Unknown:
		outcome.Status = Unknown
	case standing == nil && outcome.Status != Unknown && a.mayBeResent():
		return tool.Result{}, a.unconfirmed(outcome.Err)
	}
	return tool.Result{}, failureOf(a.operation, outcome)
}

// mayBeResent reports whether recovery could still make a success of the write. If
// so, the caller cannot be told "nothing was done" until the chain says it too.
func (a *Attempt) mayBeResent() bool { return a.operation.hasCommand() }

func (a *Attempt) apply(e event) (_ *Operation, changed bool, _ error) {
	ctx, cancel := a.journal.storeContext(a.span)
	defer cancel()
	return a.journal.apply(ctx, a.operation, e)
}

// recordInBackground keeps the lease and keeps trying, so that an outage of
// the chain turns no known outcome into an unknown one.
func (a *Attempt) recordInBackground(e reported) {
	const longestRetry = time.Second
	j, release := a.journal, a.handOver()
	j.pending.Go(func() {
		defer release()
		for delay := longestDelay; wait.For(j.life, delay); delay = min(2*delay, longestRetry) {
			if _, _, err := a.apply(e); err == nil {
				return
			}
		}
		j.log.Error("stopping with an outcome that is not in the chain, where it will read as unknown",
			"operation_id", a.operation.ID(), "status", e.status)
	})
}
