package sqlwrite

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/tool"
)

// transaction is a writing SQL transaction. The statements that begin and
// commit one are in this file alone, which the read server does not link.
type transaction struct {
	session *sql.Session
}

// begin starts a transaction that the server itself bounds by the time left to
// ctx, so that a frozen replica cannot hold rows for long.
func begin(ctx context.Context, db *sql.DB, guarded bool) (*transaction, error) {
	statements, err := opening(db.Dialect(), sql.BoundOf(ctx), guarded)
	if err != nil {
		return nil, tool.AsError(err)
	}
	session, err := db.Begin(ctx, statements...)
	if err != nil {
		return nil, err
	}
	return &transaction{session: session}, nil
}

func opening(dialect sqltext.Dialect, bound time.Duration, guarded bool) ([]string, error) {
	switch dialect {
	case sqltext.Postgres:
		return []string{"BEGIN READ WRITE"}, nil // Package postgres adds the bounds.
	case sqltext.MySQL:
		// These take whole seconds, and package mysql resets them. Only MariaDB can bound a
		// change itself, and only it reads the comment.
		seconds := int64(max(math.Ceil(bound.Seconds()), 1))
		lockWait := int64(max((bound - bound/10).Seconds(), 1))
		statements := []string{
			fmt.Sprintf(`SET SESSION innodb_lock_wait_timeout = %[1]d, lock_wait_timeout = %[1]d,
				wait_timeout = %[2]d /*M! , max_statement_time = %[2]d */`, lockWait, seconds),
		}
		if guarded {
			// At this level a query locks all that it reads, in subqueries too, and the gaps between its rows.
			statements = append(statements, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
		}
		return append(statements, "START TRANSACTION READ WRITE"), nil
	case sqltext.SQLite:
		// A transaction that reads first could not wait for the write lock.
		return []string{"BEGIN IMMEDIATE"}, nil
	default:
		return nil, fmt.Errorf("no way to begin a write on %q", dialect)
	}
}

// commit ends the transaction. An error with certain means that it provably
// rolled back. After an error without, it may have committed.
func (t *transaction) commit(ctx context.Context) (certain bool, err error) {
	return t.session.Finish(ctx, "COMMIT")
}

// rollback undoes the transaction, or says why some of it may have lasted.
// After commit it changes nothing.
func (t *transaction) rollback() (doubt error) { return t.session.Rollback() }
