package approval

import (
	"context"
	"errors"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/tool"
)

// Request is one request, as one person may see it.
type Request struct {
	ID, Tool, Summary string
	// Input has the requester, the arguments, the proof's values and the preview. Nothing in it is masked.
	// In a list it has only the requester.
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
	By       chain.Caller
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
	return q.load(ctx, view, id, person, chain.SealedPart)
}

func (q *Queue) load(ctx context.Context, view chain.View, id string, person tool.Caller, part chain.Part) (Request, error) {
	r := Request{ID: id, Status: Pending}
	for record, err := range view.Marked(ctx, requestMark+id) {
		if err == nil && record.Event == chain.Approval && Status(record.Status) != Pending {
			err = q.Chain.Load(ctx, &record, chain.ReasonPart)
		}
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
	shown, err := q.open(ctx, r.asked, part)
	if err != nil {
		return Request{}, err
	}
	r.Summary, r.Input = shown.Summary, shown.Command.Input
	var concerned bool
	if r.Barred, concerned = q.standing(ctx, r, person); !concerned {
		return Request{}, ErrNotFound
	}
	newest, err := newestEntry(ctx, view, callMark+r.asked.state.Call)
	switch {
	case r.Status != Pending && r.Status != Approved:
	case !q.Now().Before(r.Expires):
		r.Status = Expired
	case newest == nil || newest.state.ID != id || !r.asked.isFor(q.Tools[r.Tool]):
		r.Status = Outdated
	}
	return r, err
}

// learn takes the request's records newest first.
func (r *Request) learn(record chain.Record) error {
	if record.Event == chain.Intent {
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
