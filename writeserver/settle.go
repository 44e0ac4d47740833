package writeserver

import (
	"cmp"
	"context"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// settle asks the current catalog, whichever one the write began on.
func (s *Server) settle(ctx context.Context, u operation.Unsettled) operation.Settlement {
	found := operation.Settlement{Outcome: operation.Outcome{Status: operation.Unknown}}
	s.live.Use(func(g *generation) {
		// A tool that is left out is for the servers of its own service.
		if !g.catalog.LeavesOut(u.Tool) {
			found = g.executor.settle(ctx, u)
		}
	})
	return found
}

// lend gives a task that recovery takes up the catalog that is current then.
func (s *Server) lend(name string, use func(*catalog.Tool, operation.Runner)) {
	s.live.Use(func(g *generation) {
		if !g.catalog.LeavesOut(name) && !g.catalog.Adjusted {
			use(g.executor.tools[name], g.backends.Run)
		}
	})
}

// settle tries each way to learn how an unknown write ended. A look-up comes
// before a resend, since it changes nothing.
func (e *executor) settle(ctx context.Context, u operation.Unsettled) operation.Settlement {
	if u.Receipt != "" {
		return operation.Settlement{Outcome: e.effects.ByReceipt(ctx, u.Receipt, u.ID), How: "by its receipt"}
	}
	t, found := u.Stage(e.tools[u.Tool]), operation.Settlement{Outcome: operation.Outcome{Status: operation.Unknown}}
	if t == nil || u.Command == nil {
		return found
	}
	// What `when` skips for being there already, a look-up would find too, and an undo would then remove it.
	mayBeSkipped := t.Stage != nil && slices.ContainsFunc(t.Steps, func(s *catalog.Step) bool { return s.Changes && s.When != nil })
	if t.Settle != nil && (u.WasSent || !mayBeSkipped) {
		found = operation.Settlement{Outcome: e.effects.ByLookUp(ctx, t, u.Command.Input, u.ID), How: "by the tool's settle look-up", Inferred: true}
	}
	if found.Status == operation.Unknown && t.Plan.Resendable && u.Unchanged(t) {
		resent := e.resend(ctx, t, u)
		resent.Err = cmp.Or(resent.Err, found.Err)
		found = operation.Settlement{Outcome: resent, How: "by sending it again under the same key"}
	}
	found.Sensitive = append(t.SensitiveIn(u.Command.Arguments, u.Command.Preview), secret.Quoted(found.Err)...)
	return found
}

// resend sends the same bytes only while the API still remembers their key. A
// tenth of that time is left for clocks that disagree.
func (e *executor) resend(ctx context.Context, t *catalog.Tool, u operation.Unsettled) operation.Outcome {
	// With no account nothing could be sent, so none of the few resends is recorded or used up.
	if err := e.connected.For(ctx, t, u.Command.Caller); err != nil {
		return operation.Outcome{Status: operation.Unknown, Err: err}
	}
	keptFor := t.Effect.Service.Idempotency.KeptFor
	return u.Resend(ctx, e.tools[u.Tool], t.Timeout, keptFor-keptFor/10, e.effectOf(t, *u.Command))
}
