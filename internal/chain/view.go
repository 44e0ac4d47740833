package chain

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
)

// View is the chain as a guard or a reader sees it. A guard's view includes
// the earlier records of its own batch.
type View interface {
	// Marked returns the records that carry the mark, newest first. It fetches
	// them as the loop asks for them, and may be called inside its own loop.
	// An error is the last thing that it yields.
	Marked(ctx context.Context, mark string) iter.Seq2[Record, error]
}

// View returns the chain as it is, without the lock. The newest record of each
// mark in reads is fetched now, in one query that concurrent views share; all
// else when it is asked for. A view with reads is a snapshot: it shows no record
// that is appended later.
func (c *Chain) View(ctx context.Context, reads ...string) (View, error) {
	s := c.store
	found, err := lookingUp(ctx, func(ctx context.Context) (lookup, error) { return s.lookUps.Do(ctx, reads) })
	if err != nil {
		return nil, err
	}
	v, end := &view{pruned: found.pruned().Seq}, int64(math.MaxInt64)
	if len(reads) > 0 {
		v.newest, end = found.newest, found.head.seq+1
	}
	v.older = func(ctx context.Context, key string, before int64, limit int) (page, error) {
		return lookingUp(ctx, func(ctx context.Context) (page, error) {
			return read(ctx, s, func(ctx context.Context) (page, error) {
				return markedPage(ctx, s.readers, key, min(before, end), limit)
			})
		})
	}
	return v, nil
}

func (s *store) lookUpTogether(ctx context.Context, reads [][]string) (lookup, error) {
	return read(ctx, s, func(ctx context.Context) (lookup, error) {
		return s.lookUp(ctx, s.readers, slices.Concat(reads...), head{})
	})
}

// view finds rows by index key, in three layers from the newest to the oldest.
type view struct {
	// staged holds the rows of the batch so far, oldest first.
	staged map[string][]row
	// newest holds the rows that were fetched ahead. Nil means that there is none.
	newest map[string]*row
	older  func(ctx context.Context, key string, before int64, limit int) (page, error)
	// pruned is the last record to hide. A prune deletes in steps, and half of an
	// operation would mislead a guard.
	pruned int64
}

func (v *view) Marked(ctx context.Context, mark string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		yieldRecords(v.rows(ctx, indexKey(mark)), yield)
	}
}

func (v *view) rows(ctx context.Context, key string) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for _, r := range slices.Backward(v.staged[key]) {
			if !yield(r, nil) {
				return
			}
		}
		before, limit := int64(math.MaxInt64), 1
		if r, fetched := v.newest[key]; fetched {
			if r == nil || r.seq <= v.pruned || !yield(*r, nil) {
				return
			}
			before, limit = r.seq, pageGrowth
		}
		for r, err := range paged(before, limit, func(before int64, limit int) (page, error) { return v.older(ctx, key, before, limit) }) {
			if (err == nil && r.seq <= v.pruned) || !yield(r, err) {
				return
			}
		}
	}
}

// yieldRecords decodes each row anew, so that no two readers share a record.
func yieldRecords(rows iter.Seq2[row, error], yield func(Record, error) bool) {
	for r, err := range rows {
		var record Record
		if err == nil {
			if record, err = decode(r.record); err != nil {
				err = fmt.Errorf("audit record %d cannot be read: %w", r.seq, err)
			}
		}
		if !yield(record, err) || err != nil {
			return
		}
	}
}
