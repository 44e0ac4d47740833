package effect

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sqldb"
	"github.com/postern-mcp/postern/internal/backend/sqldb/sqltext"
	"github.com/postern-mcp/postern/tool"
)

// defaultBound limits a transaction whose context has no deadline.
const defaultBound = time.Minute

// transaction is a writing SQL transaction. The statements that begin and
// commit one are in this file alone, which the read server does not link.
type transaction struct {
	session *sqldb.Session
}

// begin starts a transaction that the server itself bounds by the time left to
// ctx, so that a frozen replica cannot hold rows for long.
func begin(ctx context.Context, db *sqldb.DB) (*transaction, error) {
	bound := defaultBound
	if deadline, ok := ctx.Deadline(); ok {
		bound = time.Until(deadline)
	}
	statements, err := opening(db.Dialect(), bound)
	if err != nil {
		return nil, tool.AsError(err)
	}
	session, err := db.Begin(ctx, statements...)
	if err != nil {
		return nil, err
	}
	return &transaction{session: session}, nil
}

func opening(dialect sqltext.Dialect, bound time.Duration) ([]string, error) {
	switch dialect {
	case sqltext.Postgres:
		return []string{
			"BEGIN READ WRITE",
			setTimeout("statement_timeout", bound),
			// A little sooner, so that a wait for a lock is reported as one.
			setTimeout("lock_timeout", bound-bound/10),
			setTimeout("idle_in_transaction_session_timeout", bound),
		}, nil
	case sqltext.SQLite:
		// A transaction that reads first could not wait for the write lock.
		return []string{"BEGIN IMMEDIATE"}, nil
	default:
		return nil, fmt.Errorf("no way to begin a write on %q", dialect)
	}
}

// setTimeout never sets 0, which would turn the timeout off.
func setTimeout(setting string, d time.Duration) string {
	return fmt.Sprintf("SET LOCAL %s = %d", setting, min(max(d.Milliseconds(), 1), math.MaxInt32))
}

// commit ends the transaction. An error with certain means that it provably
// rolled back. After an error without, it may have committed.
func (t *transaction) commit(ctx context.Context) (certain bool, err error) {
	return t.session.Finish(ctx, "COMMIT")
}

// rollback undoes the transaction. After commit it does nothing.
func (t *transaction) rollback() { t.session.Close() }
