package operation

import (
	"context"
	"errors"
	"slices"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
)

// Wait lets the call go on once the call that it names in `after` has
// succeeded, and the chain shows its locks as free.
func (a *Attempt) Wait(ctx context.Context) error {
	switch err := a.waitForAfter(ctx); {
	case err != nil:
		return err
	case a.seen.locked:
		return notYet{busy()}
	case a.overdue != nil:
		return a.overdue
	default:
		return nil
	}
}

func (a *Attempt) waitForAfter(ctx context.Context) error {
	call := a.Command
	switch call.After {
	case "":
		return nil
	case call.Key:
		return tool.Errorf(tool.InvalidArguments, "after names this call's own idempotency_key. Set it to the key of the call that must come first.")
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	first, setback, err := a.predecessor(ctx)
	switch {
	case errors.Is(err, errShared):
		return dependencyFailed(nil, "cannot be told from other customers' calls under that key")
	case err != nil:
		return storeDown(err)
	case first == nil && setback == nil:
		return notYet{dependencyFailed(nil, "has not arrived")}
	// The two calls may have been sent again together, and the first be just behind this one.
	case first == nil && setback.Time.Before(a.arrived) && a.age() < a.journal.wait/5:
		return notYet{dependencyFailed(nil, "did not succeed")}
	case first == nil:
		return dependencyFailed(nil, "did not succeed")
	case first.Status() == Running:
		return notYet{dependencyRunning(first)}
	case first.Status() == Unknown:
		return dependencyFailed(first, "has an unknown outcome")
	case first.Status() != Succeeded:
		return dependencyFailed(first, "is partly done, or was undone")
	default:
		return nil
	}
}

// predecessor returns the operation under the key in `after`, or else the
// record of that call's failure or refusal, if there is one.
func (a *Attempt) predecessor(ctx context.Context) (first *Operation, setback *chain.Record, err error) {
	j, after := a.journal, keyOf(a.after, a.ids)
	view, err := j.chain.View(ctx, slices.Concat(after.reads(keyMark), after.reads(refusedMark))...)
	if err != nil {
		return nil, nil, err
	}
	bindings, bindingsErr := after.find(ctx, view, keyMark)
	refusals, refusalsErr := after.find(ctx, view, refusedMark)
	binding, err := pinned(bindings, a.Now().Add(-j.keyTTL))
	if len(refusals) > 0 {
		setback = &refusals[0].Record
	}
	if err = errors.Join(err, bindingsErr, refusalsErr); binding == nil || err != nil {
		return nil, setback, err
	}
	bound, err := load(ctx, view, binding.OperationID)
	if err != nil {
		return nil, nil, err
	}
	if bound != nil && bound.Status().hadNoEffect() && (setback == nil || setback.Seq < bound.record.Seq) {
		return nil, &bound.record, nil
	}
	// A key that was reused still points at the success of some other call.
	if bound != nil && setback != nil && setback.Seq > binding.Seq && isAnotherCall(tool.Code(setback.Code)) {
		return nil, setback, nil
	}
	first, err = j.holderBy(ctx, view, binding, a.Now())
	if first != nil && a.isOtherTenants(first) {
		return nil, setback, nil
	}
	return first, setback, err
}

// isOtherTenants reports whether the operation recorded a claim for which this caller has another value.
func (a *Attempt) isOtherTenants(o *Operation) bool {
	return len(o.state.Claims) > 0 && slices.ContainsFunc(a.journal.everyFact(a.Command.Caller, nil), func(id identity) bool {
		differ, _ := id.Claims.compare(o.state.Claims)
		return differ && id.Secret == o.state.Secret
	})
}

func isAnotherCall(refusal tool.Code) bool {
	return refusal == tool.KeyConflict || refusal == tool.DuplicateSuspected || refusal == tool.InvalidArguments
}
