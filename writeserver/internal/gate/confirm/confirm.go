// Package confirm has the model, or the person at the client, look at a write's preview before the write runs.
package confirm

import (
	"context"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// spentMark is on the intent that spent a confirmation, or on the refusal of a user who did not give it.
const spentMark = "confirmed:"

// Gate is the gate of `confirm`. Answered must come before it.
type Gate struct{}

// Check implements gate.Gate.
func (Gate) Check(ctx context.Context, a *operation.Attempt) (none operation.Permit, _ error) {
	if !a.Tool.Confirm {
		return none, nil
	}
	sealed := a.Command.Confirmation
	if a.Tool.AskUser {
		sealed = acceptedState(a.Command.Dialog)
	}
	switch given, err := open(a, sealed); {
	case a.Command.Approval != "" && a.Tool.AskUser:
		// Answered has checked the state, and a no may still spend it first.
		return given.permit(), nil
	case a.Command.Approval != "":
		// It was good when the request was made, and the approval holds the preview to what it was then.
		return operation.Permit{Marks: []string{spentMark + given.ID}}, nil
	case sealed == "":
		return none, ask(a, tool.ConfirmationRequired, "Nothing is done yet.")
	case err != nil:
		return none, ask(a, tool.ConfirmationRequired, "That confirmation is not for this call, so nothing was done.")
	case a.Now().Unix() >= given.Expires:
		return none, ask(a, tool.ConfirmationRequired, "That confirmation has expired, so nothing was done.")
	case !slices.Contains(gate.PreviewDigests(a), given.Preview):
		return none, ask(a, tool.Stale, "Things have changed since that confirmation, so nothing was done.")
	default:
		return given.permit(), given.unspent(ctx, a)
	}
}

// permit is good until a record carries the confirmation's mark.
func (c confirmation) permit() operation.Permit {
	return operation.Permit{Marks: []string{spentMark + c.ID}, Recheck: func(ctx context.Context, view chain.View, _ time.Time) error {
		spent, err := chain.Newest(ctx, view, spentMark+c.ID)
		if spent != nil {
			return operation.Changed()
		}
		return err
	}}
}

// unspent refuses a confirmation that is spent.
func (c confirmation) unspent(ctx context.Context, a *operation.Attempt) error {
	return a.Ask(ctx, func(ctx context.Context, store operation.Chain) error {
		view, err := store.View(ctx, spentMark+c.ID)
		if err != nil {
			return err
		}
		switch spent, err := chain.Newest(ctx, view, spentMark+c.ID); {
		case spent == nil:
			return err
		case a.Tool.AskUser:
			return answeredBefore(a, spent)
		default:
			return ask(a, tool.ConfirmationRequired, "That confirmation is used up, so this call did nothing.")
		}
	})
}

func ask(a *operation.Attempt, code tool.Code, why string) *tool.Error {
	if a.Tool.AskUser {
		return askUser(a, code, why)
	}
	details := value.Object{{Name: "confirmation", Value: value.String(seal(a))}}
	if preview := a.Command.Preview; preview != nil {
		details = append(value.Object{{Name: "preview", Value: preview}}, details...)
	}
	e := tool.Errorf(code, "%s Check with the user that this is what they want, by the preview in details if there is one. "+
		"If it is, send the same call again with the confirmation from details.", why)
	e.Retry, e.Details = tool.FixCall, value.ForModel(details)
	return e
}
