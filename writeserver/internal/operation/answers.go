package operation

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// EnvelopeBytes is the most that a success adds around its result.
const EnvelopeBytes = 112

func success(id string, deduplicated bool, result []byte) tool.Result {
	return tool.Result{JSON: fmt.Appendf(nil, `{"status":"succeeded","operation_id":%q,"deduplicated":%t,"result":%s}`, id, deduplicated, result)}
}

// about points an error at an operation, with its result where there is one to show.
func about(o *Operation, result []byte, e *tool.Error) *tool.Error {
	e.OperationID = o.ID()
	e.Details = fmt.Appendf(nil, `{"status":%q,"at":%q`, o.Status(), o.record.Time.UTC().Format(time.RFC3339))
	if result != nil {
		e.Details = fmt.Appendf(e.Details, `,"result":%s`, result)
	}
	e.Details = append(e.Details, '}')
	return e
}

func keyConflict(holder *Operation) *tool.Error {
	return about(holder, nil, tool.Errorf(tool.KeyConflict,
		"This idempotency_key belongs to a different call of %s: operation %s, whose status is %s. Nothing was done. "+
			"To retry that call, send its arguments unchanged. For a new action, use a new key.",
		holder.record.Tool, holder.ID(), holder.Status()))
}

// inProgress is for a call whose twin is running. The twin is nil if it has not come as far as its intent.
func inProgress(twin *Operation, caughtAgain bool) *tool.Error {
	e := askLater("The same call is still running, so this one did nothing.", caughtAgain, twin != nil)
	if twin != nil {
		e.OperationID = twin.ID()
	}
	return e
}

func (a *Attempt) twinUnderWay() *tool.Error {
	return inProgress(nil, a.StandsAlone() || a.isCaughtAgain(0))
}

func (a *Attempt) unconfirmed(cause error) *tool.Error {
	e := askLater("How this write ended is not recorded yet.", a.keys != nil || a.isCaughtAgain(0), true).Because(cause)
	e.OperationID = a.operation.ID()
	return e
}

// askLater advises a retry only where one cannot become a second write.
func askLater(why string, caughtAgain, hasOperation bool) *tool.Error {
	if caughtAgain {
		return tool.Errorf(tool.InProgress, "%s Wait a few seconds, then send it again unchanged to get the result.", why)
	}
	how := "check with a read tool"
	if hasOperation {
		how = "ask postern_get_operation, with this operation_id"
	}
	e := tool.Errorf(tool.InProgress, "%s Do not send it again, which could do it a second time. Wait a few seconds, then %s.", why, how)
	e.Retry = tool.NoRetry
	return e
}

func outcomeUnknown(o *Operation) *tool.Error {
	e := tool.Errorf(tool.OutcomeUnknown,
		"It is not known whether this write took effect, and it will not be sent again. Do not retry it with other arguments. "+
			"Tell the user, and check with a read tool or later with postern_get_operation.")
	e.OperationID = o.ID()
	return e
}

// duplicateSuspected shows the earlier result only to the caller who made it, and only while it may still hold.
func (a *Attempt) duplicateSuspected(ctx context.Context, view chain.View, earlier *Operation) *tool.Error {
	superseded, err := a.laterHolder(ctx, view, earlier)
	if err == nil {
		err = a.journal.chain.Load(ctx, &earlier.record, chain.CallerPart)
	}
	if err != nil {
		return storeDown(err)
	}
	var result []byte
	what, again := "A call like this one already succeeded as operation %[1]s, so this one did nothing. ", "Only if the user wants it done a second time"
	switch {
	case superseded:
		what += "A later write held the same lock and may have changed that, so do not take this call as done. Check with a read tool. "
		again = "If it must be done again"
	case earlier.erased():
		what += "Its result has since been erased on request. Tell the user. "
	case !belongsTo(earlier.record, a.Command.Caller):
		what = "Someone else's call like this one already succeeded as operation %[1]s, so this one did nothing. Tell the user. "
	default:
		// Format 1 recorded no claims, so only its whole fingerprint shows that the tenant is the same.
		shown := a.maySee(earlier) && (earlier.state.Format1 == nil || len(a.ids[0].Claims) == 0 || a.match(earlier) == same)
		result = a.journal.resultOf(ctx, earlier, shown)
		what += "If it was a retry, use the result in details. "
	}
	e := about(earlier, result, tool.Errorf(tool.DuplicateSuspected, what+again+", send it again with repeat_of set to %[1]s and a new idempotency_key.", earlier.ID()))
	if superseded {
		e.Details = append(e.Details[:len(e.Details)-1], `,"superseded":true}`...)
	}
	return e
}

// noLongerValid answers a retry whose arguments the tool no longer takes.
func noLongerValid(o *Operation) *tool.Error {
	switch o.Status() {
	case Unknown:
		return outcomeUnknown(o)
	case Running:
		return inProgress(o, false)
	case PartlyDone:
		return partlyDone(o, nil, nil)
	case Undone:
		return nil
	default:
		return about(o, nil, tool.Errorf(tool.DuplicateSuspected,
			"This call already succeeded as operation %s, so this one did nothing. The tool has since changed: do not send it again with other arguments. postern_get_operation has the result.", o.ID()))
	}
}

// busy tells nothing of the operation that holds the lock, which may be another caller's.
func busy() *tool.Error {
	return tool.Errorf(tool.Busy, "Another write to the same thing has not finished, so this call did nothing. Wait a little, then send it again unchanged. If it stays busy, tell the user.")
}

func dependencyFailed(first *Operation, what string) *tool.Error {
	e := tool.Errorf(tool.DependencyFailed, "The call named in after %s, so this one did nothing. Deal with that call first, and send this one again only once it has succeeded.", what)
	if first != nil {
		return about(first, nil, e)
	}
	return e
}

func dependencyRunning(first *Operation) *tool.Error {
	return about(first, nil, tool.Errorf(tool.InProgress, "The call named in after is still running, so this one did nothing. Wait a few seconds, then send it again unchanged."))
}

func badRepeat(latest *Operation) *tool.Error {
	if latest == nil {
		return tool.Errorf(tool.InvalidArguments, "repeat_of must name an earlier success of this same call, and there is none. Leave repeat_of out.")
	}
	return tool.Errorf(tool.InvalidArguments, "repeat_of must name the latest success of this same call, which is %s.", latest.ID())
}

func storeDown(cause error) *tool.Error {
	return tool.Errorf(tool.Unavailable, "Writes cannot be recorded at the moment, so this call did nothing. Send it again unchanged in a little while.").Because(cause)
}

// leftUnknown hides the backend's own error, which would invite a retry. Only the words that the author asked for are shown.
func leftUnknown(o *Operation, outcome Outcome) *tool.Error {
	e := outcomeUnknown(o)
	if outcome.Err != nil {
		e.Cause = unadvised{outcome.Err}
	}
	if outcome.Said != "" {
		e.Message += " Whatever the service said, it may have made the change."
		e.Details = value.JSON(value.Object{{Name: "service_said", Value: value.String(outcome.Said)}})
	}
	return e
}

// unadvised is the cause of an unknown outcome, which must not tell the log's reader to try again either.
type unadvised struct{ cause error }

func (u unadvised) Unwrap() error { return u.cause }

func (u unadvised) Error() string {
	if e := tool.AsError(u.cause); e.Retry == tool.SameCall {
		return strings.Replace(u.cause.Error(), ": "+e.Message, "", 1)
	}
	return u.cause.Error()
}

// failureOf words an outcome that is not a success.
func failureOf(o *Operation, outcome Outcome) *tool.Error {
	if outcome.Status == Unknown {
		return leftUnknown(o, outcome)
	}
	failure := tool.AsError(outcome.Err)
	failure.OperationID = o.ID()
	return failure
}

// reasonOf is for the chain, so it holds no backend's own text.
func reasonOf(outcome Outcome) string {
	cause := tool.AsError(outcome.Err)
	if outcome.Status == Unknown {
		return "no sure answer came from the backend: " + string(cause.Code)
	}
	return cause.Message
}
