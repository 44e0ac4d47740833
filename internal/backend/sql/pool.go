package sql

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/postern-mcp/postern/internal/wait"
)

const (
	// connectionLife bounds how long an old proof is used.
	connectionLife = 5 * time.Minute
	// idleLife is how long a pool keeps an idle connection, but for its last.
	idleLife = 30 * time.Second
	// fullDelay spaces the attempts to connect to a database that is full.
	fullDelay = 500 * time.Millisecond
	// crowdedFor is how long a pool that found the database full keeps no
	// connection idle for more than fullDelay, as another pool may be waiting.
	crowdedFor = time.Minute
)

// ErrFull marks a connection that was refused since the database has as many as it allows.
var ErrFull = errors.New("the database takes no more connections")

// pooled is a connection, or the database's refusal of one.
type pooled struct {
	Conn
	full   error
	dsn    string
	opened time.Time
	// rested is set once the connection has lain in the pool, where its server
	// may have gone away unnoticed.
	rested bool
	// demoted is set once its server has refused a write for being read-only.
	demoted bool
}

type slot = puddle.Resource[*pooled]

// pool lends connections in the order of asking. It shrinks to what the database allows.
type pool struct {
	slots *puddle.Pool[*pooled]
	log   *slog.Logger
	// crowdedUntil is in Unix nanoseconds.
	crowdedUntil atomic.Int64
	stop         context.CancelFunc
}

func newPool(size int, connect func(context.Context) (*pooled, error), log *slog.Logger) *pool {
	p := &pool{log: log}
	// This fails only for a size below one.
	p.slots, _ = puddle.NewPool(&puddle.Config[*pooled]{
		MaxSize: int32(size), //nolint:gosec // The catalog bounds it.
		Constructor: func(ctx context.Context) (*pooled, error) {
			c, err := connect(ctx)
			if errors.Is(err, ErrFull) {
				return &pooled{full: err}, nil
			}
			return c, err
		},
		Destructor: func(c *pooled) {
			if c.full == nil {
				c.Close()
			}
		},
	})
	var running context.Context
	running, p.stop = context.WithCancel(context.Background())
	go func() {
		for wait.For(running, fullDelay) {
			p.trim()
		}
	}()
	return p
}

// acquire keeps a slot that the database refused out of use for a while, so
// that callers queue for the connections that there are.
func (p *pool) acquire(ctx context.Context) (*slot, error) {
	for {
		held, err := p.slots.Acquire(ctx)
		if err != nil || held.Value().full == nil {
			return held, err
		}
		if now := time.Now(); p.crowdedUntil.Swap(now.Add(crowdedFor).UnixNano()) < now.UnixNano() {
			p.log.WarnContext(ctx, "calls wait for a connection; lower the credential's max_connections, or raise the database's limit", "error", held.Value().full)
		}
		time.AfterFunc(fullDelay, held.Destroy)
	}
}

// trim leaves to other clients the connections that this pool does not need.
func (p *pool) trim() {
	life, kept := idleLife, 1
	if time.Now().UnixNano() < p.crowdedUntil.Load() {
		life, kept = fullDelay, 0
	}
	if int(p.slots.Stat().IdleResources()) <= kept {
		return
	}
	idle := p.slots.AcquireAllIdle()
	// The pool lends the last that it got back, so the longest idle go back first.
	slices.SortFunc(idle, func(a, b *slot) int { return cmp.Compare(a.LastUsedNanotime(), b.LastUsedNanotime()) })
	for i, held := range idle {
		if i < len(idle)-kept && held.IdleDuration() > life {
			held.Destroy()
		} else {
			held.ReleaseUnused()
		}
	}
}

func (p *pool) close() {
	p.stop()
	p.slots.Close()
}
