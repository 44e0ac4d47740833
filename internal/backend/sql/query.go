package sql

import (
	"context"
	"errors"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	// countCap is where Total stops counting, unless it has sums to make.
	countCap = 10_000
	// allRows is a LIMIT that no table reaches and no OFFSET overflows.
	allRows = 1 << 62
)

// Query is a statement, its values and the page to read.
type Query struct {
	Statement *sqltext.Statement
	// Values binds the parameters. A name that is missing is NULL.
	Values value.Object
	// Limit 0 is all rows. A statement that changes anything is never paged.
	Offset, Limit int
	// Last says that a read needs its snapshot no further, which can save a round trip.
	Last bool
	// Guards says that this is a preview of a write, which may lock rows and is never paged.
	Guards bool
}

// Rows is what a statement yields.
type Rows struct {
	// Rows holds a value.Object for each row, in column order. A repeated
	// column name gets a suffix: id, id_2.
	Rows value.List
	// More is set when rows follow this page, which may be short if it reached
	// the limit on a reply's bytes.
	More bool
	// Changed is 0 unless the statement CountsRows. Of several changing parts, it is the largest count.
	Changed int64

	// partMissed is set if one of a statement's changing parts changed no row.
	partMissed bool
	columns    []string
}

// Query runs a statement.
func (s *Session) Query(ctx context.Context, q Query) (Rows, error) {
	if q.Guards {
		return s.guard(ctx, q)
	}
	if counting, inParts := q.Statement.CountingParts(); inParts {
		return s.changeInParts(ctx, counting, q.Values)
	}
	r, page := q.plan()
	rows, err := s.run(ctx, r, page)
	if err == nil && q.Statement.NeedsColumns() {
		s.described, s.columns = q.Statement, rows.columns
	}
	return rows, err
}

// window is the rows of a result to keep. Its zero value is all of them.
type window struct{ skip, limit int }

// plan leaves as much of the paging as it can to the database.
func (q Query) plan() (Request, window) {
	statement, offset, limit := q.Statement, max(q.Offset, 0), max(q.Limit, 0)
	r := Request{Template: statement.Whole(), Values: q.Values, Last: q.Last && !statement.Changes()}
	switch {
	case statement.Changes():
		r.CountsRows, r.Opaque = statement.CountsRows(), !statement.CountsRows()
		return r, window{}
	case limit == 0 && offset == 0, !statement.Pageable():
		return r, window{skip: offset, limit: limit}
	}
	fetch := int64(allRows)
	if limit > 0 {
		fetch = min(int64(limit), allRows) + 1 // The extra row tells whether more follow.
	}
	r.Template = statement.Page(fetch, offset > 0)
	if offset > 0 {
		r.Values = q.Values.With(sqltext.OffsetSlot, value.Int(offset))
	}
	return r, window{limit: limit}
}

// Total counts all of a query's rows, whatever its page, and adds up the named
// columns. Without sums it stops at 10,000. A sum over no values is 0.
func (s *Session) Total(ctx context.Context, q Query, sums []string) (backend.Total, error) {
	if q.Statement.Changes() {
		return backend.Total{}, explain(ctx, errors.New("a statement that changes the database cannot be run again for a total"))
	}
	if q.Statement.NeedsColumns() && s.described != q.Statement {
		if _, err := s.Query(ctx, Query{Statement: q.Statement, Values: q.Values, Limit: 1}); err != nil {
			return backend.Total{}, err
		}
	}
	template := q.Statement.Count(countCap+1, s.columns)
	if len(sums) > 0 {
		template = q.Statement.Sums(sums, s.columns)
	}
	rows, err := s.run(ctx, Request{Template: template, Values: q.Values}, window{})
	if err != nil {
		return backend.Total{}, err
	}
	// An aggregate without GROUP BY yields exactly one row.
	row, _ := rows.Rows[0].(value.Object)
	return totalOf(row, sums), nil
}

func totalOf(row value.Object, sums []string) backend.Total {
	var total backend.Total
	count, _ := row[0].Value.(value.Number)
	total.Count, _ = count.Int64()
	if len(sums) == 0 && total.Count > countCap {
		return backend.Total{Count: countCap, AtLeast: true}
	}
	for i, name := range sums {
		sum := row[i+1].Value
		if sum == nil {
			sum = value.Int(0)
		}
		total.Sums = append(total.Sums, value.Field{Name: name, Value: sum})
	}
	return total
}
