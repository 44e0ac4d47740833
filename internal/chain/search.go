package chain

import (
	"context"
	"errors"
	"iter"
)

// Search returns the records that the filter selects, as far as the head at the
// time when the loop starts. It takes no lock, fetches records as the loop asks
// for them, and does not verify them. An error is the last thing that it yields.
func (c *Chain) Search(ctx context.Context, filter Filter) iter.Seq2[Record, error] {
	return c.SearchParts(ctx, filter, allParts[:]...)
}

// SearchParts is like Search, but loads only the named parts of a record in
// format 2, and none if none is named.
func (c *Chain) SearchParts(ctx context.Context, filter Filter, parts ...Part) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if filter.Limit < 0 {
			yield(Record{}, errors.New("the limit of a search cannot be negative"))
			return
		}
		yieldRecords(c.store.withParts(ctx, c.store.search(ctx, filter), parts), yield)
	}
}

func (s *store) search(ctx context.Context, f Filter) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		e, err := s.narrow(ctx, f)
		if err != nil {
			yield(row{}, err)
			return
		}
		found := 0
		for span := range e.spans(f.OldestFirst) {
			for r, err := range s.searchSpan(ctx, f, span) {
				if found++; !yield(r, err) || err != nil || found == f.Limit {
					return
				}
			}
		}
	}
}

func (s *store) searchSpan(ctx context.Context, f Filter, span extent) iter.Seq2[row, error] {
	from, order, limit := span.last+1, "DESC", maxPage
	if f.OldestFirst {
		from, order = span.first-1, "ASC"
	}
	if f.Limit > 0 {
		limit = min(limit, f.Limit)
	}
	return paged(from, limit, func(from int64, limit int) (page, error) {
		rest := extent{span.first, from - 1}
		if f.OldestFirst {
			rest = extent{from + 1, span.last}
		}
		where := f.within(rest)
		query := `SELECT seq, record FROM postern_audit WHERE ` + where.String() + ` ORDER BY seq ` + order + ` LIMIT ` + where.bind(limit)
		return read(ctx, s, func(ctx context.Context) (page, error) {
			return readPage(ctx, s.readers, (*row).recordFields, query, where.args...)
		})
	})
}
