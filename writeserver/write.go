package writeserver

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// write is the path of a write, once the endpoint has checked the origin, the
// size, the token, the scope, the rate and the arguments. When a step must wait
// for another call, Run starts again from the look-up, holding nothing.
func (s *Server) write(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) (tool.Result, error) {
	attempt, err := s.identify(ctx, t, call, arguments)
	if err != nil {
		return tool.Result{}, err
	}
	return attempt.Run(ctx, func(ctx context.Context) (tool.Result, error) {
		earlier, err := attempt.LookUp(ctx)
		if err != nil {
			return tool.Result{}, err
		}
		if earlier != nil {
			return attempt.Replay(ctx, earlier)
		}
		if err := attempt.WaitForAfter(ctx); err != nil {
			return tool.Result{}, err
		}
		if err := attempt.Claim(ctx); err != nil {
			return tool.Result{}, err
		}
		if err := attempt.RecordIntent(ctx); err != nil {
			return tool.Result{}, err
		}
		outcome := attempt.Dispatch(ctx, func(ctx context.Context, id string) operation.Outcome {
			return s.effects.Run(ctx, t, call, arguments, id)
		})
		return attempt.RecordOutcome(outcome)
	})
}
