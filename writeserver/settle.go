package writeserver

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// settle asks the current catalog, whichever one the write began on.
func (s *Server) settle(ctx context.Context, u operation.Unsettled) operation.Settlement {
	found := operation.Settlement{Outcome: operation.Outcome{Status: operation.Unknown}}
	s.live.Use(func(g *generation) { found = g.settle(ctx, u) })
	return found
}

// settle tries each way to learn how an unknown write ended. A look-up comes
// before a resend, since it changes nothing.
func (g *generation) settle(ctx context.Context, u operation.Unsettled) operation.Settlement {
	found := operation.Settlement{Outcome: operation.Outcome{Status: operation.Unknown}}
	if g.catalog.LeavesOut(u.Tool) {
		return found // It is for the servers of its own service.
	}
	if u.Receipt != "" {
		return operation.Settlement{Outcome: g.effects.ByReceipt(ctx, u.Receipt, u.ID), How: "by its receipt"}
	}
	t := g.tools[u.Tool]
	if t == nil || u.Resumption == nil {
		return found
	}
	var in engine.Input
	if found.Err = json.Unmarshal(u.Resumption, &in); found.Err != nil {
		return found
	}
	if t.Settle != nil {
		found = operation.Settlement{Outcome: g.effects.ByLookUp(ctx, t, in, u.ID), How: "by the tool's settle look-up", Inferred: true}
	}
	if found.Status == operation.Unknown && t.Plan.Resendable && t.Digest == u.ToolDigest {
		resent := g.resend(ctx, t, u, in)
		resent.Err = cmp.Or(resent.Err, found.Err)
		found = operation.Settlement{Outcome: resent, How: "by sending it again under the same key"}
	}
	found.Sensitive = t.Args.Sensitive(in.Arguments)
	return found
}

// resend sends the same bytes only while the API still remembers their key. A
// tenth of that time is left for clocks that disagree.
func (g *generation) resend(ctx context.Context, t *catalog.Tool, u operation.Unsettled, in engine.Input) operation.Outcome {
	keptFor := t.Effect.Service.Idempotency.KeptFor
	ctx, cancel := context.WithDeadline(ctx, u.Began.Add(keptFor-keptFor/10))
	defer cancel()
	return u.Resend(ctx, t.Timeout, func(ctx context.Context, id string) operation.Outcome {
		return g.effects.Run(ctx, t, in, id)
	})
}

// resumptionOf is what recovery needs to run a call's steps again. The intent holds it sealed.
func resumptionOf(t *catalog.Tool, in engine.Input) ([]byte, error) {
	if t.Settle == nil && !t.Plan.Resendable {
		return nil, nil
	}
	if !t.Uses.Touch("caller", "claims") && (t.Settle == nil || !t.Settle.LookUp.Uses.Touch("caller", "claims")) {
		in.Caller.Claims = nil
	}
	return json.Marshal(in)
}
