package chain

import (
	"bytes"
	"context"
	"database/sql"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
)

const (
	maxPage      = 512
	maxPageBytes = 4 << 20
	pageGrowth   = 8
)

// querier is a pool, or the connection that holds the lock.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func queryNumber(ctx context.Context, q querier, query string, args ...any) (n int64, err error) {
	err = q.QueryRowContext(ctx, query, args...).Scan(&n)
	return n, err
}

// queryAll scans each row into the fields of a new T.
func queryAll[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var item T
		if err := rows.Scan(fields(&item)...); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

func jsonArray(keys []string) string {
	// Keys are ASCII, so they always encode.
	text, _ := json.Marshal(keys)
	return string(text)
}

const (
	// The ends are not asked for with min and max, whose plan for a short chain reads it all.
	selectFirstSeq = `SELECT coalesce((SELECT seq FROM postern_audit ORDER BY seq LIMIT 1), 1)`
	selectLastSeq  = `SELECT coalesce((SELECT seq FROM postern_audit ORDER BY seq DESC LIMIT 1), 0)`
	// recordOfMark is a subquery and not a join, so that a missing record is an
	// unreadable one and never reads as "no record has this mark".
	recordOfMark = `coalesce((SELECT r.record FROM postern_audit r WHERE r.seq = m.seq), '')`
	selectMarked = `SELECT m.mark, m.seq, ` + recordOfMark + ` FROM postern_audit_marks m WHERE `
)

func (s *store) lastSeq(ctx context.Context) (int64, error) {
	return read(ctx, s, func(ctx context.Context) (int64, error) { return queryNumber(ctx, s.readers, selectLastSeq) })
}

// lookup is all that a batch must know before its guards run.
type lookup struct {
	head head
	// headStart is enough of the head's record to tell its format.
	headStart []byte
	// holds says whether the chain has the head that was asked about.
	holds bool
	// newest has an item for each key that was asked for, nil where no record has it.
	newest map[string]*row
}

// headFormat is 0 for an empty chain. After a head of a later format, no guard
// could know what the records that it does not look at mean.
func (l lookup) headFormat() (int, error) {
	if l.head.seq == 0 {
		return 0, nil
	}
	format, err := formatOf(l.headStart)
	if err != nil {
		return 0, unreadable(l.head.seq, err)
	}
	return format, nil
}

// pruned returns the newest checkpoint's cut. One that cannot be read cuts nothing.
func (l lookup) pruned() Anchor {
	r := l.newest[checkpointMark]
	if r == nil {
		return Anchor{}
	}
	checkpoint, _ := decode(r.record)
	return checkpoint.cut()
}

func (l lookup) prunedPast(h head) bool {
	cut := l.pruned()
	return h.seq < cut.Seq || h.anchor() == cut
}

// selectNewest selects the newest record that meets the condition, for each key in $1 that has one.
func (s *store) selectNewest(condition string) string {
	return `SELECT m.mark, m.seq, ` + recordOfMark + ` FROM (
			SELECT wanted.value AS mark,
				(SELECT seq FROM postern_audit_marks WHERE mark = wanted.value ` + condition + ` ORDER BY seq DESC LIMIT 1) AS seq
			FROM ` + s.elements + `
		) m WHERE m.seq IS NOT NULL`
}

// lookUp is one query, which costs an index probe for each mark.
func (s *store) lookUp(ctx context.Context, q querier, marks []string, known head) (lookup, error) {
	keys := indexKeys(append(slices.Clip(marks), checkpointMark))
	found := lookup{head: head{hash: genesis}, holds: known.seq == 0, newest: make(map[string]*row, len(keys))}
	for _, key := range keys {
		found.newest[key] = nil
	}
	// A row with no mark has a hash. The head's also has the start of its record.
	rows, err := q.QueryContext(ctx, s.selectNewest("")+`
		UNION ALL SELECT NULL, seq, hash FROM postern_audit WHERE seq = $2
		UNION ALL SELECT NULL, seq, hash || ' ' || substr(record, 1, 16) FROM postern_audit WHERE seq = (`+selectLastSeq+`)`,
		jsonArray(keys), known.seq)
	if err != nil {
		return lookup{}, err
	}
	defer rows.Close()
	for rows.Next() {
		var key sql.NullString
		var seq int64
		var text []byte
		if err := rows.Scan(&key, &seq, &text); err != nil {
			return lookup{}, err
		}
		if key.Valid {
			found.newest[key.String] = &row{columns: columns{seq: seq}, link: link{record: text}}
			continue
		}
		hash, start, isHead := bytes.Cut(text, []byte(" "))
		h := head{seq, string(hash)}
		found.holds = found.holds || h == known
		if isHead && h.seq > 0 {
			found.head, found.headStart = h, start
		}
	}
	return found, rows.Err()
}

// page is read whole before any of it is used, so that a loop over rows holds
// no connection and can run queries of its own.
type page struct {
	rows []row
	// heavy is set when the page stopped at maxPageBytes, short of its limit.
	heavy bool
}

func readPage(ctx context.Context, q querier, fields func(*row) []any, query string, args ...any) (page, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return page{}, err
	}
	defer rows.Close()
	var p page
	for size := 0; !p.heavy && rows.Next(); {
		var r row
		if err := rows.Scan(fields(&r)...); err != nil {
			return page{}, err
		}
		size += len(r.record)
		p.rows, p.heavy = append(p.rows, r), size >= maxPageBytes
	}
	return p, rows.Err()
}

// paged joins pages, each of which starts past the last number of the one before.
func paged(from int64, limit int, fetch func(from int64, limit int) (page, error)) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for from, limit := from, limit; ; {
			p, err := fetch(from, limit)
			if err != nil {
				yield(row{}, err)
				return
			}
			for i, r := range p.rows {
				r.endsPage = i == len(p.rows)-1
				if !yield(r, nil) {
					return
				}
				from = r.seq
			}
			switch {
			case p.heavy:
				limit = len(p.rows)
			case len(p.rows) == limit:
				limit = min(limit*pageGrowth, maxPage)
			default:
				return
			}
		}
	}
}

func (s *store) rowsBetween(ctx context.Context, after, last int64) iter.Seq2[row, error] {
	return paged(after, maxPage, func(after int64, limit int) (page, error) {
		return read(ctx, s, func(ctx context.Context) (page, error) {
			return readPage(ctx, s.readers, (*row).fields,
				`SELECT `+rowColumns+` FROM postern_audit WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3`, after, last, limit)
		})
	})
}

// rowsAfter stops at the head as it is when the loop starts. That is the end of
// a batch, so the last row is signed however busy the writers are.
func (s *store) rowsAfter(ctx context.Context, after int64) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		last, err := s.lastSeq(ctx)
		if err != nil {
			yield(row{}, err)
			return
		}
		s.rowsBetween(ctx, after, last)(yield)
	}
}
