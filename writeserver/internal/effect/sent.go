package effect

import (
	"context"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// sent is a change that is one request, and cannot be taken back.
type sent struct {
	// status is what the transport knows. It is Failed, or empty, until the request can have left.
	status operation.Status
}

// finish lets the tool's `errors` overrule a reply that looked like a success.
// A later step's error overrules nothing.
func (s *sent) finish(_ context.Context, run *engine.Run, stepsErr error) (operation.Status, error) {
	readsReplies := slices.ContainsFunc(run.Tool.Errors, func(rule catalog.ErrorRule) bool { return rule.MayMatchSuccess() })
	switch {
	case s.status == "" || s.status == operation.Failed || run.Verdict == engine.NoEffect:
		return operation.Failed, stepsErr
	case run.Verdict == engine.Refused || (run.Verdict == engine.Unjudged && readsReplies):
		return operation.Unknown, stepsErr
	default:
		return s.status, stepsErr
	}
}

// Close implements backend.Session. There is nothing to roll back.
func (*sent) Close() {}
