package writeserver

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// write is the path of a write, once the endpoint has checked the origin, the
// size, the token, the scope, the rate and the arguments. When a step must wait
// for another call, Run starts again from the look-up, holding nothing.
func (g *generation) write(ctx context.Context, t *catalog.Tool, sent tool.Call, arguments value.Object) (tool.Result, error) {
	c, err := g.identify(ctx, t, sent, arguments)
	if err != nil {
		telemetry.Refused(ctx, string(tool.AsError(err).Code))
		g.refused(ctx, sent, arguments, tool.AsError(err))
		return tool.Result{}, err
	}
	attempt := c.attempt
	return attempt.Run(ctx, func(ctx context.Context) (none tool.Result, _ error) {
		earlier, err := attempt.LookUp(ctx)
		if err != nil {
			return none, err
		}
		if earlier != nil {
			return attempt.Replay(ctx, earlier)
		}
		if err := attempt.Wait(ctx); err != nil {
			return none, err
		}
		terms, err := c.passGates(ctx)
		if err != nil {
			return none, attempt.UnlessAnswered(ctx, err)
		}
		if err := attempt.Claim(ctx); err != nil {
			return none, err
		}
		if err := c.previewAgain(ctx, &terms); err != nil {
			return none, attempt.UnlessAnswered(ctx, err)
		}
		if err := attempt.RecordIntent(ctx, terms); err != nil {
			return none, err
		}
		outcome := attempt.Dispatch(ctx, func(ctx context.Context, id string) operation.Outcome {
			return g.effects.Run(ctx, t, c.in, id)
		})
		return attempt.RecordOutcome(outcome)
	})
}
