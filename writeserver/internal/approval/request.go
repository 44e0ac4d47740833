package approval

import (
	"context"
	"errors"
	"slices"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/tool"
)

// Request is one request, as one person may see it.
type Request struct {
	ID, Tool, Summary string
	// Input has the requester, the arguments, the proof's values and the preview. Nothing in it is masked.
	Input          engine.Input
	Asked, Expires time.Time
	Status         Status
	// Decision is nil until there is one.
	Decision *Decision
	// OperationID is the write that spent it.
	OperationID string
	// Barred says why this person may not decide it. It is empty if they may, as long as it is pending.
	Barred string

	asked *entry
}

// Decision is a person's answer.
type Decision struct {
	Approved bool
	By       audit.Caller
	At       time.Time
	Reason   string
}

// ErrNotFound is also the answer for a request that is none of the person's business.
var ErrNotFound = errors.New("there is no such request")

// Get returns a request to its requester, or to someone whom its tool's `by` admits.
func (q *Queue) Get(ctx context.Context, id string, person tool.Caller) (Request, error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return Request{}, err
	}
	return q.load(ctx, view, id, person, time.Now())
}

func (q *Queue) load(ctx context.Context, view audit.View, id string, person tool.Caller, now time.Time) (Request, error) {
	r := Request{ID: id, Status: Pending}
	for record, err := range view.Marked(ctx, requestMark+id) {
		if err == nil {
			err = r.learn(record)
		}
		if err != nil {
			return Request{}, err
		}
	}
	if r.asked == nil {
		return Request{}, ErrNotFound
	}
	shown, err := q.open(r.asked)
	if err != nil {
		return Request{}, err
	}
	r.Summary, r.Input = shown.Summary, shown.Input
	var concerned bool
	if r.Barred, concerned = q.standing(ctx, r, person); !concerned {
		return Request{}, ErrNotFound
	}
	newest, err := newestEntry(ctx, view, callMark+r.asked.state.Call)
	switch t := q.Tools[r.Tool]; {
	case r.Status != Pending && r.Status != Approved:
	case !now.Before(r.Expires):
		r.Status = Expired
	case newest == nil || newest.state.ID != id || t == nil || t.Digest != r.asked.record.ToolDigest:
		r.Status = Outdated
	}
	return r, err
}

// learn takes the request's records newest first.
func (r *Request) learn(record audit.Record) error {
	if record.Event == audit.Intent {
		r.Status, r.OperationID = Spent, record.OperationID
		return nil
	}
	e, err := readEntry(record)
	switch {
	case err != nil:
	case e.status() == Pending:
		r.asked, r.Tool, r.Asked, r.Expires = e, record.Tool, record.Time, e.state.Expires
	default:
		r.Decision = &Decision{Approved: e.status() == Approved, By: e.state.Approver, At: record.Time, Reason: record.Reason}
		if r.Status == Pending {
			r.Status = e.status()
		}
	}
	return err
}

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
		switch r, err := q.load(ctx, view, id, person, time.Now()); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case r.Status == Pending:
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
func (q *Queue) pendingIDs(ctx context.Context, view audit.View) ([]string, error) {
	var longest time.Duration
	for _, t := range q.Tools {
		if t.Approval != nil {
			longest = max(longest, t.Approval.Expires)
		}
	}
	var ids []string
	waiting := map[string]map[string]time.Time{} // by requester, from the newest of their records
	for record, err := range view.Marked(ctx, queueMark) {
		if err != nil || time.Since(record.Time) > longest+time.Minute {
			return ids, err
		}
		e, err := readEntry(record)
		if err != nil {
			return nil, err
		}
		asker := askerOf(record.Caller)
		if _, seen := waiting[asker]; !seen {
			waiting[asker] = e.state.Waiting
		}
		if expires, listed := waiting[asker][e.state.ID]; listed && e.status() == Pending && time.Now().Before(expires) {
			ids = append(ids, e.state.ID)
		}
	}
	return ids, nil
}
