package operation

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/tool"
)

// Runner runs one stage of a task, or its undo, at most once. It stops when ctx ends.
type Runner func(ctx context.Context, stage *catalog.Tool, in engine.Input, attemptID string) Outcome

// Lender lends a tool of the current catalog, which is nil if it has been removed, and its
// backends. It lends nothing if the tool is for the servers of another service.
type Lender func(name string, use func(*catalog.Tool, Runner))

// RunTask takes a task from its first intent as far as it goes, and words the answer.
func (a *Attempt) RunTask(ctx context.Context, run Runner) (tool.Result, error) {
	defer a.release()
	ctx = context.WithoutCancel(ctx)
	var cause *tool.Error
	for {
		t := a.operation.state.Task
		stage := t.stageIn(a.Tool, t.At, t.Undoing)
		outcome := a.dispatch(ctx, t.current().ID, func(ctx context.Context, id string) Outcome {
			return run(ctx, stage, a.Command.Input, id)
		})
		if t.hasLost(stage.Stage.ResultReads) {
			outcome.Result = nil
		}
		if outcome.Kept != nil {
			a.Command.Kept = outcome.Kept
		}
		if !t.Undoing && (outcome.Status != Succeeded || outcome.Skipped) {
			cause = failureOf(a.operation, outcome)
		} else if outcome.Err != nil {
			a.journal.log.Error("a step of a task did not end well", "operation_id", a.operation.ID(), "step", t.stepName(),
				"status", outcome.Status, "error", a.journal.maskText(outcome.Err.Error(), a.sensitive()))
		}
		standing, changed := a.record(outcome)
		if outcome.Skipped && !changed {
			cause = nil // Another has settled the step, so the skip is not why the task ended.
		}
		if changed && standing.isBetween() {
			a.operation = standing
			var err error
			if standing, changed, err = a.begin(standing.state.Task); changed && standing.Status() == Running {
				continue
			} else if isPaused(err) {
				return tool.Result{}, a.operation.state.Task.detail(heldTask(a.operation, a.Tool), Running, cause)
			}
		}
		return a.answerTask(standing, stage, outcome, cause)
	}
}

// begin records the intent of the task's next attempt, or else that it cannot be made.
func (a *Attempt) begin(t *task) (standing *Operation, changed bool, err error) {
	j, seen := a.journal, a.operation.record.Seq
	stage, stop := t.nextIn(a.Tool, a.Command.Caller.Token.Reveal() != "")
	if stage == nil {
		return a.apply(stopped{move{ending{status: PartlyDone, reason: string(stop)}, seen}})
	}
	e := begun{move: move{ending{status: Running}, seen}, sending: a.sending(), stage: stage, id: newAttemptID(a.operation.ID()), owner: a.claim.ID}
	if a.operation.Status() == PartlyDone {
		e.by = a
	}
	standing, changed, err = a.apply(e)
	switch {
	case changed:
		a.operation, a.deadline = standing, standing.state.Deadline
	case errors.Is(err, chain.ErrUncertain):
		// Nothing is sent on a record that may not exist. If it does, this frees the step for whoever goes on.
		a.operation = &Operation{record: chain.Record{OperationID: a.operation.ID()}, state: a.operation.state}
		e.amend(a.operation)
		a.recordInBackground(reported{ending: ending{status: NotExecuted, reason: "the intent's commit was not confirmed"}, unsent: true})
	case err != nil && !isPaused(err):
		j.log.Warn("a task waits for the chain", "operation_id", a.operation.ID(), "error", err)
	}
	return standing, changed, err
}

// takeUp makes the attempt the owner of a task that has none, and records its next intent.
// It reports whether there is then an attempt to run.
func (a *Attempt) takeUp(ctx context.Context, o *Operation, next *task) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	claim := Claim{ID: "task_" + rand.Text()}
	if err := a.journal.claims.Renew(ctx, claim.ID, a.journal.lease); err != nil {
		return false, err
	}
	a.own(claim)
	a.operation = o
	standing, changed, err := a.begin(next)
	return changed && standing.Status() == Running, err
}

// MayGoOn reports whether the call is the one that a task stopped in, and may take it up again.
func (a *Attempt) MayGoOn(o *Operation) bool {
	if o.Status() != PartlyDone || a.match(o) != same || a.Command.Approval != "" || !o.state.Task.callMayGoOn(a.Tool) {
		return false
	}
	// Under `duplicates: false`, another key is another call.
	return !a.isSeparate(o) || (a.seen.keyed != nil && a.seen.keyed.ID() == o.ID())
}

// callMayGoOn is false once an undo has failed, since that is for an operator.
func (t *task) callMayGoOn(of *catalog.Tool) bool {
	_, mayUndo := t.next()
	stage, _ := t.retried().nextIn(of, true)
	return t.Stopped != Overturned && (mayUndo || !t.Back) && stage != nil
}

// GoOn takes up a task that is partly done, at the effect that failed. The gates were passed for
// the whole, so it asks only allow, which gets this call's caller and the preview as it was.
func (a *Attempt) GoOn(ctx context.Context, o *Operation, allow func(engine.Input) error, run Runner) (none tool.Result, _ error) {
	if a.overdue != nil {
		return none, a.overdue
	}
	recorded, err := a.journal.openCommand(ctx, o)
	if recorded == nil || err != nil {
		return none, storeDown(err)
	}
	asked := a.Command
	in := asked.Input
	if in.Preview = recorded.Preview; !a.maySee(o) {
		return a.Replay(ctx, o)
	} else if err := allow(in); err != nil {
		return none, err
	}
	a.Command.Input = recorded.Input
	a.Command.Caller.Token = asked.Caller.Token
	switch began, err := a.takeUp(ctx, o, o.state.Task.retried()); {
	case began:
		return a.RunTask(ctx, run)
	case errors.Is(err, chain.ErrUncertain):
		return none, a.unconfirmed(err)
	case isPaused(err):
		a.Command, a.operation = asked, nil
		return none, o.state.Task.detail(heldTask(o, a.Tool), PartlyDone, nil)
	case err != nil:
		a.Command, a.operation = asked, nil
		return none, storeDown(err)
	default:
		a.Command, a.operation = asked, nil
		return none, notYet{inProgress(o, true)}
	}
}

// goOn takes up a task that its owner has left between two attempts.
func (r *recovery) goOn(ctx context.Context, o *Operation) (err error) {
	j := r.journal
	r.lend(o.record.Tool, func(t *catalog.Tool, run Runner) {
		var cmd *Command
		if cmd, err = j.openCommand(ctx, o); cmd == nil || err != nil {
			return
		}
		a := j.Begin(ctx, t, *cmd)
		defer a.release()
		var began bool
		if began, err = a.takeUp(ctx, o, o.state.Task); began {
			_, _ = a.RunTask(ctx, run) // The chain has the answer, and nobody waits for it.
		} else if isPaused(err) {
			err = nil
		}
	})
	return err
}
