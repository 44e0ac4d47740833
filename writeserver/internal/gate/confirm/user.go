package confirm

import (
	"context"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Answered refuses a call whose user said no, or whose state is forged or spent. It is the first
// gate, so that no other's refusal hides a no. It checks every tool, since a reload may have
// removed `confirm` while the question was open.
type Answered struct{}

// Check implements gate.Gate.
func (Answered) Check(ctx context.Context, a *operation.Attempt) (none operation.Permit, _ error) {
	dialog := a.Command.Dialog
	if dialog.State == "" {
		return none, nil
	}
	given, err := open(a, dialog.State)
	if err != nil || !a.Tool.AskUser {
		return none, tool.Errorf(tool.Rejected, "The requestState is not for this call, or the tool has changed since the user was asked, so nothing was done. "+
			"The client must call again without it.").Because(mcp.ErrBadState)
	}
	if err := given.unspent(ctx, a); err != nil {
		return none, err
	}
	switch dialog.Answer {
	case tool.Decline:
		return none, a.RefuseSpending(ctx, declined(a, "The user declined this call"), given.permit())
	case tool.Cancel:
		return none, a.RefuseSpending(ctx, declined(a, "The user closed the question without agreeing to this call"), given.permit())
	default:
		return none, nil
	}
}

// UsersMark returns the mark that spends the call's yes, or nothing if no user was asked.
func UsersMark(a *operation.Attempt) string {
	given, err := open(a, acceptedState(a.Command.Dialog))
	if err != nil || !a.Tool.AskUser {
		return ""
	}
	return spentMark + given.ID
}

// acceptedState is empty unless the user said yes.
func acceptedState(dialog tool.Dialog) string {
	if dialog.Answer != tool.Accept {
		return ""
	}
	return dialog.State
}

func askUser(a *operation.Attempt, code tool.Code, why string) *tool.Error {
	if !a.Command.Dialog.CanAsk {
		return tool.Errorf(tool.Forbidden, "The user must confirm this call, and this client cannot ask them, so nothing was done. "+
			"Tell the user that it needs a client with form elicitation, under MCP 2026-07-28. Do not look for a way around it.").Because(mcp.ErrCannotAsk)
	}
	message, fits := question(a.Tool, a.Command, why)
	if !fits {
		return tool.Errorf(tool.TooLarge, "The user must read this call's arguments and its preview, which come to more than %d bytes, so nothing was done. "+
			"Make a call that says less, or that acts on less.", longestQuestion)
	}
	return tool.Errorf(code, "%s The user is asked.", why).Because(mcp.Question{Message: message, State: seal(a)})
}

func declined(a *operation.Attempt, what string) *tool.Error {
	e := tool.Errorf(tool.Declined, "%s, so it did nothing. Do not send it again unless they ask you to, and do not look for a way around it.", what)
	if a.Tool.Approval != nil {
		e.Message += " If an earlier call like it is waiting for approval, that one still stands until it is withdrawn."
	}
	return e
}

// answeredBefore is the refusal of a state that the given record spent.
func answeredBefore(a *operation.Attempt, spent *chain.Record) *tool.Error {
	if spent.Event == chain.Refused {
		return declined(a, "The user has already been asked, and did not agree to this call")
	}
	if spent.Event == chain.Approval {
		return tool.Errorf(tool.Rejected, "The user's answer is used up: the request for approval that it made is %s, and this call did nothing.", spent.Status)
	}
	e := tool.Errorf(tool.Rejected, "The user's answer is used up: it started the write in operation_id, and this call did nothing more. "+
		"See how that write ended with postern_get_operation.")
	e.OperationID = spent.OperationID
	return e
}
