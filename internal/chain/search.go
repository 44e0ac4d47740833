package chain

import (
	"context"
	"errors"
	"iter"
	"slices"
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
		spans := e.spans(f.OldestFirst)
		if f.About != (About{}) {
			spans = slices.Values([]extent{e}) // Its queries read no more than they return.
		}
		found := 0
		for span := range spans {
			for r, err := range s.sift(ctx, f, s.searchSpan(ctx, f, span)) {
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
		query := `SELECT seq, record FROM postern_audit WHERE ` + where.String()
		if f.About != (About{}) {
			// A subquery and not a join, so that the index leads. A record that fails the other conditions comes empty.
			query = `SELECT a.seq, coalesce((SELECT record FROM postern_audit WHERE seq = a.seq AND ` + where.String() + `), '')
				FROM postern_audit_marks a WHERE a.mark = ` + where.bind(f.About.key()) + ` AND a.seq >= $1 AND a.seq <= $2`
		}
		query += ` ORDER BY seq ` + order + ` LIMIT ` + where.bind(limit)
		return read(ctx, s, func(ctx context.Context) (page, error) {
			return readPage(ctx, s.readers, (*row).recordFields, query, where.args...)
		})
	})
}

// sift applies what the filter's SQL does not.
func (s *store) sift(ctx context.Context, f Filter, rows iter.Seq2[row, error]) iter.Seq2[row, error] {
	if !f.needsRecords() {
		return rows
	}
	if f.Client != "" {
		rows = s.withParts(ctx, rows, []Part{CallerPart})
	}
	return func(yield func(row, error) bool) {
		// A row waits for the next, since the last that passes must end the page.
		var passed []row
		for r, err := range rows {
			if err == nil && f.passes(r) {
				passed = append(passed, *r.bare())
			}
			if err == nil && !r.endsPage {
				continue
			}
			for i, r := range passed {
				if r.endsPage = i == len(passed)-1; !yield(r, nil) {
					return
				}
			}
			if passed = nil; err != nil {
				yield(row{}, err)
				return
			}
		}
	}
}

// passes lets through a record that cannot be read, so that the search says so.
func (f Filter) passes(r row) bool {
	if len(r.record) == 0 || f.Client+f.Code == "" {
		return len(r.record) > 0
	}
	record, err := r.decode()
	return err != nil || ((f.Client == "" || record.Caller.Client == recorded(f.Client)) && (f.Code == "" || record.Code == recorded(f.Code)))
}
