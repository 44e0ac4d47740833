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
	"github.com/jackc/puddle/v2"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	maxConnections = 16
	// connectionLife bounds how long a rotated secret or an old proof is used.
	connectionLife = 5 * time.Minute
	connectTimeout = 10 * time.Second
	// CleanupTimeout bounds what is sent after a call has ended.
	CleanupTimeout = 2 * time.Second
	// MaxPrepared bounds the statements that one connection keeps.
	MaxPrepared = 256
	// MessageSlack is what one message may take beyond the limit on a reply.
	MessageSlack = 1 << 20
)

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
	// DSN is asked for each new connection, so that secrets rotate. For SQLite
	// it is the absolute path of a file, which is never created.
	DSN    func() (string, error)
	Access Access
	// Limits defaults to value.DefaultLimits.
	Limits value.Limits
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// DB is a pool of connections under one login. It is safe for concurrent use.
type DB struct {
	options Options
	pool    *puddle.Pool[*pooled]
	proof   proof
	now     func() time.Time
	// unlockable holds the previews whose rows the database would not lock.
	unlockable *lru.Cache[string, struct{}]
}

type pooled struct {
	Conn
	opened time.Time
	// rested is set once the connection has lain in the pool, where its server
	// may have gone away unnoticed.
	rested bool
}

// Open returns a DB that connects when it is first used.
func Open(options Options) *DB {
	options.Limits = cmp.Or(options.Limits, value.DefaultLimits())
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	db := &DB{options: options, now: time.Now}
	// These fail only for a size below one.
	db.unlockable, _ = lru.New[string, struct{}](MaxPrepared)
	db.pool, _ = puddle.NewPool(&puddle.Config[*pooled]{
		Constructor: db.connect,
		Destructor:  func(c *pooled) { c.Close() },
		MaxSize:     maxConnections,
	})
	return db
}

// Dialect is the kind of database.
func (db *DB) Dialect() sqltext.Dialect { return db.options.Dialect }

// Check makes a new connection and, under ProvenReadOnly, a new proof. Its
// error is for an operator: a *WritableError, a *ConfigError, or the reason
// why the database cannot be reached.
func (db *DB) Check(ctx context.Context) error {
	db.proof.forget()
	c, err := db.connect(ctx)
	if err != nil {
		return err
	}
	c.Close()
	return nil
}

// Close waits for open sessions to end, and closes every connection.
func (db *DB) Close() { db.pool.Close() }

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
			db.pool.Reset()
		}
		return nil, err
	}
	return &pooled{Conn: c, opened: db.now()}, nil
}

func (db *DB) acquire(ctx context.Context) (*puddle.Resource[*pooled], error) {
	for {
		held, err := db.pool.Acquire(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNoConnection, err)
		}
		if db.now().Sub(held.Value().opened) < connectionLife {
			return held, nil
		}
		held.Destroy()
	}
}
