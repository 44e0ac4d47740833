// Package chain keeps a signed, hash-linked chain of records in PostgreSQL or
// SQLite, and verifies it, there or in an export, with the public key alone.
// Package audit is its public front, so the types that it aliases are public too.
//
// The chain is also where replicas agree. A [Guard] sees every earlier record
// and decides on the next one while no other replica can append.
package chain

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"math"
	"time"
)

// Options says where a chain is kept and who signs it.
type Options struct {
	// Store is postgres://…, postgresql://… or sqlite:PATH.
	Store string
	// SigningKey signs each batch. Without one the chain is read-only, and
	// creates nothing.
	SigningKey ed25519.PrivateKey
	// Logger is told of each signed head, and of faults that an operator must
	// see. It may be nil.
	Logger *slog.Logger
}

// timeouts bounds every wait.
type timeouts struct {
	// frozen is how long a silent replica may hold the lock. It is shorter than
	// lock, so that the other replicas outlast it.
	frozen time.Duration
	// lock is the wait for the lock.
	lock time.Duration
	// step is one exchange with the store, or the guards and insert of one batch.
	step time.Duration
	// settle is the search for the outcome of a commit whose reply was lost.
	settle time.Duration
	// queue is an entry's wait for its batch.
	queue time.Duration
}

func defaultTimeouts() timeouts {
	return timeouts{
		frozen: 5 * time.Second,
		lock:   8 * time.Second,
		step:   10 * time.Second,
		settle: 15 * time.Second,
		queue:  30 * time.Second,
	}
}

// Chain is one replica's handle on a chain. It is safe for concurrent use.
type Chain struct {
	store *store
	// writer is nil when the chain is read-only.
	writer *writer
}

// Open checks the options and does not connect, so a store that is down is no
// error here. First use connects, and creates the tables if they are missing.
func Open(_ context.Context, options Options) (*Chain, error) {
	return open(options, defaultTimeouts())
}

func open(options Options, within timeouts) (*Chain, error) {
	writable := options.SigningKey != nil
	if writable && len(options.SigningKey) != ed25519.PrivateKeySize {
		return nil, errors.New("the audit signing key is not an Ed25519 private key")
	}
	s, err := openStore(options.Store, writable, within)
	if err != nil {
		return nil, err
	}
	c := &Chain{store: s}
	if writable {
		c.writer = startWriter(s, options.SigningKey, cmp.Or(options.Logger, slog.New(slog.DiscardHandler)))
	}
	return c, nil
}

// beforeAll is below any number that a row can have, even one put there by hand.
const beforeAll = math.MinInt64

// Ping reports whether the store answers, has its tables and ends in a record that this
// build can read, and whether this replica still trusts it and can write to it.
func (c *Chain) Ping(ctx context.Context) error {
	if c.writer == nil {
		return c.store.check(ctx)
	}
	if err := c.writer.halted(); err != nil {
		return err
	}
	fault := c.writer.fault.Load()
	if err := c.store.check(ctx); err != nil || fault == nil {
		return err
	}
	// A store with a full disk still answers, so only a write shows that it has mended.
	appended := make(chan error, 1)
	go func() {
		_, err := c.Append(ctx, Entry{Record: Record{Event: Heartbeat}})
		appended <- err
	}()
	select {
	case err := <-appended:
		return err
	case <-ctx.Done():
		return notRecorded(*fault)
	}
}

// Close finishes the batch under way, refuses the entries that are still
// queued, and closes the connections.
func (c *Chain) Close() error {
	if c.writer != nil {
		c.writer.stop()
	}
	return c.store.close()
}
