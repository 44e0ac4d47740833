package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

const savepoint = "SAVEPOINT postern"

// incompleteRollback is the warning that a table's engine has no transactions.
const incompleteRollback = "1196"

var (
	errNotTransactional = fmt.Errorf("%w: it changed a table whose engine cannot roll back", sql.ErrEscaped)
	errProcedureEnded   = fmt.Errorf("%w: a procedure committed or rolled back by itself", sql.ErrEscaped)
	// A receipt cannot settle this either, since the procedure may have rolled that back and then committed more.
	errProcedureLost = fmt.Errorf("%w, or may have: the connection was lost in a procedure", sql.ErrEscaped)
	errUnasked       = errors.New("the server could not be asked whether all of the write was rolled back")
)

// write is what is known of a writing transaction. On MySQL a rollback
// proves nothing by itself: it passes over MyISAM and its kin, and over what a
// procedure has committed.
type write struct {
	// unsettled is set from the first statement until the server confirms the end.
	unsettled bool
	changed   bool
	called    bool
	finished  bool
	// kept says why a rollback cannot undo everything.
	kept error
}

func (c *conn) Begin(ctx context.Context, statements []string) error {
	c.write = &write{}
	if c.readOnly {
		c.readOnly = false
		statements = slices.Concat([]string{"SET SESSION TRANSACTION READ WRITE"}, statements)
	}
	return c.wire.exec(ctx, statements...)
}

// watch runs a write's statement, and notes what it does to the transaction.
func (c *conn) watch(ctx context.Context, r sql.Request, statement func() error) error {
	// The server forgets a savepoint when its transaction ends.
	if r.Opaque {
		if err := c.wire.exec(ctx, savepoint); err != nil {
			return err
		}
	}
	w, changedBefore := c.write, c.write.changed
	w.unsettled, w.changed, w.called = true, w.changed || r.CountsRows || r.Opaque, w.called || r.Opaque
	err := statement()

	ctx, cancel := sql.Cleanup()
	defer cancel()
	if err != nil {
		c.readWarnings(ctx) // After a deadlock, the server has already rolled back.
	}
	if !r.Opaque {
		return err
	}
	switch releaseErr := c.wire.exec(ctx, "RELEASE "+savepoint); {
	case releaseErr == nil:
	case c.Broken():
		w.kept = errProcedureLost
		return cmp.Or(err, releaseErr)
	default:
		w.kept = errProcedureEnded
		if changedBefore { // That change may be gone, so the write cannot succeed.
			return cmp.Or(err, errProcedureEnded)
		}
	}
	return err
}

func (c *conn) readWarnings(ctx context.Context) {
	warnings, err := c.wire.texts(ctx, "SHOW WARNINGS")
	// The server lists no more than max_error_count, which a login may not raise.
	count, countErr := c.wire.row(ctx, "SHOW COUNT(*) WARNINGS")
	switch {
	case slices.ContainsFunc(warnings, func(warning []string) bool { return warning[1] == incompleteRollback }):
		c.write.kept = errNotTransactional
	case err != nil || countErr != nil || count[0] != strconv.Itoa(len(warnings)):
		c.write.kept = cmp.Or(c.write.kept, errUnasked)
	}
}

func (c *conn) Finish(ctx context.Context, statement string) (bool, error) {
	err := c.wire.exec(ctx, statement)
	if err == nil {
		c.write.unsettled, c.write.finished = false, true
		return true, nil
	}
	// A cluster reports a conflict only now. Any other error may follow a commit.
	c.readWarnings(ctx)
	refusal, refused := errors.AsType[*sql.Refusal](err)
	return refused && refusal.In("40"), err
}

func (c *conn) rollbackWrite(ctx context.Context) error {
	if !c.write.finished {
		if err := c.wire.exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
	}
	if c.write.unsettled {
		c.readWarnings(ctx)
		c.write.unsettled = false
	}
	if c.write.called {
		c.Close() // A procedure may have left settings, variables or locks behind.
		return nil
	}
	// The statements that begin a write can bound it only through the session.
	return c.wire.exec(ctx, `SET SESSION wait_timeout = DEFAULT, lock_wait_timeout = DEFAULT,
		innodb_lock_wait_timeout = DEFAULT /*M! , max_statement_time = DEFAULT */`)
}

func (c *conn) Control(ctx context.Context, statements ...string) error {
	return c.wire.exec(ctx, statements...)
}

func (c *conn) Doubt() error {
	switch {
	case c.write == nil:
		return nil
	case c.write.unsettled:
		return cmp.Or(c.write.kept, errUnasked)
	default:
		return c.write.kept
	}
}
