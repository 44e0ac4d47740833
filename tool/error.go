package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Code names a kind of error. Programs may depend on these values.
type Code string

// The codes that a tool call can end with.
const (
	InvalidArguments     Code = "invalid_arguments"
	NotFound             Code = "not_found"
	Rejected             Code = "rejected"
	Forbidden            Code = "forbidden"
	RateLimited          Code = "rate_limited"
	Unavailable          Code = "unavailable"
	Timeout              Code = "timeout"
	TooLarge             Code = "too_large"
	Internal             Code = "internal"
	KeyConflict          Code = "key_conflict"
	DuplicateSuspected   Code = "duplicate_suspected"
	InProgress           Code = "in_progress"
	Busy                 Code = "busy"
	DependencyFailed     Code = "dependency_failed"
	OutcomeUnknown       Code = "outcome_unknown"
	PartlyDone           Code = "partly_done"
	Undone               Code = "undone"
	OverBudget           Code = "over_budget"
	PrerequisiteRequired Code = "prerequisite_required"
	ConfirmationRequired Code = "confirmation_required"
	Declined             Code = "declined"
	ApprovalRequired     Code = "approval_required"
	ApprovalDenied       Code = "approval_denied"
	Stale                Code = "stale"
	Paused               Code = "paused"
	ConnectionRequired   Code = "connection_required"
)

// Retry tells the model whether calling again can help.
type Retry string

// The three answers to "should I call again?".
const (
	SameCall Retry = "same_call"
	FixCall  Retry = "fix_call"
	NoRetry  Retry = "no"
)

// Retry is the advice that goes with the code.
func (c Code) Retry() Retry {
	switch c {
	case RateLimited, Unavailable, Timeout, InProgress, Busy, ApprovalRequired, Stale, ConnectionRequired:
		return SameCall
	case InvalidArguments, NotFound, TooLarge, KeyConflict, PrerequisiteRequired, ConfirmationRequired:
		return FixCall
	default:
		return NoRetry
	}
}

// Error is a refusal or a failure, worded for a model. All of it but Cause and
// ApprovalID is sent to the caller.
type Error struct {
	Code Code `json:"code"`
	// Message says what happened and what to do next.
	Message string `json:"message"`
	Retry   Retry  `json:"retry"`
	// Reference finds Cause in the server's log. The endpoint sets it.
	Reference   string `json:"reference,omitempty"`
	OperationID string `json:"operation_id,omitempty"`
	// ApprovalID names the request that the call waits on. The caller finds it in Details.
	ApprovalID string `json:"-"`
	// Details is a JSON object with facts that help with the next step.
	Details json.RawMessage `json:"details,omitempty"`
	// Cause goes to the log alone.
	Cause error `json:"-"`
}

// Errorf returns an error with the code's usual retry advice.
func Errorf(code Code, format string, a ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, a...), Retry: code.Retry()}
}

// Because returns a copy of e that carries cause for the log.
func (e *Error) Because(cause error) *Error {
	copied := *e
	copied.Cause = cause
	return &copied
}

// Error includes the cause, so it is for logs and never for a model.
func (e *Error) Error() string {
	if e.Cause == nil {
		return fmt.Sprintf("%s: %s", e.Code, e.Message)
	}
	return fmt.Sprintf("%s: %s: %v", e.Code, e.Message, e.Cause)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// AsError returns a copy of the *Error in err's chain. Any other error gets a
// general message, so that its text cannot reach a model.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Because(known.Cause)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return Errorf(Timeout, "The call ran out of time. Try it again, or ask for less.").Because(err)
	}
	return Errorf(Internal, "The tool failed on the server's side. Tell the user, and give them the reference.").Because(err)
}
