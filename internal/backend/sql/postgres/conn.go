// Package postgres is a connection to PostgreSQL.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/pooler"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
	// txIdle and txOpen are the protocol's transaction states.
	txIdle, txOpen = 'I', 'T'
)

// conn speaks the extended protocol alone, in which the server refuses
// a text that holds several statements.
type conn struct {
	wire   *pgconn.PgConn
	limits value.Limits
	// shared is set behind a pooler, where each transaction may run in another
	// session. It then makes its own settings, and no statement has a name.
	shared bool
	// beginsRead is set while a read's BEGIN waits to go with its first statement.
	beginsRead bool
	// opening is what began a write, until its first statement has run.
	opening []string
	// unsent is that too, while it waits to go with the first statement.
	unsent []string
	// saved is set while the savepoint of the last exchange stands.
	saved     bool
	abandoned bool
	// bound is what the session's timeouts go by, and nextBound what they will once the write commits. 0 is unknown.
	bound, nextBound int64

	prepared *simplelru.LRU[string, *prepared]
	// evicted names statements that the server has yet to be told to drop.
	evicted []string
	types   map[uint32]dataType
}

// Dial implements sql.Dial.
func Dial(ctx context.Context, dsn string, options sql.Options) (sql.Conn, error) {
	config, err := parseDSN(dsn, options.Limits)
	if err != nil {
		return nil, err
	}
	wire, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, connectError(err)
	}
	c := &conn{wire: wire, limits: options.Limits, types: map[uint32]dataType{}}
	// NewLRU fails only for a size below one.
	c.prepared, _ = simplelru.NewLRU(sql.MaxPrepared, func(_ string, p *prepared) { c.evict(p) })
	if c.shared, err = pooler.SetUp(ctx, wire, sessionSettings(options.Access)); err != nil {
		c.Close()
		return nil, fmt.Errorf("set up the connection: %w", refusalOf(err))
	}
	return c, nil
}

func connectError(err error) error {
	// The outer error quotes parts of the DSN, and in a mistyped one those
	// may be parts of the password.
	if outer, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = outer.Unwrap()
	}
	switch {
	case pooler.RefusesParameter(err):
		return &sql.ConfigError{Message: "the DSN has a server setting that its pooler does not pass on; remove it, and give it to the login with ALTER ROLE … SET"}
	case pooler.IsFull(err):
		return fmt.Errorf("%w: %w", sql.ErrFull, refusalOf(err))
	default:
		return fmt.Errorf("connect to PostgreSQL: %w", refusalOf(err))
	}
}

func parseDSN(dsn string, within value.Limits) (*pgconn.Config, error) {
	const form = "write it as postgres://user:password@host:5432/database, with any special character in the password percent-encoded"
	if strings.TrimSpace(dsn) == "" {
		return nil, &sql.ConfigError{Message: "the DSN is empty; " + form}
	}
	// The driver's error is dropped, since it can quote the password.
	config, err := pgconn.ParseConfig(dsn)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &sql.ConfigError{Message: fmt.Sprintf("the DSN names a file that cannot be read (%v); fix its path", file)}
	}
	if err != nil {
		return nil, &sql.ConfigError{Message: "the DSN does not parse; " + form}
	}
	config.MaxProtocolMessageBodyLen = within.ReplyBytes + sql.MessageSlack
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "postern"
	}
	return config, nil
}

func (c *conn) BeginRead(context.Context) error {
	c.beginsRead = true
	return nil
}

func (c *conn) Begin(ctx context.Context, statements []string) error {
	c.opening = slices.Concat(statements, c.timeouts(sql.BoundOf(ctx)), c.localSettings())
	c.unsent = c.opening
	return nil
}

func (c *conn) Finish(ctx context.Context, statement string) (bool, error) {
	if c.unsent != nil {
		return true, nil // Nothing has begun.
	}
	tag, err := c.wire.ExecParams(ctx, statement, nil, nil, nil, nil).Close()
	if err == nil && tag.String() == "ROLLBACK" {
		return true, errors.New("the server rolled the transaction back")
	}
	if c.bound = 0; err == nil { // An error may follow a commit.
		c.bound = c.nextBound
	}
	if refusal, ok := errors.AsType[*sql.Refusal](refusalOf(err)); ok {
		// A server in trouble may report that after it has committed. One that
		// ended an idle transaction never read the statement.
		answered := !c.Broken() && !refusal.In("08", "40003", "53", "57", "58", "XX")
		return answered || refusal.In("25P03"), refusalOf(err)
	}
	return err == nil || pgconn.SafeToRetry(err), err
}

func (c *conn) Rollback() error {
	c.beginsRead, c.opening, c.unsent, c.saved = false, nil, nil, false
	if c.wire.TxStatus() == txIdle {
		return nil
	}
	ctx, cancel := sql.Cleanup()
	defer cancel()
	_, err := c.wire.ExecParams(ctx, "ROLLBACK", nil, nil, nil, nil).Close()
	return err
}

func (c *conn) Control(ctx context.Context, statements ...string) error {
	statements = slices.Concat(c.unsent, statements)
	c.opening, c.unsent, c.saved = nil, nil, false // So no retry starts the transaction over, or looks for a savepoint that is gone.
	return c.exec(ctx, statements...)
}

func (c *conn) Doubt() error { return nil }

func (c *conn) Broken() bool { return c.abandoned || c.wire.IsClosed() }

// abandon gives up the connection rather than read the rest of a reply.
func (c *conn) abandon() {
	c.abandoned = true
	_ = c.wire.Conn().Close()
}

func (c *conn) Close() {
	ctx, cancel := sql.Cleanup()
	defer cancel()
	_ = c.wire.Close(ctx)
	// When a context ends, the driver cancels the statement in the background.
	select {
	case <-c.wire.CleanupDone():
	case <-ctx.Done():
	}
}

// exec runs statements that have no parameters, in one round trip.
func (c *conn) exec(ctx context.Context, statements ...string) error {
	_, err := c.query(ctx, statements...)
	return err
}

func (c *conn) query(ctx context.Context, statements ...string) ([]*pgconn.Result, error) {
	var batch pgconn.Batch
	for _, statement := range statements {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	results, err := c.wire.ExecBatch(ctx, &batch).ReadAll()
	return results, refusalOf(err)
}

// refusalOf turns the server's error into a Refusal. It drops DETAIL,
// which quotes whole rows.
func refusalOf(err error) error {
	sent, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	refusal := &sql.Refusal{SQLState: sent.Code, Constraint: sent.ConstraintName, Message: sent.Message}
	refusal.InParameter = strings.Contains(sent.Where, "portal parameter $")
	if sent.Routine == "exec_stmt_raise" { // RAISE may give any code that it likes.
		return fmt.Errorf("%w: %w", sql.ErrRaised, refusal)
	}
	return refusal
}
