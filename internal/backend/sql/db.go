// Package sql runs a catalog's SQL on PostgreSQL, MySQL and SQLite: it pools
// connections, binds values, pages rows, and proves a login read-only.
//
// Every transaction that this package begins by itself is read-only and is
// rolled back. The statements that begin and commit a write come from
// package sqlwrite, through [DB.Begin] and [Session.Finish].
package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	connectTimeout = 10 * time.Second
	cleanupTimeout = 2 * time.Second
	// MaxPrepared bounds the statements that one connection keeps.
	MaxPrepared = 256
	// MessageSlack is what one message may take beyond the limit on a reply.
	MessageSlack = 1 << 20
)

// Cleanup returns the context of what is sent after a call has ended.
func Cleanup() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), cleanupTimeout)
}

// BoundOf is how long a server should let a write that begins now go on.
func BoundOf(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return time.Minute
}

// Access is what a DB may do.
type Access int

const (
	// ProvenReadOnly serves a login only after proving that it cannot write.
	ProvenReadOnly Access = iota
	// ReadOnly gives read-only sessions under a login that may write.
	ReadOnly
	// ReadWrite also allows [DB.Begin].
	ReadWrite
)

// Options configure a DB.
type Options struct {
	Dialect sqltext.Dialect
	Dial    Dial
	// DSN is asked for each session, so that secrets rotate. For SQLite
	// it is the absolute path of a file, which is never created.
	DSN    func() (string, error)
	Access Access
	// Connections defaults to sqlspec.DefaultConnections.
	Connections int
	// Waived names the extensions' tables whose grants to PUBLIC the proof passes over.
	Waived []string
	// Limits defaults to value.DefaultLimits.
	Limits value.Limits
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// DB is a pool of connections under one login. It is safe for concurrent use.
type DB struct {
	options Options
	pool    *pool
	proof   proof
	now     func() time.Time
	// letGo gives up one hold on the DB, and reports whether that was the last.
	letGo func() bool
	// unlockable holds the previews whose rows the database would not lock.
	unlockable *lru.Cache[string, struct{}]
}

// Open returns a DB that connects when it is first used.
func Open(options Options) *DB {
	options.Limits = cmp.Or(options.Limits, value.DefaultLimits())
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	db := &DB{options: options, now: time.Now, letGo: func() bool { return true }}
	// This fails only for a size below one.
	db.unlockable, _ = lru.New[string, struct{}](MaxPrepared)
	db.pool = newPool(cmp.Or(options.Connections, sqlspec.DefaultConnections), db.connect, options.Logger)
	return db
}

// Dialect is the kind of database.
func (db *DB) Dialect() sqltext.Dialect { return db.options.Dialect }

// Check makes a new connection and, under ProvenReadOnly, a new proof. Its
// error is for an operator: a *WritableError, a *ConfigError, or the reason
// why the database cannot be reached.
func (db *DB) Check(ctx context.Context) error {
	db.proof.forget()
	db.unlockable.Purge()
	c, err := db.connect(ctx)
	if err != nil {
		return err
	}
	c.Close()
	return nil
}

// Close waits for open sessions to end, and closes every connection, unless
// another catalog still holds the DB.
func (db *DB) Close() {
	if db.letGo() {
		db.pool.close()
	}
}

func (db *DB) connect(ctx context.Context) (*pooled, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	dsn, err := db.options.DSN()
	if err != nil {
		return nil, fmt.Errorf("read the DSN: %w", err)
	}
	c, err := db.options.Dial(ctx, dsn, db.options)
	if err != nil {
		return nil, err
	}
	if err := db.prove(ctx, c, dsn); err != nil {
		c.Close()
		if _, writable := errors.AsType[*WritableError](err); writable {
			// The connections that were proved earlier share the login.
			db.pool.slots.Reset()
		}
		return nil, err
	}
	return &pooled{Conn: c, dsn: dsn, opened: db.now()}, nil
}

// acquire passes over a connection that is old, or whose DSN has been replaced,
// as its login may have been revoked.
func (db *DB) acquire(ctx context.Context) (*slot, error) {
	for {
		held, err := db.pool.acquire(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNoConnection, err)
		}
		c := held.Value()
		// A file that cannot be read is being replaced, and its DSN holds until it has been.
		dsn, err := db.options.DSN()
		if (err != nil || dsn == c.dsn) && db.now().Sub(c.opened) < connectionLife {
			return held, nil
		}
		held.Destroy()
	}
}
