package reload

import (
	"context"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
)

const (
	// Content is polled, since that sees alike a write in place, a rename, a
	// swapped link and a change on a network's file system.
	pollEvery = 500 * time.Millisecond
	// restFor is how long files must stay as they are before they count as whole.
	restFor    = 2 * time.Second
	retryEvery = time.Minute
)

// reading is the catalog's files as they were last read.
type reading struct {
	catalog *catalog.Catalog
	err     error
	inputs  *catalog.Inputs
	// due is when to try serving it, or zero if there is no cause to.
	due time.Time
	// reported is set once its failure is in the log.
	reported bool
}

func read(source catalog.Source) (r reading) {
	r.catalog, r.inputs, r.err = catalog.LoadWithInputs(source)
	r.due = time.Now().Add(restFor)
	return r
}

// Watch reloads whenever the catalog's files have changed and come to rest,
// until ctx ends or the Live is closed.
func (l *Live[G]) Watch(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.closing:
			return
		case <-ticker.C:
			l.poll(ctx)
		}
	}
}

func (l *Live[G]) poll(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch r := &l.latest; {
	case l.current.Load() == nil:
	case r.inputs.Changed():
		*r = read(l.options.Source)
	case !r.due.IsZero() && !time.Now().Before(r.due):
		if err := l.apply(ctx); err == nil || (!r.reported && ctx.Err() == nil) {
			l.report(ctx, err)
		}
	}
}
