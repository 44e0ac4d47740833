package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

func (c *conn) Run(ctx context.Context, r sql.Request, into *sql.Collector) (int64, error) {
	empty := *into
	changed, err := c.runOnce(ctx, r, into)
	if c.mayWrite || !isTooLong(err) {
		return changed, err
	}
	*into = empty
	err = c.withLongValues(ctx, func() (err error) {
		changed, err = c.runOnce(ctx, r, into)
		return err
	})
	return changed, err
}

func (c *conn) runOnce(ctx context.Context, r sql.Request, into *sql.Collector) (int64, error) {
	r, instants, err := c.fit(ctx, r)
	if err != nil {
		return 0, err
	}
	rows, err := c.query(ctx, render(r, instants), bind(r))
	if err != nil {
		return 0, refusalOf(err)
	}
	err = c.interruptible(ctx, func() error { return c.collect(rows, into) })
	if err := cmp.Or(err, rows.Close()); err != nil || !r.CountsRows {
		return 0, refusalOf(err)
	}
	changed, err := c.changes(ctx)
	return changed, refusalOf(err)
}

// render gives equal slots one placeholder, numbered by the first, so
// that GROUP BY and indexes match the expressions that hold them.
func render(r sql.Request, instants []string) string {
	return r.Render(func(i int) string {
		slot := r.Slots[i]
		placeholder, collation := placeholderOf(r, i), ""
		if slices.Contains(instants, slot.Name) && r.PlaceOf(i).Searches {
			collation = " COLLATE " + byInstant
		}
		// As an expression, an item takes the other side's affinity, as a literal does.
		const item = "iif(type = 'array' AND value ->> 0 = '" + binaryItem + "', unhex(value ->> 1), value)"
		switch list := "IN (SELECT " + item + " FROM json_each(" + placeholder + "))"; slot.Use {
		case sqltext.In:
			return collation + " " + list
		case sqltext.NotIn:
			return collation + " NOT " + list
		default:
			if collation == "" {
				return placeholder
			}
			return placeholder + collation + nearbyDays(r, i)
		}
	})
}

func placeholderOf(r sql.Request, i int) string {
	return "?" + strconv.Itoa(slices.Index(r.Slots, r.Slots[i])+1)
}

// query keeps the statement, which SQLite compiles again if the schema changes.
func (c *conn) query(ctx context.Context, text string, arguments []driver.NamedValue) (driver.Rows, error) {
	statement, ok := c.prepared.Get(text)
	if !ok {
		var err error
		if statement, err = c.wire.PrepareContext(ctx, text); err != nil {
			return nil, err
		}
		c.prepared.Add(text, statement)
	}
	querier, ok := statement.(driver.StmtQueryContext)
	if !ok {
		return nil, errors.New("the SQLite driver cannot interrupt a statement")
	}
	return querier.QueryContext(ctx, arguments)
}

func (c *conn) collect(rows driver.Rows, into *sql.Collector) error {
	into.Columns(columnNames(rows.Columns()))
	declared := sql.DeclaredTypes(rows)
	cells := make([]driver.Value, len(declared))
	for {
		if err := rows.Next(cells); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		wanted, err := into.Add(sql.SizeOf(cells), sql.NestedIn(cells), func(i int) value.Value { return decode(cells[i], declared[i], c.limits) })
		if !wanted {
			return err
		}
	}
}

// changes counts the rows of the last statement, less those of its triggers.
func (c *conn) changes(ctx context.Context) (int64, error) {
	rows, err := c.query(ctx, "SELECT changes()", nil)
	if err != nil {
		return 0, err
	}
	cells := make([]driver.Value, 1)
	err = errors.Join(rows.Next(cells), rows.Close())
	changed, _ := cells[0].(int64)
	return changed, err
}

// columnNames undoes the "id:1" that a subquery makes of a second "id", so
// that a column has one name however its statement is paged.
func columnNames(columns []string) []string {
	names := slices.Clone(columns)
	for i, name := range names {
		base, suffix, _ := strings.Cut(name, ":")
		if suffix != "" && strings.Trim(suffix, "0123456789") == "" && slices.Contains(names[:i], base) {
			names[i] = base
		}
	}
	return sql.Distinct(names)
}
