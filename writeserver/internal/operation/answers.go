package operation

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/postern-mcp/postern/tool"
)

// EnvelopeBytes is the most that a success adds around its result.
const EnvelopeBytes = 112

func success(id string, deduplicated bool, result json.RawMessage) tool.Result {
	return tool.Result{JSON: fmt.Appendf(nil, `{"status":"succeeded","operation_id":%q,"deduplicated":%t,"result":%s}`, id, deduplicated, result)}
}

// about points an error at an operation, with its result where there is one to show.
func about(o *Operation, result json.RawMessage, e *tool.Error) *tool.Error {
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

// inProgress names the twin if it has come as far as its intent.
func inProgress(twin *Operation) *tool.Error {
	e := tool.Errorf(tool.InProgress, "The same call is still running, so this one did nothing. Wait a few seconds, then send it again unchanged to get the result.")
	if twin != nil {
		e.OperationID = twin.ID()
	}
	return e
}

func outcomeUnknown(o *Operation) *tool.Error {
	e := tool.Errorf(tool.OutcomeUnknown,
		"It is not known whether this write took effect, and it will not be sent again. Do not retry it with other arguments. "+
			"Tell the user, and check with a read tool or later with postern_get_operation.")
	e.OperationID = o.ID()
	return e
}

func duplicateSuspected(earlier *Operation, result json.RawMessage) *tool.Error {
	return about(earlier, result, tool.Errorf(tool.DuplicateSuspected,
		"The same call already succeeded as operation %[1]s, so this one did nothing. If it was a retry, use the result in details. "+
			"Only if the user wants it done a second time, send it again with repeat_of set to %[1]s.", earlier.ID()))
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

// failureOf words an outcome that is not a success. An unknown one hides the
// backend's own error, which would invite a retry.
func failureOf(o *Operation, outcome Outcome) *tool.Error {
	if outcome.Status == Unknown {
		return outcomeUnknown(o).Because(outcome.Err)
	}
	failure := tool.AsError(outcome.Err)
	failure.OperationID = o.ID()
	return failure
}
