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
	slices.Reverse(all)
	for some := range slices.Chunk(all, readAtOnce) {
		requests, err := q.readTogether(ctx, some)
		if err != nil {
			return err
		}
		for _, r := range requests {
			if r, err := q.listed(ctx, r, person); err != nil || (r != nil && r.Status == Pending && !yield(*r)) {
				return err
			}
		}
	}
	return nil
}

const readAtOnce = 32

// readTogether reads requests and their briefs in two queries, but for those that someone has answered.
func (q *Queue) readTogether(ctx context.Context, some []pendingRequest) (requests []Request, _ error) {
	var marks []string
	for _, p := range some {
		marks = append(marks, requestMark+p.id, callMark+p.call)
	}
	view, err := q.Chain.View(ctx, marks...)
	if err != nil {
		return nil, err
	}
	var records []*chain.Record
	for _, p := range some {
		if r, err := q.readFrom(ctx, view, p.id, p.oldest); err == nil {
			requests, records = append(requests, r), append(records, &r.asked.record)
		} else if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return requests, q.Chain.LoadAll(ctx, records, chain.BriefPart)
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
		var shown *Request
		r, err := q.read(ctx, view, e.state.ID)
		if err == nil {
			shown, err = q.listed(ctx, r, person)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		if shown != nil {
			requests = append(requests, *shown)
		}
	}
	return requests, nil
}

// listed is nil for a request that the person may not see. It reads and keeps nothing that grows with the arguments.
func (q *Queue) listed(ctx context.Context, r Request, person tool.Caller) (*Request, error) {
	r, err := q.show(ctx, r, person, chain.BriefPart)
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
