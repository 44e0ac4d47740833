package reload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
)

// The messages that a reload logs.
const (
	Reloaded = "reloaded the catalog"
	Refused  = "cannot reload the catalog; the one before still serves"
)

// Reload serves the catalog as it is now. After an error, which is also logged,
// the one before still serves.
func (l *Live[G]) Reload(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current.Load() == nil {
		return errors.New("the server is closed")
	}
	if file := l.options.Source.File; catalog.IsStream(file) {
		err := fmt.Errorf("%s cannot be read twice; restart the server, or keep the catalog in a file", file)
		l.report(ctx, err)
		return err
	}
	l.latest = read(l.options.Source)
	err := l.apply(ctx)
	l.report(ctx, err)
	return err
}

// apply is the path of a reload. It needs l.mu.
func (l *Live[G]) apply(ctx context.Context) error {
	r := &l.latest
	r.due = time.Time{}
	if r.err != nil {
		return r.err
	}
	if err := l.checkFixed(r.catalog); err != nil {
		return err
	}
	// What a build lacks may come with no change to the catalog: a secret's file, or a revoked grant.
	r.due = time.Now().Add(retryEvery)
	next, err := l.options.Build(ctx, r.catalog, l.current.Load().generation)
	if err != nil {
		return err
	}
	if err := r.checkWhole(ctx); err != nil {
		next.Close()
		return err
	}
	r.catalog.ForgetSource()
	l.swap(next)
	if l.options.Reloaded != nil {
		l.options.Reloaded(ctx, next)
	}
	r.due = time.Time{}
	return nil
}

func (l *Live[G]) checkFixed(c *catalog.Catalog) error {
	if l.options.Fixed == nil {
		return nil
	}
	var faults []error
	for _, now := range l.options.Fixed(c) {
		if !slices.ContainsFunc(l.fixed, func(was config.Fixed) bool { return was.Key == now.Key && was.Digest == now.Digest }) {
			faults = append(faults, fmt.Errorf("%s: `%s` has changed, which needs a restart; restart the server, or change it back", now.Place, now.Key))
		}
	}
	return errors.Join(faults...)
}

// checkWhole refuses a build whose checks were cut short, or whose files were
// caught in the middle of a change.
func (r *reading) checkWhole(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.inputs.Changed() {
		return errors.New("the catalog changed while it was being loaded; reload it again")
	}
	return nil
}

// report logs a line for each problem, so that every one reads on its own. It needs l.mu.
func (l *Live[G]) report(ctx context.Context, err error) {
	count(ctx, l.options.Server, err)
	if err == nil {
		l.options.Logger.Info(Reloaded, "catalog", l.options.Source.File)
		return
	}
	l.latest.reported = true
	for problem := range strings.Lines(err.Error()) {
		l.options.Logger.Error(Refused, "problem", strings.TrimSpace(problem))
	}
}
