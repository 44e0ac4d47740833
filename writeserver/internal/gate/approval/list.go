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

// Waiting returns the pending requests that the person may see, oldest first.
func (q *Queue) Waiting(ctx context.Context, person tool.Caller) (requests []Request, _ error) {
	err := q.eachWaiting(ctx, person, func(r Request) bool {
		requests = append(requests, r)
		return true
	})
	return requests, err
}

// Next returns the oldest request that the person may decide, or nil.
func (q *Queue) Next(ctx context.Context, person tool.Caller) (next *Request, _ error) {
	err := q.eachWaiting(ctx, person, func(r Request) bool {
		if r.Barred == "" {
			next = &r
		}
		return next == nil
	})
	return next, err
}

func (q *Queue) eachWaiting(ctx context.Context, person tool.Caller, yield func(Request) bool) error {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return err
	}
	all, err := q.pending(ctx, view)
	if err != nil {
		return err
	}
	for _, p := range slices.Backward(all) {
		if r, err := q.listed(ctx, view, p.id, person); err != nil || (r != nil && r.Status == Pending && !yield(*r)) {
			return err
		}
	}
	return nil
}

// These bound the work for a person whom few of the decided requests concern.
const (
	mostSearched = 500
	recentFor    = 30 * 24 * time.Hour
)

// Decided returns the latest requests, of those that the person may see, that were approved, denied or withdrawn.
func (q *Queue) Decided(ctx context.Context, person tool.Caller, most int) (requests []Request, _ error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return nil, err
	}
	searched := map[string]bool{}
	for record, err := range view.Marked(ctx, queueMark) {
		if err != nil || len(requests) == most || len(searched) == mostSearched || q.Now().Sub(record.Time) > recentFor {
			return requests, err
		}
		if status := Status(record.Status); status == Pending || status == PartlyApproved {
			continue
		}
		e, err := readEntry(record)
		if err != nil {
			return nil, err
		}
		if searched[e.state.ID] {
			continue
		}
		searched[e.state.ID] = true
		r, err := q.listed(ctx, view, e.state.ID, person)
		if err != nil {
			return nil, err
		}
		if r != nil {
			requests = append(requests, *r)
		}
	}
	return requests, nil
}

// listed is nil for a request that the person may not see. It reads and keeps nothing that grows with the arguments.
func (q *Queue) listed(ctx context.Context, view chain.View, id string, person tool.Caller) (*Request, error) {
	r, err := q.load(ctx, view, id, person, chain.BriefPart)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	r.Input, r.asked = engine.Input{Caller: r.Input.Caller}, nil
	return &r, err
}

// Outline returns a request with only what the audit trail shows of it: a masked
// summary, and the requester. It is not for a person who may not read that trail.
func (q *Queue) Outline(ctx context.Context, id string) (Request, error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return Request{}, err
	}
	r, err := q.read(ctx, view, id)
	if err != nil {
		return Request{}, err
	}
	record := r.asked.record
	err = q.Chain.Load(ctx, &record, chain.CallerPart, chain.ReasonPart)
	who := record.Caller
	r.Summary, r.Input.Caller = record.Reason, tool.Caller{Issuer: who.Issuer, Subject: who.Subject, Email: who.Email, Client: who.Client}
	return r, err
}

// SpentBy returns the id of the request that an intent spent, if any. In format 1, only its mark names it.
func SpentBy(intent chain.Record) string {
	for _, mark := range intent.Marks {
		if id, ok := strings.CutPrefix(mark, requestMark); ok {
			return id
		}
	}
	return ""
}

// CountPending counts the requests that are neither decided nor expired.
func (q *Queue) CountPending(ctx context.Context) (int, error) {
	seqs, err := q.PendingSeqs(ctx)
	return len(seqs), err
}

// PendingSeqs numbers the first records of those requests, newest first.
func (q *Queue) PendingSeqs(ctx context.Context) (seqs []int64, _ error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return nil, err
	}
	all, err := q.pending(ctx, view)
	for _, p := range all {
		seqs = append(seqs, p.seq)
	}
	return seqs, err
}

type pendingRequest struct {
	id  string
	seq int64
}

// pending reads back as far as the oldest request that cannot have expired. It is newest first.
func (q *Queue) pending(ctx context.Context, view chain.View) (all []pendingRequest, _ error) {
	longest := q.longestWait()
	waiting := map[string]map[string]time.Time{} // by requester, from the newest of their records
	for record, err := range view.Marked(ctx, queueMark) {
		if err != nil || q.Now().Sub(record.Time) > longest+time.Minute {
			return all, err
		}
		e, err := readEntry(record)
		if err != nil {
			return nil, err
		}
		asker := q.askerMarksOf(record)
		theirs := e.state.Waiting
		if at := slices.IndexFunc(asker, func(mark string) bool { _, seen := waiting[mark]; return seen }); at >= 0 {
			theirs = waiting[asker[at]]
		}
		for _, mark := range asker {
			waiting[mark] = theirs
		}
		if expires, listed := theirs[e.state.ID]; listed && e.status() == Pending && q.Now().Before(expires) {
			all = append(all, pendingRequest{e.state.ID, record.Seq})
		}
	}
	return all, nil
}
