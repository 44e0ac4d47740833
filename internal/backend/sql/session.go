package sql

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
)

// Session is one transaction, for one goroutine. After any error it runs
// nothing more, and can only be rolled back.
//
// The errors of a Session, and of the methods that return one, are *tool.Error.
type Session struct {
	db   *DB
	held *slot
	// movable is set while a read has no snapshot to lose by changing its
	// connection.
	movable bool
	writes  bool
	// begin begins its transaction on a connection.
	begin func(context.Context, Conn) error
	// over says why the session can run nothing more.
	over error
	// doubt says why some of a write may have outlasted its rollback.
	doubt error
	// columns names the columns of the statement described, for its total.
	described *sqltext.Statement
	columns   []string
}

// Read begins a read-only snapshot transaction, which Close rolls back.
func (db *DB) Read(ctx context.Context) (*Session, error) {
	s := &Session{db: db, movable: true, begin: func(ctx context.Context, c Conn) error { return c.BeginRead(ctx) }}
	return s.open(ctx)
}

func (s *Session) open(ctx context.Context) (*Session, error) {
	if err := s.start(ctx, func(Conn) error { return nil }); err != nil {
		return nil, explain(ctx, err)
	}
	return s, nil
}

// Begin opens a session with the caller's own statements, which must begin a
// transaction and be safe to repeat on another connection. It needs ReadWrite.
func (db *DB) Begin(ctx context.Context, statements ...string) (*Session, error) {
	if db.options.Access != ReadWrite {
		return nil, explain(ctx, errors.New("the database was opened for reading alone"))
	}
	s := &Session{db: db, writes: true}
	s.begin = func(ctx context.Context, c Conn) error { return s.noteDemotion(c.Begin(ctx, statements)) }
	return s.open(ctx)
}

// Finish ends a session from Begin with the caller's own statement, and closes
// it. With an error, certain means that the transaction was undone; otherwise
// the statement may have taken effect.
func (s *Session) Finish(ctx context.Context, statement string) (certain bool, err error) {
	certain, err = s.finish(ctx, statement)
	doubt := s.Rollback()
	if err != nil && doubt != nil {
		return false, errors.Join(err, doubt)
	}
	return certain, err
}

func (s *Session) finish(ctx context.Context, statement string) (certain bool, err error) {
	switch {
	case errors.Is(s.over, errFinished):
		return false, explain(ctx, s.over)
	case !s.writes:
		return true, explain(ctx, errors.New("a read can only be rolled back"))
	case s.over != nil:
		return true, explain(ctx, s.over)
	case ctx.Err() != nil:
		return true, explain(ctx, ctx.Err())
	}
	s.over = errFinished
	if certain, err = s.held.Value().Finish(ctx, statement); err != nil {
		return certain, explain(ctx, s.blameConnection(err))
	}
	return true, nil
}

// Control runs the caller's own statements on savepoints, in a session from Begin. It may
// follow an error, and its success vouches that the transaction can go on.
func (s *Session) Control(ctx context.Context, statements ...string) error {
	if !s.writes || s.held == nil {
		return explain(ctx, errClosed)
	}
	if s.over = s.held.Value().Control(ctx, statements...); s.over != nil {
		return explain(ctx, s.over)
	}
	return nil
}

// Rollback is Close for a write that did not finish. Its error, which is for
// the log, says why some of the write may have taken effect all the same.
func (s *Session) Rollback() (doubt error) {
	s.Close()
	return s.doubt
}

// Close rolls back whatever is unfinished. It may be called more than once.
func (s *Session) Close() {
	if s.over == nil {
		s.over = errClosed
	}
	s.release()
}

// start takes a connection, begins the transaction and runs first, passing over connections that
// died in the pool.
func (s *Session) start(ctx context.Context, first func(Conn) error) (err error) {
	for {
		if s.held, err = s.db.acquire(ctx); err != nil {
			return err
		}
		if err = s.begin(ctx, s.held.Value()); err == nil {
			if err = first(s.held.Value()); err == nil {
				return nil
			}
		}
		stale := s.stale(ctx, err)
		err = s.blameConnection(err)
		s.release()
		if !stale {
			return err
		}
	}
}

func (s *Session) stale(ctx context.Context, err error) bool {
	c := s.held.Value()
	return c.rested && (c.Broken() || c.demoted) && ctx.Err() == nil && !IsUnfit(err)
}

// noteDemotion gives up a connection whose server takes no writes, as after a
// failover. A new one may reach the server that does.
func (s *Session) noteDemotion(err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.In(ReadOnlyState) && !errors.Is(err, ErrRaised) {
		s.held.Value().demoted = true
		s.db.pool.slots.Reset() // The others are likely to lead there too.
	}
	return err
}

func (s *Session) blameConnection(err error) error {
	if c := s.held.Value(); err != nil && (c.Broken() || c.demoted) {
		return fmt.Errorf("%w: %w", errNoConnection, err)
	}
	return err
}

// run executes a statement, and keeps the rows in the window.
func (s *Session) run(ctx context.Context, r Request, keep window) (Rows, error) {
	if s.over != nil {
		return Rows{}, explain(ctx, s.over)
	}
	var rows Rows
	err := s.use(ctx, func(c Conn) error {
		into := Collector{ctx: ctx, skip: keep.skip, limit: keep.limit, room: s.db.options.Limits.ReplyBytes}
		changed, err := c.Run(ctx, r, &into)
		if err == nil && s.writes && c.Broken() {
			return ErrTooLarge // The page was cut short, at the cost of the transaction.
		}
		rows = into.result(changed)
		if s.writes && (!r.Apart || errors.Is(err, ErrNotBegun)) { // A preview is read-only by design.
			return s.noteDemotion(err)
		}
		return err
	})
	if err != nil {
		s.over = err
		return Rows{}, explain(ctx, r.blame(err))
	}
	// A row too long to be received ends its page and its connection. The rest
	// of the read goes on in a new snapshot.
	s.movable = !s.writes && s.held.Value().Broken()
	return rows, nil
}

// use runs f on the session's connection, or on another if that one proves dead and
// the session is movable or had not begun. Nothing commits on the one that it leaves.
func (s *Session) use(ctx context.Context, f func(Conn) error) error {
	if c := s.held.Value(); !s.movable || !c.Broken() {
		if err := f(c); err == nil || (!s.movable && !errors.Is(err, ErrNotBegun)) || !s.stale(ctx, err) {
			return s.blameConnection(err)
		}
	}
	s.release()
	return s.start(ctx, f)
}

func (s *Session) release() {
	if s.held == nil {
		return
	}
	held, c := s.held, s.held.Value()
	s.held = nil
	reusable := !c.Broken() && c.Rollback() == nil && !c.Broken()
	s.doubt = c.Doubt()
	if !reusable || c.demoted {
		held.Destroy()
		return
	}
	c.rested = true
	held.Release()
}
