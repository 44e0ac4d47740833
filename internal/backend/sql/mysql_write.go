package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// incompleteRollback is the warning that a table's engine has no transactions.
const incompleteRollback = "1196"

// ErrEscaped marks a doubt that rests on evidence: the server has shown that
// the write was not all one transaction.
var ErrEscaped = errors.New("the write escaped its transaction")

var (
	errNotTransactional = fmt.Errorf("%w: it changed a table whose engine cannot roll back", ErrEscaped)
	errProcedureEnded   = fmt.Errorf("%w: a procedure committed or rolled back by itself", ErrEscaped)
	errUnasked          = errors.New("the server could not be asked whether all of the write was rolled back")
)

// mysqlWrite is what is known of a writing transaction. On MySQL a rollback
// proves nothing by itself: it passes over MyISAM and its kin, and over what a
// procedure has committed.
type mysqlWrite struct {
	// unsettled is set from the first statement until the server confirms the end.
	unsettled bool
	changed   bool
	called    bool
	// kept says why a rollback cannot undo everything.
	kept error
}

func (c *mysqlConn) begin(ctx context.Context, statements []string) error {
	c.write = &mysqlWrite{}
	if c.readOnly {
		c.readOnly = false
		statements = slices.Concat([]string{"SET SESSION TRANSACTION READ WRITE"}, statements)
	}
	return c.wire.exec(ctx, statements...)
}

// watch runs a write's statement, and notes what it does to the transaction.
func (c *mysqlConn) watch(ctx context.Context, r request, statement func() error) error {
	// The server forgets a savepoint when its transaction ends.
	if r.opaque {
		if err := c.wire.exec(ctx, savepoint); err != nil {
			return err
		}
	}
	w, changedBefore := c.write, c.write.changed
	w.unsettled, w.changed, w.called = true, w.changed || r.countsRows || r.opaque, w.called || r.opaque
	err := statement()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err != nil {
		c.readWarnings(ctx) // After a deadlock, the server has already rolled back.
	}
	if !r.opaque {
		return err
	}
	switch releaseErr := c.wire.exec(ctx, "RELEASE "+savepoint); {
	case releaseErr == nil:
	case c.broken():
		w.kept = cmp.Or(w.kept, errUnasked)
		return cmp.Or(err, releaseErr)
	default:
		w.kept = errProcedureEnded
		if changedBefore { // That change may be gone, so the write cannot succeed.
			return cmp.Or(err, errProcedureEnded)
		}
	}
	return err
}

func (c *mysqlConn) readWarnings(ctx context.Context) {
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

func (c *mysqlConn) finish(ctx context.Context, statement string) (bool, error) {
	err := c.wire.exec(ctx, statement)
	if err == nil {
		c.write.unsettled = false
		return true, nil
	}
	// A cluster reports a conflict only now. Any other error may follow a commit.
	c.readWarnings(ctx)
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && refusal.in("40"), err
}

func (c *mysqlConn) rollbackWrite(ctx context.Context) error {
	if err := c.wire.exec(ctx, "ROLLBACK"); err != nil {
		return err
	}
	if c.write.unsettled {
		c.readWarnings(ctx)
		c.write.unsettled = false
	}
	if c.write.called {
		c.close() // A procedure may have left settings, variables or locks behind.
		return nil
	}
	// The statements that begin a write can bound it only through the session.
	return c.wire.exec(ctx, `SET SESSION wait_timeout = DEFAULT, lock_wait_timeout = DEFAULT,
		innodb_lock_wait_timeout = DEFAULT /*M! , max_statement_time = DEFAULT */`)
}

func (c *mysqlConn) doubt() error {
	switch {
	case c.write == nil:
		return nil
	case c.write.unsettled:
		return cmp.Or(c.write.kept, errUnasked)
	default:
		return c.write.kept
	}
}
