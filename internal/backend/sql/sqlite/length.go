package sqlite

import (
	"cmp"
	"context"
	stdsql "database/sql"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

// SQLite runs in this process, and loads a value whole before any of it can be
// counted. So a read that meets a long value starts again when it is its turn.
const shortValue = 1 << 20

var longValuesTurn = make(chan struct{}, 1)

// longestValue lets a statement take a part of a value that no reply could hold.
func longestValue(within value.Limits) int {
	const sqlitesOwn = 1_000_000_000
	return min(4*max(within.ReplyBytes, value.DefaultLimits().ReplyBytes), sqlitesOwn)
}

// usualLength is the longest for a connection that writes, since its statements must not start again.
func (c *conn) usualLength() int {
	if c.mayWrite {
		return longestValue(c.limits)
	}
	return shortValue
}

func isTooLong(err error) bool {
	refusal, ok := errors.AsType[*sql.Refusal](err)
	return ok && refusal.SQLState == generalState(sqlite3.SQLITE_TOOBIG)
}

// withLongValues waits for its turn, and runs f.
func (c *conn) withLongValues(ctx context.Context, f func() error) error {
	select {
	case longValuesTurn <- struct{}{}:
		defer func() { <-longValuesTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := limitLength(ctx, c.wire, longestValue(c.limits)); err != nil {
		return err
	}
	return cmp.Or(f(), limitLength(context.WithoutCancel(ctx), c.wire, c.usualLength()))
}

func limitLength(ctx context.Context, wire driver.Conn, bytes int) error {
	// The driver sets a limit only through database/sql.
	lender := stdsql.OpenDB(lent{wire})
	defer lender.Close()
	borrowed, err := lender.Conn(ctx)
	if err != nil {
		return err
	}
	defer borrowed.Close()
	_, err = sqlite.Limit(borrowed, sqlite3.SQLITE_LIMIT_LENGTH, bytes)
	return err
}

// lent is a connection that database/sql may use and cannot close, and its own connector.
type lent struct{ driver.Conn }

func (l lent) Connect(context.Context) (driver.Conn, error) { return l, nil }
func (l lent) Unwrap() driver.Conn                          { return l.Conn }
func (lent) Driver() driver.Driver                          { return sharedOpener() }
func (lent) Close() error                                   { return nil }
