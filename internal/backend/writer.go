package backend

import (
	"context"
	"errors"

	"github.com/postern-mcp/postern/tool"
)

// Writer changes one backend under one credential. It never sends a change twice.
type Writer interface {
	// Begin starts an operation's effect. guarded says that a preview will run in it first.
	Begin(ctx context.Context, operationID string, guarded bool) (Effect, error)
	Check(ctx context.Context) error
	Close()
}

// Effect is one change under way. Close takes back what it can, unless End came first.
type Effect interface {
	Session
	// End finishes the change, given the error that stopped the tool's steps, if any did.
	End(ctx context.Context, stepsErr error) Outcome
}

// Settler is a Writer that keeps a receipt of each effect.
type Settler interface {
	// Settle learns whether the operation took effect. If it has not, it now never can.
	Settle(ctx context.Context, operationID string) (Status, error)
}

// Status is what is provably known of an effect.
type Status int

// An effect is Unknown unless the backend has shown otherwise.
const (
	Unknown Status = iota
	Failed
	Succeeded
)

// Outcome is how an effect ended.
type Outcome struct {
	Status Status
	// Err beside Succeeded is why the result cannot be shown.
	Err error
	// Refusal is set if the backend said no only at the end, as a deferred constraint does.
	Refusal *Refusal
	// ByHand is set if nothing but a person can settle an Unknown.
	ByHand bool
	// Incomplete, beside Succeeded, tells the model that the work is only accepted, or done in part.
	Incomplete string
}

// ErrSkipped is the cause of Skipped.
var ErrSkipped = errors.New("`when` skipped every change")

// Skipped is the answer to a write whose every change was skipped.
func Skipped() error {
	return tool.Errorf(tool.Rejected, "As things stand there is nothing for this call to do, so it changed nothing. Tell the user.").Because(ErrSkipped)
}

// Message is the start of an Effect that is one request, which cannot be taken back.
type Message struct {
	// Status is what the transport knows. It is Failed until the request can have left.
	Status Status
	// Incomplete is the Outcome's.
	Incomplete string
}

// End implements Effect.
func (m *Message) End(_ context.Context, stepsErr error) Outcome {
	return Outcome{Status: m.Status, Err: stepsErr, Incomplete: m.Incomplete}
}

// Close implements Session.
func (*Message) Close() {}
