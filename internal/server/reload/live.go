// Package reload replaces a running server's catalog. A server builds a
// Generation from each catalog, and a request stays with the generation that it
// began on. reload.go holds the path of a reload.
package reload

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
)

// Generation is all that a server makes of one catalog.
type Generation interface {
	// Drain is how long its longest call can take.
	Drain() time.Duration
	Close()
}

// Options says how one server follows its catalog.
type Options[G Generation] struct {
	// Server labels the metrics.
	Server string
	Source catalog.Source
	// Fixed, if set, lists the keys whose change needs a restart.
	Fixed func(*catalog.Catalog) []config.Fixed
	// Build returns a generation that is ready to serve, or else leaves nothing
	// open. It must not disturb earlier, which is the zero G the first time.
	Build func(ctx context.Context, c *catalog.Catalog, earlier G) (G, error)
	// Reloaded, if set, is told of each generation after the first, once it serves.
	Reloaded func(context.Context, G)
	Logger   *slog.Logger
}

// Live holds a server's current generation, and earlier ones until their calls end.
type Live[G Generation] struct {
	options Options[G]
	fixed   []config.Fixed
	current atomic.Pointer[held[G]]
	// open has each *held[G] that is not yet closed.
	open    sync.Map
	retired sync.WaitGroup
	closing chan struct{}

	// mu lets one reload run at a time, and none once closing is closed. No request waits for it.
	mu     sync.Mutex
	latest reading
}

// Start loads the catalog and builds its first generation. The Live must be closed.
func Start[G Generation](ctx context.Context, o Options[G]) (*Live[G], error) {
	l := &Live[G]{options: o, closing: make(chan struct{})}
	if l.latest = read(o.Source.In(ctx)); l.latest.err != nil {
		return nil, l.latest.err
	}
	if o.Fixed != nil {
		l.fixed = o.Fixed(l.latest.catalog)
	}
	var none G
	first, err := o.Build(ctx, l.latest.catalog, none)
	if err != nil {
		return nil, err
	}
	l.latest.catalog.ForgetSource()
	l.swap(first)
	l.latest.due = time.Time{}
	startCounting(ctx, o.Server)
	return l, nil
}

// Use runs f on the current generation, which stays open until f returns. It
// reports false, and does not run f, once the Live is closed.
func (l *Live[G]) Use(f func(G)) bool {
	for {
		h := l.current.Load()
		if h == nil {
			return false
		}
		if h.run(f) {
			return true
		}
	}
}

// Handler serves each request by a handler of the generation that is current when it arrives.
func (l *Live[G]) Handler(of func(G) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !l.Use(func(g G) { of(g).ServeHTTP(w, r) }) {
			http.Error(w, "the server has stopped", http.StatusServiceUnavailable)
		}
	})
}

// Drain is how long the longest call can take, on any generation that is still open.
func (l *Live[G]) Drain() (longest time.Duration) {
	for h := range l.open.Range {
		longest = max(longest, h.(*held[G]).generation.Drain())
	}
	return longest
}

// Close closes every generation, without waiting for calls in flight.
func (l *Live[G]) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.current.Swap(nil); last != nil {
		close(l.closing)
		l.retire(last)
	}
	l.retired.Wait()
}

func (l *Live[G]) swap(next G) {
	h := &held[G]{generation: next, idle: make(chan struct{}, 1)}
	l.open.Store(h, nil)
	if old := l.current.Swap(h); old != nil {
		l.retire(old)
	}
}

func (l *Live[G]) retire(h *held[G]) {
	h.add(retiredBit)
	l.retired.Go(func() {
		select {
		case <-h.idle:
		case <-l.closing:
		}
		h.generation.Close()
		l.open.Delete(h)
	})
}
