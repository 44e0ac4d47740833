package chain

import (
	"context"
	"errors"
	"iter"
)

var errPruning = errors.New("the audit chain was pruned while it was being read: try again once the prune has finished")

// extent is a range of record numbers, with both its ends.
type extent struct{ first, last int64 }

func (e extent) empty() bool { return e.first > e.last }

// extent is one snapshot, so it includes the checkpoint that accounts for its start.
func (s *store) extent(ctx context.Context) (extent, error) {
	return read(ctx, s, func(ctx context.Context) (e extent, err error) {
		err = s.readers.QueryRowContext(ctx,
			`SELECT (`+selectFirstSeq+`), (`+selectLastSeq+`)`).Scan(&e.first, &e.last)
		return e, err
	})
}

// wholeRows is allRows with their parts. A part that it lacks was not pruned.
func (s *store) wholeRows(ctx context.Context, after int64, e extent) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		lacked := int64(0)
		for r, err := range s.withParts(ctx, s.allRows(ctx, after, e), allParts[:]) {
			if !yield(r, err) || err != nil {
				return
			}
			if r.lacksPart && lacked == 0 {
				lacked = r.seq
			}
		}
		// A prune deletes the oldest records first, and a part after all that refer to it.
		if lacked != 0 {
			if err := s.checkNotPruned(ctx, lacked); err != nil {
				yield(row{}, err)
			}
		}
	}
}

// allRows returns an extent's rows, and any others after that number. It fails
// if a prune overtakes it, so that a gap in what it yields is a gap in the store.
func (s *store) allRows(ctx context.Context, after int64, e extent) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		next := e.first
		for r, err := range s.rowsBetween(ctx, after, e.last) {
			if err == nil && r.seq != next {
				err = s.checkNotPruned(ctx, next)
			}
			if !yield(r, err) || err != nil {
				return
			}
			next = r.seq + 1
		}
		if next <= e.last {
			if err := s.checkNotPruned(ctx, next); err != nil {
				yield(row{}, err)
			}
		}
	}
}

func (s *store) checkNotPruned(ctx context.Context, seq int64) error {
	now, err := s.extent(ctx)
	if err == nil && now.first > seq {
		return errPruning
	}
	return err
}

// spanLength is how many records one query may search, which keeps each one short.
const spanLength = 20_000

// spans divides an extent among queries.
func (e extent) spans(oldestFirst bool) iter.Seq[extent] {
	return func(yield func(extent) bool) {
		for rest := e; !rest.empty(); {
			span := rest
			if oldestFirst {
				span.last = min(rest.last, rest.first+spanLength-1)
				rest.first = span.last + 1
			} else {
				span.first = max(rest.first, rest.last-spanLength+1)
				rest.last = span.first - 1
			}
			if !yield(span) {
				return
			}
		}
	}
}
