package writeserver

import (
	"context"
	"errors"
	"time"

	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// progress is how a request for approval stands, for the caller who made it.
type progress struct {
	approval.Request
	// shown is set if they have the claims and the proof that it was made under. Otherwise they learn its status alone.
	shown bool
	// write is set once the request is Started.
	write operation.Report
	// refusal is what the call is told until then.
	refusal *tool.Error
}

// over reports whether nothing more will happen by itself, short of an unknown outcome's being settled.
func (p progress) over() bool {
	return p.Status != approval.Pending && (p.Status != approval.Approved || !p.RunsItself) && p.write.Status != operation.Running
}

// answer is what the call would have got if it had waited until now.
func (p progress) answer() (tool.Result, error) {
	if p.Status == approval.Started {
		return p.write.Answer()
	}
	return tool.Result{}, p.refusal
}

// followTimeout bounds one look at a request.
const followTimeout = 5 * time.Second

// follow does not find another caller's request, exactly as one that does not exist.
func (g *generation) follow(ctx context.Context, v operation.Viewer, id string) (p progress, err error) {
	if g.approvals == nil {
		return p, operation.NotFound()
	}
	ctx, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	if p.Request, p.shown, err = g.approvals.Follow(ctx, g.executor.journal, v, id); err != nil {
		return progress{}, requestError(err)
	}
	if p.Status == approval.Started {
		p.write, err = g.executor.journal.Get(ctx, v, p.OperationID)
		p.write.ApprovalID = id
	} else {
		p.refusal = g.approvals.Answer(p.Request)
	}
	return p, err
}

// withdraw ends a request whose write has not been started, and returns how the request then stands.
func (g *generation) withdraw(ctx context.Context, v operation.Viewer, id string) (progress, error) {
	p, err := g.follow(ctx, v, id)
	if err != nil {
		return p, err
	}
	if !p.shown {
		return progress{}, tool.Errorf(tool.Forbidden, "A request can be withdrawn only with a proof and a sign-in like those that it was made under.")
	}
	withdrawing, cancel := context.WithTimeout(ctx, followTimeout)
	defer cancel()
	err = g.approvals.Withdraw(withdrawing, id, v.Caller)
	if _, tooLate := errors.AsType[approval.Refusal](err); err != nil && !tooLate {
		return progress{}, requestError(err)
	}
	return g.follow(ctx, v, id)
}

func requestError(err error) *tool.Error {
	if refusal, ok := errors.AsType[*tool.Error](err); ok {
		return refusal
	}
	if errors.Is(err, approval.ErrNotFound) {
		return operation.NotFound()
	}
	return tool.Errorf(tool.Unavailable, "Requests cannot be reached at the moment. Send this call again in a little while.").Because(err)
}
