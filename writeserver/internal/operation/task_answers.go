package operation

import (
	"cmp"
	"context"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// answerTask words how a task stands once its owner has stopped. last is how its last attempt ended, in the given stage.
func (a *Attempt) answerTask(standing *Operation, stage *catalog.Tool, last Outcome, cause *tool.Error) (none tool.Result, _ error) {
	j, id := a.journal, a.operation.ID()
	ctx, cancel := j.storeContext(a.span)
	defer cancel()
	status := standing.Status()
	if standing == nil && stage.Stage.Last && last.Status == Succeeded && !last.Skipped {
		status = Succeeded // No store's failure changes what happened.
	}
	if status != Running && status != unrecorded {
		a.count(status)
	}
	switch status {
	case Succeeded:
		if last.Result == nil {
			return success(id, false, j.resultOf(ctx, cmp.Or(standing, a.operation), true)), nil
		}
		return shape.WithMedia(success(id, false, value.ForModel(last.Result)), last.Media), nil
	case Unknown:
		return none, standing.state.Task.detail(leftUnknown(standing, last), Unknown, nil)
	case Failed, NotExecuted:
		if cause == nil || cause.Code == tool.OutcomeUnknown {
			return none, j.causeOf(ctx, standing, true)
		}
		return none, cause
	case PartlyDone, Undone:
		if cause == nil || cause.Code == tool.OutcomeUnknown || last.Skipped {
			cause = j.causeOf(ctx, standing, true)
		}
		if status == PartlyDone {
			return none, partlyDone(standing, a.Tool, cause)
		}
		return none, undone(standing, cause, a.keys != nil)
	default:
		return none, a.unconfirmed(last.Err)
	}
}

// causeOf returns the error of the effect at which a task failed, or nil.
func (j *Journal) causeOf(ctx context.Context, o *Operation, shown bool) *tool.Error {
	if !slices.ContainsFunc(o.state.Task.Steps, func(s step) bool { return s.Do.Status.hadNoEffect() }) && !o.Status().hadNoEffect() {
		return nil
	}
	cause := tool.Errorf(tool.Unavailable, "A step of this write did not take effect.")
	cause.OperationID = o.ID()
	view, err := j.chain.View(ctx, failureMark+o.ID())
	if err != nil || !shown {
		return cause
	}
	if record, _ := chain.Newest(ctx, view, failureMark+o.ID()); record != nil && record.Code != "" && j.chain.Load(ctx, record, chain.ReasonPart) == nil && record.Reason != "" {
		cause.Code, cause.Message, cause.Retry = tool.Code(record.Code), record.Reason, tool.Code(record.Code).Retry()
	}
	return cause
}

// stoppedTask answers a call with an earlier task that is partly done or undone.
func (j *Journal) stoppedTask(ctx context.Context, o *Operation, shown bool) *tool.Error {
	cause := j.causeOf(ctx, o, shown)
	if o.Status() == PartlyDone && !shown {
		return partlyDone(o, nil, cause) // A call that may not see it cannot take it up.
	} else if o.Status() == PartlyDone {
		return partlyDone(o, j.tool(o.record.Tool), cause)
	}
	e := tool.Errorf(tool.Undone, "This write was undone, and is not run again under its idempotency_key. Tell the user. If they still want it, send it with a new key.")
	e.OperationID = o.ID()
	return o.state.Task.detail(e, Undone, cause)
}

// undone is the failed effect's own error. The call's key is used up, so no retry under it can work.
func undone(o *Operation, cause *tool.Error, keyed bool) *tool.Error {
	e := *tool.Errorf(tool.Undone, "An operator had this write undone.")
	if cause != nil {
		e = *cause
		e.Message += " The steps before it were undone."
	}
	e.OperationID = o.ID()
	if keyed {
		if e.Message += " To try again, use a new idempotency_key."; e.Retry == tool.SameCall {
			e.Retry = tool.FixCall
		}
	}
	return o.state.Task.detail(&e, Undone, nil)
}

func partlyDone(o *Operation, of *catalog.Tool, cause *tool.Error) *tool.Error {
	t := o.state.Task
	e := tool.Errorf(tool.PartlyDone, "This write is partly done: details list the steps that took effect. Do not do the rest in another way. ")
	switch e.OperationID = o.ID(); {
	case !t.callMayGoOn(of):
		e.Message += "An operator must finish or undo it. Tell the user."
	case cause == nil || cause.Retry == tool.SameCall:
		e.Retry, e.Message = tool.SameCall, e.Message+"Send the same call again, which goes on from where it stopped and repeats nothing."
	default:
		e.Message += "Tell the user. If the cause can be mended, the same call then goes on from where it stopped, and repeats nothing. Otherwise an operator must deal with it."
	}
	if cause != nil {
		e.Cause = cause
	}
	return t.detail(e, PartlyDone, cause)
}

// detail adds to an error's details how each step stands.
func (t *task) detail(e *tool.Error, status Status, cause *tool.Error) *tool.Error {
	details, _ := parseStored(e.Details) // Most errors have none.
	details = details.With("status", value.String(status))
	list := func(name string, belongs func(step) bool, always bool) {
		names := value.List{}
		for _, s := range t.Steps {
			if belongs(s) {
				names = append(names, value.String(s.Name))
			}
		}
		if len(names) > 0 || always {
			details = details.With(name, names)
		}
	}
	if status != Undone {
		list("done", step.stands, true)
	}
	// An operator who closes a task as undone has undone the rest by hand.
	list("undone", func(s step) bool { return s.happened() && (!s.stands() || status == Undone) }, false)
	for _, s := range t.Steps {
		switch {
		case s.Do.Status.hadNoEffect():
			details = details.With("failed", value.String(s.Name))
		case s.Undo.Status.hadNoEffect() && status != Undone:
			details = details.With("undo_failed", value.String(s.Name))
		}
	}
	if status == Unknown {
		details = details.With("unknown", value.String(t.stepName()))
	}
	if cause != nil {
		why := value.Texts("code", string(cause.Code), "message", cause.Message)
		more, _ := parseStored(cause.Details)
		details = details.With("cause", append(why, more.Without("code", "message")...))
	}
	e.Details = value.ForModel(details)
	return e
}

// Step is one effect of a task, as people and callers see it.
type Step struct {
	Name string `json:"step"`
	// Status is pending, skipped, or that of an operation. During and after an undo it is undoing, undo_unknown, undo_failed or undone.
	Status   string `json:"status"`
	Undoable bool   `json:"-"`
}

// Stands reports whether the step took effect, and is not known to have been undone.
func (s Step) Stands() bool {
	return slices.Contains([]string{string(Succeeded), "undoing", "undo_unknown", "undo_failed"}, s.Status)
}

func (o *Operation) steps() (steps []Step) {
	if o.state.Task == nil {
		return nil
	}
	undoWords := map[Status]Status{Running: "undoing", Unknown: "undo_unknown", Failed: "undo_failed", NotExecuted: "undo_failed", Succeeded: Undone}
	for _, s := range o.state.Task.Steps {
		steps = append(steps, Step{Name: s.Name, Status: string(cmp.Or(undoWords[s.Undo.Status], s.Do.Status, "pending")), Undoable: s.Undoable})
	}
	return steps
}

// likeATask answers a call that may not go on with a task, and must not run beside it or after it.
func likeATask(o *Operation) *tool.Error {
	if o.Status() == Undone {
		return keyConflict(o)
	}
	return about(o, nil, tool.Errorf(tool.PartlyDone,
		"A call like this one is partly done, as operation %s, so this one did nothing. That call must be sent again unchanged, or an operator must deal with it. Tell the user.", o.ID()))
}
