// Package coalesce lets callers that come together share a round trip. One that
// comes alone is not delayed.
package coalesce

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	maxRequests = 64
	// patience is the longest wait for the trip ahead, which may be on a dead connection.
	patience = 20 * time.Millisecond
)

// Group gathers requests while a trip is under way, and sends them as the next.
// A trip always starts after each of its requests was made.
type Group[Request, Reply any] struct {
	// Send makes one trip. Its context ends once every caller has left.
	Send func(context.Context, []Request) (Reply, error)

	mu     sync.Mutex
	newest *trip[Request, Reply]
}

type trip[Request, Reply any] struct {
	// Group.mu guards these.
	requests []Request
	waiting  int
	closed   bool

	cancel context.CancelFunc
	// reply and err are set before done is closed.
	reply Reply
	err   error
	done  chan struct{}
}

// Do returns the reply to the whole trip, which its callers share. If ctx ends
// first, the request may be sent all the same.
func (g *Group[Request, Reply]) Do(ctx context.Context, request Request) (none Reply, _ error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	t := g.join(request)
	select {
	case <-t.done:
		return t.reply, t.err
	case <-ctx.Done():
		g.leave(t)
		return none, ctx.Err()
	}
}

func (g *Group[Request, Reply]) join(request Request) *trip[Request, Reply] {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.newest
	if t == nil || t.closed || len(t.requests) == maxRequests {
		ctx, cancel := context.WithCancel(context.Background())
		t = &trip[Request, Reply]{cancel: cancel, done: make(chan struct{})}
		go g.run(ctx, t, g.newest)
		g.newest = t
	}
	t.requests, t.waiting = append(t.requests, request), t.waiting+1
	return t
}

func (g *Group[Request, Reply]) leave(t *trip[Request, Reply]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.waiting--; t.waiting == 0 {
		t.closed = true
		t.cancel()
	}
}

func (g *Group[Request, Reply]) run(ctx context.Context, t, ahead *trip[Request, Reply]) {
	defer close(t.done)
	defer t.cancel()
	if ahead != nil {
		select {
		case <-ahead.done:
		case <-time.After(patience):
		}
	}
	// Callers are often woken together, and those that are ready to run may yet join.
	runtime.Gosched()
	g.mu.Lock()
	t.closed = true
	g.mu.Unlock()
	t.reply, t.err = g.Send(ctx, t.requests)
}
