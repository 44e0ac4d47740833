package chain

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/internal/wait/coalesce"
)

const (
	maxReaders  = 8
	maxAttempts = 8
	retryDelay  = 10 * time.Millisecond
	fullDelay   = 50 * time.Millisecond
)

// store is the connections to the database that holds the chain.
type store struct {
	dialect
	within   timeouts
	writable bool
	// The writer has a pool of its own, so that readers cannot starve it.
	readers, writer pool
	// lookUps gathers the marks that views begin with.
	lookUps coalesce.Group[[]string, lookup]
	known   known
	// ready is set once the tables have been seen.
	ready atomic.Bool
}

type pool struct {
	*sql.DB
	size int
}

func newPool(d dialect, size int) pool {
	db := sql.OpenDB(d.connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return pool{db, size}
}

func (p pool) dropIdle() {
	p.SetMaxIdleConns(0)
	p.SetMaxIdleConns(p.size)
}

func openStore(address string, writable bool, within timeouts) (*store, error) {
	d, err := dialectOf(address, writable, within)
	if err != nil {
		return nil, err
	}
	s := &store{dialect: d, within: within, writable: writable, readers: newPool(d, maxReaders), writer: newPool(d, 1)}
	s.lookUps.Send = s.lookUpTogether
	return s, nil
}

func (s *store) close() error { return errors.Join(s.readers.Close(), s.writer.Close()) }

// retry runs a step that changes nothing. A restart of the store leaves every
// pooled connection stale, so it drops them all before it tries again. While
// the store is full it waits for a connection, and the readers make room for the writer.
func retry[T any](ctx context.Context, s *store, p pool, step func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*s.within.step)
	defer cancel()
	for attempt := 1; ; {
		bounded, cancel := context.WithTimeout(ctx, s.within.step)
		result, err := step(bounded)
		cancel()
		if err == nil {
			return result, nil
		}
		if s.full(err) && wait.For(ctx, fullDelay) {
			if p == s.writer {
				s.readers.dropIdle()
			}
			continue
		}
		if attempt == maxAttempts || !s.transient(err) || !wait.For(ctx, time.Duration(attempt)*retryDelay) {
			return result, fmt.Errorf("%s: %w", s.name, err)
		}
		s.readers.dropIdle()
		s.writer.dropIdle()
		attempt++
	}
}

// read runs a query of the chain's tables, outside the lock.
func read[T any](ctx context.Context, s *store, query func(context.Context) (T, error)) (T, error) {
	if err := s.prepare(ctx); err != nil {
		var none T
		return none, err
	}
	return retry(ctx, s, s.readers, query)
}
