// Package operationtest holds a Journal's two stores in memory. They start no
// goroutine and go by the time package's clock, so they run under testing/synctest.
package operationtest

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

// Chain is an operation.Chain without hashes or signatures. The zero value is empty.
type Chain struct {
	// appending is the chain's lock, which guards run under.
	appending sync.Mutex

	mu      sync.Mutex
	records []chain.Record
	byMark  map[string][]int
	// parts has each record as it was appended, with the parts that it stored.
	parts []chain.Record
}

// Append implements operation.Chain.
func (c *Chain) Append(ctx context.Context, entry chain.Entry) (chain.Record, error) {
	return c.AppendBy(ctx, entry, time.Now)
}

// AppendBy is Append for a writer with a clock of its own.
func (c *Chain) AppendBy(ctx context.Context, entry chain.Entry, clock func() time.Time) (chain.Record, error) {
	c.appending.Lock()
	defer c.appending.Unlock()
	if err := ctx.Err(); err != nil {
		return chain.Record{}, err
	}
	record, head, now := entry.Record, len(c.Records()), clock().UTC().Truncate(time.Microsecond)
	record.Seq, record.Time, record.Marks = int64(head+1), now, slices.Clone(record.Marks)
	if entry.Guard != nil {
		if err := entry.Guard(ctx, snapshot{c, head}, &record); err != nil {
			return chain.Record{}, err
		}
	}
	record.Version, record.Seq, record.Time, record.Parts = 2, int64(head+1), now, maps.Clone(record.Parts)
	bare := record
	for name, copyPart := range parts {
		var alone chain.Record
		if copyPart(&alone, record); record.Parts[name].Seq == 0 && !reflect.ValueOf(alone).IsZero() {
			if record.Parts == nil {
				record.Parts = map[chain.Part]chain.Ref{}
			}
			record.Parts[name] = chain.Ref{Seq: record.Seq}
		}
		copyPart(&bare, chain.Record{})
	}
	bare.Parts = record.Parts

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byMark == nil {
		c.byMark = map[string][]int{}
	}
	for _, mark := range record.Marks {
		c.byMark[mark] = append(c.byMark[mark], head)
	}
	c.records, c.parts = append(c.records, bare), append(c.parts, record)
	return record, nil
}

// parts copies each part from one record to another.
var parts = map[chain.Part]func(to *chain.Record, from chain.Record){
	chain.CallerPart:    func(to *chain.Record, from chain.Record) { to.Caller = from.Caller },
	chain.ArgumentsPart: func(to *chain.Record, from chain.Record) { to.Arguments = from.Arguments },
	chain.ResultPart:    func(to *chain.Record, from chain.Record) { to.Result = from.Result },
	chain.ReasonPart:    func(to *chain.Record, from chain.Record) { to.Reason = from.Reason },
	chain.SealedPart:    func(to *chain.Record, from chain.Record) { to.Sealed = from.Sealed },
	chain.BriefPart:     func(to *chain.Record, from chain.Record) { to.Brief = from.Brief },
}

// Load implements operation.Chain.
func (c *Chain) Load(_ context.Context, record *chain.Record, names ...chain.Part) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		if ref, has := record.Parts[name]; has {
			parts[name](record, c.parts[ref.Seq-1])
		}
	}
	return nil
}

// LoadAll implements operation.Chain.
func (c *Chain) LoadAll(ctx context.Context, records []*chain.Record, names ...chain.Part) error {
	for _, record := range records {
		_ = c.Load(ctx, record, names...) // It never fails.
	}
	return nil
}

// Records returns the whole chain, oldest first and without its parts. It must not be changed.
func (c *Chain) Records() []chain.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.records
}

// View implements operation.Chain.
func (c *Chain) View(context.Context, ...string) (chain.View, error) {
	return snapshot{c, len(c.Records())}, nil
}

// Unsettled implements operation.Chain, with one span.
func (c *Chain) Unsettled(_ context.Context, afterSeq int64) (ids []string, throughSeq int64, _ error) {
	records := c.Records()
	for _, r := range records[afterSeq:] {
		if slices.Contains([]chain.Event{chain.Intent, chain.Outcome, chain.Resolved, chain.Undo}, r.Event) {
			ids = slices.DeleteFunc(ids, func(id string) bool { return id == r.OperationID })
			if !slices.Contains([]string{"succeeded", "failed", "not_executed", "undone"}, r.Status) {
				ids = append(ids, r.OperationID)
			}
		}
	}
	return ids, int64(len(records)), nil
}

type snapshot struct {
	store *Chain
	head  int
}

func (s snapshot) Marked(_ context.Context, mark string) iter.Seq2[chain.Record, error] {
	return func(yield func(chain.Record, error) bool) {
		s.store.mu.Lock()
		records, places := s.store.records, s.store.byMark[mark]
		s.store.mu.Unlock()
		for _, i := range slices.Backward(places) {
			if i < s.head && !yield(records[i], nil) {
				return
			}
		}
	}
}

func (s snapshot) IsNewest(mark string, seq int64, state []byte) bool {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	for _, place := range slices.Backward(s.store.byMark[mark]) {
		if r := s.store.records[place]; place < s.head {
			return r.Seq == seq && bytes.Equal(r.State, state)
		}
	}
	return false
}

func (snapshot) Fetch(context.Context, ...string) error { return nil }

func (s snapshot) Next(_ context.Context, prefix, after string) (next *chain.Record, _ error) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	var least string
	for mark, places := range s.store.byMark {
		if strings.HasPrefix(mark, prefix) && mark > prefix+after && places[0] < s.head && (next == nil || mark < least) {
			least, next = mark, new(s.store.records[places[0]])
		}
	}
	return next, nil
}
