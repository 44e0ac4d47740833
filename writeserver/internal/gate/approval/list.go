package approval

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/tool"
)

// mostListed bounds a page of the queue.
const mostListed = 200

// Waiting returns the pending requests that the person may see, oldest first.
func (q *Queue) Waiting(ctx context.Context, person tool.Caller) ([]Request, error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := q.pendingIDs(ctx, view)
	if err != nil {
		return nil, err
	}
	var requests []Request
	for _, id := range slices.Backward(ids) {
		switch r, err := q.load(ctx, view, id, person, chain.BriefPart); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case r.Status == Pending:
			r.Input, r.asked = engine.Input{Caller: r.Input.Caller}, nil
			if requests = append(requests, r); len(requests) == mostListed {
				return requests, nil
			}
		}
	}
	return requests, nil
}

// CountPending counts the requests that are neither decided nor expired.
func (q *Queue) CountPending(ctx context.Context) (int, error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return 0, err
	}
	ids, err := q.pendingIDs(ctx, view)
	return len(ids), err
}

// pendingIDs reads back as far as the oldest request that cannot have expired. It is newest first.
func (q *Queue) pendingIDs(ctx context.Context, view chain.View) ([]string, error) {
	var longest time.Duration
	for _, t := range q.Tools {
		if t.Approval != nil {
			longest = max(longest, t.Approval.Expires)
		}
	}
	var ids []string
	waiting := map[string]map[string]time.Time{} // by requester, from the newest of their records
	for record, err := range view.Marked(ctx, queueMark) {
		if err != nil || q.Now().Sub(record.Time) > longest+time.Minute {
			return ids, err
		}
		e, err := readEntry(record)
		if err != nil {
			return nil, err
		}
		asker := slices.DeleteFunc(slices.Clone(record.Marks), func(mark string) bool { return !strings.HasPrefix(mark, askerMark) })
		if record.Version == 1 {
			asker = q.askerMarks(record.Caller)
		}
		theirs := e.state.Waiting
		if at := slices.IndexFunc(asker, func(mark string) bool { _, seen := waiting[mark]; return seen }); at >= 0 {
			theirs = waiting[asker[at]]
		}
		for _, mark := range asker {
			waiting[mark] = theirs
		}
		if expires, listed := theirs[e.state.ID]; listed && e.status() == Pending && q.Now().Before(expires) {
			ids = append(ids, e.state.ID)
		}
	}
	return ids, nil
}
