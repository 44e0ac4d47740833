package sql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strconv"

	"github.com/postern-mcp/postern/internal/value"
)

// spareBytes is how much of an unwanted result is read, rather than stopped.
const spareBytes = 64 << 10

func (c *mysqlConn) run(ctx context.Context, r request, into *collector) (int64, error) {
	sql, arguments, err := bindMySQL(r)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return 0, err
	}
	execute := func() error { return mysqlError(c.execute(ctx, sql, arguments, into)) }
	if c.write != nil {
		err = c.watch(ctx, r, execute)
	} else {
		err = execute()
	}
	switch {
	case err != nil:
		c.prepared.Remove(sql) // The failure may come of a schema that has changed.
		return 0, err
	case !r.countsRows:
		return 0, nil
	case len(into.names) > 0: // RETURNING gives a row for each, and no count.
		return int64(len(into.rows)), nil
	default:
		return c.changes(ctx)
	}
}

func (c *mysqlConn) prepare(ctx context.Context, sql string) (driver.StmtQueryContext, error) {
	statement, ok := c.prepared.Get(sql)
	if !ok {
		// Preparing waits for a table's metadata lock.
		if err := c.interruptible(ctx, func(ctx context.Context) (err error) {
			if statement, err = c.wire.PrepareContext(ctx, sql); err == nil {
				c.prepared.Add(sql, statement)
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

func (c *mysqlConn) execute(ctx context.Context, sql string, arguments []driver.NamedValue, into *collector) error {
	statement, err := c.prepare(ctx, sql)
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
		if err := c.collect(rows, into); isUnfit(err) {
			unfit = err
		} else if err != nil {
			return err
		}
		if unfit == nil && !into.more {
			return c.drain(rows, func() {}) // What is left is a procedure's, which must run to its end.
		}
		return c.drain(rows, enough)
	})
	if c.meter.tripped() && !into.more {
		return into.overflow()
	}
	if into.more && ctx.Err() == nil {
		return nil // The page is whole, however the rest ended.
	}
	return cmp.Or(unfit, err)
}

func (c *mysqlConn) collect(rows driver.Rows, into *collector) error {
	into.columns(distinct(rows.Columns()))
	types := c.wire.types(rows)
	for cells := make([]driver.Value, len(types)); ; {
		if err := rows.Next(cells); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.meter.reset()
		wanted, err := into.add(sizeOf(cells), nestedIn(cells), func(i int) value.Value { return decodeMySQL(cells[i], types[i], c.limits) })
		if !wanted {
			return err
		}
	}
}

// drain reads all that the server still sends, and calls tooMuch once that is a
// lot. Closing the rows would read it too, but with no regard for a deadline.
func (c *mysqlConn) drain(rows driver.Rows, tooMuch func()) error {
	for size := 0; ; {
		c.meter.reset()
		cells := make([]driver.Value, len(rows.Columns()))
		err := rows.Next(cells)
		if size += sizeOf(cells) + len(cells); size > spareBytes {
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
func (c *mysqlConn) changes(ctx context.Context) (changed int64, err error) {
	err = c.interruptible(ctx, func(ctx context.Context) error {
		row, err := c.wire.row(ctx, "SELECT ROW_COUNT()")
		if err == nil {
			changed, err = strconv.ParseInt(row[0], 10, 64)
		}
		return err
	})
	return changed, err
}
