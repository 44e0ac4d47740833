package approval

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	policy "github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Execute runs a Command through every gate.
type Execute func(context.Context, operation.Command) (tool.Result, error)

// storeTimeout bounds each of the Runner's own requests to the chain.
const storeTimeout = 5 * time.Second

// run tries the write of a request that is due. It returns an error while it is worth another try.
// Any number of replicas may try at once, since one intent spends the approval.
func (q *Queue) run(ctx context.Context, id string, execute Execute, log *slog.Logger) error {
	r, cmd, err := q.due(ctx, id)
	if cmd == nil {
		return err
	}
	t, refusal := q.Tools[r.Tool], outdated()
	if !q.Now().Before(r.Expires) {
		refusal = expired()
	} else if r.asked.isFor(t) {
		refusal = tool.Errorf(tool.DuplicateSuspected, "The same call has already succeeded, so this one did nothing.")
		if _, err := execute(ctx, *cmd); err != nil {
			refusal = tool.AsError(err)
			log.Warn("an approved write did not succeed", "approval_id", id, "tool", r.Tool, "code", refusal.Code, "error", masked(t, cmd.Input, err.Error(), secret.Quoted(err)...))
			refusal.Message = masked(t, cmd.Input, refusal.Message, secret.Quoted(err)...)
		}
	}
	// A rule that held when it was approved fails only on another preview, which nobody has approved.
	if isPassing(refusal.Code) && !errors.Is(refusal, policy.ErrRule) {
		return refusal
	}
	// This is recorded only if no intent has spent the approval, which is what a write that ran has done.
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err = q.record(ctx, r, change{status: NotRun, code: refusal.Code, reason: refusal.Message})
	if errors.Is(err, errMoved) {
		_, cmd, err = q.due(ctx, id)
		if cmd != nil {
			return errMoved
		}
	}
	return err
}

// isPassing is true of an obstacle that goes away with no person's help.
func isPassing(code tool.Code) bool {
	return slices.Contains([]tool.Code{tool.Busy, tool.InProgress, tool.RateLimited, tool.Unavailable, tool.Timeout}, code)
}

// due returns no Command for a request that is not due, or that is for other servers to run.
func (q *Queue) due(ctx context.Context, id string) (r Request, _ *operation.Command, _ error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	view, err := q.Chain.View(ctx)
	if err == nil {
		r, err = q.read(ctx, view, id)
	}
	var kept content
	if err == nil && r.isDue() && !q.LeavesOut(r.Tool) {
		if kept, err = q.open(ctx, r.asked, chain.SealedPart); err == nil {
			kept.Command.Approval = id
			return r, &kept.Command, nil
		}
	}
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return r, nil, err
}

// approvedAfter returns the requests that were approved after a record, to run by
// themselves, and the number of the newest record that it read.
func (q *Queue) approvedAfter(ctx context.Context, seq int64) (ids []string, through int64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	view, err := q.Chain.View(ctx, queueMark)
	if err != nil {
		return nil, seq, err
	}
	through = seq
	since := q.horizon()
	for record, err := range view.Marked(ctx, queueMark) {
		if err != nil {
			return nil, seq, err
		}
		through = max(through, record.Seq)
		if record.Seq <= seq || record.Time.Before(since) {
			break
		}
		if Status(record.Status) == Approved && record.ApprovalID != "" {
			ids = append(ids, record.ApprovalID)
		}
	}
	return ids, through, nil
}

// horizon is the time before which a request for any of the tools has expired. It goes by the wall clock, as a record's time does.
func (q *Queue) horizon() time.Time {
	var longest time.Duration
	for _, t := range q.Tools {
		if t.Approval != nil {
			longest = max(longest, t.Approval.Expires)
		}
	}
	return q.Now().Add(-longest - operation.ClockSlack).Round(0)
}
