package writeserver

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// write makes a Command of a request, once the endpoint has checked the origin,
// the size, the token, the scope, the rate and the arguments.
func (g *generation) write(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) (_ tool.Result, err error) {
	cmd := commandOf(call, arguments)
	if call.Sent != nil {
		cmd.Sent = t.Args.AsSent(call.Sent)
	}
	switch cmd.Proof, err = g.policy.Proved(t, call); {
	case err != nil && g.catalog.DryRun:
		return tool.Result{}, err
	case err != nil:
		cmd.Proof = g.policy.Concerned(t, call)
		return tool.Result{}, g.executor.journal.Begin(ctx, t, cmd).Refuse(ctx, err)
	case g.catalog.DryRun:
		return g.dryRun(ctx, t, cmd)
	default:
		return g.executor.execute(ctx, cmd)
	}
}

// invalid finds the write that a call is a retry of, though an edit has since made its arguments invalid.
// The model would otherwise mend them, and send a call that looks new.
func (g *generation) invalid(ctx context.Context, call tool.Call) *tool.Error {
	t := g.executor.tools[call.Tool]
	if t == nil {
		return nil
	}
	cmd := commandOf(call, t.Args.AsSent(call.Sent))
	cmd.Sent = cmd.Arguments
	if cmd.Proof, _ = g.policy.Proved(t, call); cmd.Sent == nil || (t.Requires != nil && cmd.Proof == nil) {
		return nil
	}
	return g.executor.journal.Begin(ctx, t, cmd).AnswerAsRetry(ctx)
}

// refused records a call that the endpoint turned away.
func (g *generation) refused(ctx context.Context, call tool.Call, arguments value.Object, why *tool.Error) {
	if t := g.executor.tools[call.Tool]; t != nil && !g.catalog.DryRun {
		cmd := commandOf(call, arguments)
		cmd.Proof = g.policy.Concerned(t, call)
		g.executor.journal.Begin(ctx, t, cmd).RecordRefusal(why)
	}
}

func commandOf(call tool.Call, arguments value.Object) operation.Command {
	return operation.Command{
		Tool: call.Tool, Input: engine.Input{Caller: call.Caller, Arguments: arguments},
		Key: call.IdempotencyKey, After: call.After, RepeatOf: call.RepeatOf, Confirmation: call.Confirmation,
		TraceID: call.TraceID, Reference: call.Reference, Dialog: call.Dialog,
	}
}
