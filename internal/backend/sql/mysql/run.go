package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strconv"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

// spareBytes is how much of an unwanted result is read, rather than stopped.
const spareBytes = 64 << 10

func (c *conn) Run(ctx context.Context, r sql.Request, into *sql.Collector) (int64, error) {
	r, err := c.fit(ctx, r)
	if err != nil {
		return 0, err
	}
	text, arguments, err := bind(r)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return 0, err
	}
	execute := func() error { return refusalOf(c.execute(ctx, text, arguments, into)) }
	if c.write != nil {
		err = c.watch(ctx, r, execute)
	} else {
		err = execute()
	}
	switch {
	case err != nil:
		c.prepared.Remove(text) // The failure may come of a schema that has changed.
		return 0, err
	case !r.CountsRows:
		return 0, nil
	case into.HasColumns(): // RETURNING gives a row for each, and no count.
		return int64(into.Len()), nil
	default:
		return c.changes(ctx)
	}
}

func (c *conn) prepare(ctx context.Context, text string) (driver.StmtQueryContext, error) {
	statement, ok := c.prepared.Get(text)
	if !ok {
		// Preparing waits for a table's metadata lock.
		if err := c.interruptible(ctx, func(ctx context.Context) (err error) {
			if statement, err = c.wire.PrepareContext(ctx, text); err == nil {
				c.prepared.Add(text, statement)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	querier, ok := statement.(driver.StmtQueryContext)
	if !ok {
		return nil, errors.New("this version of the MySQL driver lacks a method")
	}
	return querier, nil
}

func (c *conn) execute(ctx context.Context, text string, arguments []driver.NamedValue, into *sql.Collector) error {
	statement, err := c.prepare(ctx, text)
	if err != nil {
		return err
	}
	wanted, enough := context.WithCancel(ctx)
	defer enough()
	var unfit error
	err = c.interruptible(wanted, func(ctx context.Context) error {
		rows, err := statement.QueryContext(ctx, arguments)
		if err != nil {
			return err
		}
		defer rows.Close()
		if err := c.collect(rows, into); sql.IsUnfit(err) {
			unfit = err
		} else if err != nil {
			return err
		}
		if unfit == nil && !into.More() {
			return c.drain(rows, func() {}) // What is left is a procedure's, which must run to its end.
		}
		return c.drain(rows, enough)
	})
	if c.meter.tripped() && !into.More() {
		return into.Overflow()
	}
	if into.More() && ctx.Err() == nil {
		return nil // The page is whole, however the rest ended.
	}
	return cmp.Or(unfit, err)
}

func (c *conn) collect(rows driver.Rows, into *sql.Collector) error {
	into.Columns(sql.Distinct(rows.Columns()))
	types := c.wire.types(rows)
	for cells := make([]driver.Value, len(types)); ; {
		if err := rows.Next(cells); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.meter.reset()
		wanted, err := into.Add(sql.SizeOf(cells), sql.NestedIn(cells), func(i int) value.Value { return decode(cells[i], types[i], c.limits) })
		if !wanted {
			return err
		}
	}
}

// drain reads all that the server still sends, and calls tooMuch once that is a
// lot. Closing the rows would read it too, but with no regard for a deadline.
func (c *conn) drain(rows driver.Rows, tooMuch func()) error {
	for size := 0; ; {
		c.meter.reset()
		cells := make([]driver.Value, len(rows.Columns()))
		err := rows.Next(cells)
		if size += sql.SizeOf(cells) + len(cells); size > spareBytes {
			tooMuch()
		}
		if sets, ok := rows.(driver.RowsNextResultSet); ok && errors.Is(err, io.EOF) {
			err = sets.NextResultSet()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// changes counts the rows that the last statement matched.
func (c *conn) changes(ctx context.Context) (changed int64, err error) {
	err = c.interruptible(ctx, func(ctx context.Context) error {
		row, err := c.wire.row(ctx, "SELECT ROW_COUNT()")
		if err == nil {
			changed, err = strconv.ParseInt(row[0], 10, 64)
		}
		return err
	})
	return changed, err
}
