package chain

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"
)

// maxBuckets bounds the memory of a count, far above what a chart can show.
const maxBuckets = 10_000

// Bucket counts the outcomes in a stretch of time.
type Bucket struct {
	Start time.Time `json:"start"`
	// Counts is by status.
	Counts map[string]int64 `json:"counts"`
}

// CountOutcomes counts the outcome and decision records that the filter
// selects, whatever its order and limit. With Current, an operation that was
// unknown and then settled counts once. Buckets begin at multiples of width since the Unix
// epoch, come oldest first, and are left out where they would be empty.
func (c *Chain) CountOutcomes(ctx context.Context, filter Filter, width time.Duration) ([]Bucket, error) {
	if width < time.Second {
		return nil, fmt.Errorf("a bucket must be at least a second wide, and %s is not", width)
	}
	tallies := c.store.tallyColumns(ctx, filter, width)
	if filter.needsRecords() {
		tallies = c.tallyRecords(ctx, filter, width)
	}
	buckets := map[int64]Bucket{}
	for t, err := range tallies {
		if err != nil {
			return nil, err
		}
		if _, known := buckets[t.bucket]; !known {
			buckets[t.bucket] = Bucket{Start: time.UnixMicro(t.bucket * width.Microseconds()).UTC(), Counts: map[string]int64{}}
		}
		if buckets[t.bucket].Counts[t.status] += t.count; len(buckets) > maxBuckets {
			return nil, fmt.Errorf("the count has more than %d buckets: widen them, or shorten the time", maxBuckets)
		}
	}
	return slices.SortedFunc(maps.Values(buckets), func(a, b Bucket) int { return a.Start.Compare(b.Start) }), nil
}

func (c *Chain) tallyRecords(ctx context.Context, filter Filter, width time.Duration) iter.Seq2[tally, error] {
	filter.Limit = 0
	return func(yield func(tally, error) bool) {
		for r, err := range c.SearchParts(ctx, filter) {
			counts := r.Event == Outcome || r.Event == Resolved
			if (counts || err != nil) && !yield(tally{r.Time.UnixMicro() / width.Microseconds(), r.Status, 1}, err) {
				return
			}
		}
	}
}

func (s *store) tallyColumns(ctx context.Context, filter Filter, width time.Duration) iter.Seq2[tally, error] {
	return func(yield func(tally, error) bool) {
		e, err := s.narrow(ctx, filter)
		if err != nil {
			yield(tally{}, err)
			return
		}
		for span := range e.spans(true) {
			tallies, err := read(ctx, s, func(ctx context.Context) ([]tally, error) {
				return tallyOutcomes(ctx, s.readers, filter.within(span), width)
			})
			if err != nil {
				yield(tally{}, err)
				return
			}
			for _, t := range tallies {
				if !yield(t, nil) {
					return
				}
			}
		}
	}
}

type tally struct {
	bucket int64
	status string
	count  int64
}

func tallyOutcomes(ctx context.Context, q querier, where *condition, width time.Duration) ([]tally, error) {
	query := `SELECT unix_micros / ` + where.bind(width.Microseconds()) + `, status, count(*) FROM postern_audit
		WHERE ` + where.String() + ` AND event IN ('outcome', 'resolved') GROUP BY 1, 2`
	return queryAll(ctx, q, func(t *tally) []any { return []any{&t.bucket, &t.status, &t.count} }, query, where.args...)
}
