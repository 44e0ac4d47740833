// Package operationtest holds a Keeper's two stores in memory. They start no
// goroutine and go by the time package's clock, so they run under testing/synctest.
package operationtest

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
)

// Chain is an operation.Chain without hashes or signatures. The zero value is empty.
type Chain struct {
	// appending is the chain's lock, which guards run under.
	appending sync.Mutex

	mu      sync.Mutex
	records []audit.Record
	byMark  map[string][]int
}

// Append implements operation.Chain.
func (c *Chain) Append(ctx context.Context, entry audit.Entry) (audit.Record, error) {
	c.appending.Lock()
	defer c.appending.Unlock()
	if err := ctx.Err(); err != nil {
		return audit.Record{}, err
	}
	record, head, now := entry.Record, len(c.Records()), time.Now().UTC().Truncate(time.Microsecond)
	record.Seq, record.Time, record.Marks = int64(head+1), now, slices.Clone(record.Marks)
	if entry.Guard != nil {
		if err := entry.Guard(ctx, snapshot{chain: c, head: head}, &record); err != nil {
			return audit.Record{}, err
		}
	}
	record.Seq, record.Time = int64(head+1), now

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byMark == nil {
		c.byMark = map[string][]int{}
	}
	for _, mark := range record.Marks {
		c.byMark[mark] = append(c.byMark[mark], head)
	}
	c.records = append(c.records, record)
	return record, nil
}

// Records returns the whole chain, oldest first. It must not be changed.
func (c *Chain) Records() []audit.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.records
}

// View implements operation.Chain.
func (c *Chain) View(context.Context, ...string) (audit.View, error) {
	return snapshot{chain: c, head: len(c.Records())}, nil
}

// Unsettled implements operation.Chain, with one span.
func (c *Chain) Unsettled(_ context.Context, afterSeq int64) (ids []string, throughSeq int64, _ error) {
	records := c.Records()
	for _, r := range records[afterSeq:] {
		switch {
		case r.Event == audit.Intent:
			ids = append(ids, r.OperationID)
		case (r.Event == audit.Outcome || r.Event == audit.Resolved) && r.Status != "unknown":
			ids = slices.DeleteFunc(ids, func(id string) bool { return id == r.OperationID })
		}
	}
	return ids, int64(len(records)), nil
}

type snapshot struct {
	audit.View
	chain *Chain
	head  int
}

func (s snapshot) Marked(_ context.Context, mark string) iter.Seq2[audit.Record, error] {
	return func(yield func(audit.Record, error) bool) {
		s.chain.mu.Lock()
		records, places := s.chain.records, s.chain.byMark[mark]
		s.chain.mu.Unlock()
		for _, i := range slices.Backward(places) {
			if i < s.head && !yield(records[i], nil) {
				return
			}
		}
	}
}
