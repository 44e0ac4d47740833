package pause

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
)

const (
	pollEvery = 250 * time.Millisecond
	// restPolls is how long the file must stay as it is before it lifts a pause, since it may be half written.
	restPolls = 4
)

var (
	inForceGauge = telemetry.Gauge("postern.read.pauses", "The pauses that this read server holds to.")
	staleGauge   = telemetry.Gauge("postern.read.pauses.stale", "1 if the file of pauses is missing or bad, so that earlier pauses hold, and else 0.")
)

// Watcher follows a file of pauses. A nil Watcher pauses nothing.
type Watcher struct {
	path     string
	log      *slog.Logger
	inForce  atomic.Pointer[[]Selector]
	stop     context.CancelFunc
	watching sync.WaitGroup

	// Only poll uses these. listed and fault are what was made of content.
	content []byte
	listed  []Selector
	fault   error
	rested  int
}

// Watch fails on a file that is missing or bad, since a pause that is meant for it would stop nothing. The Watcher must be closed.
func Watch(path string, log *slog.Logger) (*Watcher, error) {
	w := &Watcher{path: path, log: log}
	if w.read(); w.fault != nil {
		return nil, w.fault
	}
	w.inForce.Store(new(w.listed))
	w.rested = restPolls
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	w.report(ctx)
	w.watching.Go(func() {
		for wait.For(ctx, pollEvery) {
			w.poll(ctx)
		}
	})
	return w, nil
}

// Check refuses a call that is paused.
func (w *Watcher) Check(t *catalog.Tool, by tool.Caller) error {
	if w == nil {
		return nil
	}
	for _, s := range *w.inForce.Load() {
		if s.Covers(t, by) {
			return s.Refusal()
		}
	}
	return nil
}

// Close stops following the file.
func (w *Watcher) Close() {
	if w != nil {
		w.stop()
		w.watching.Wait()
	}
}

func (w *Watcher) read() (changed bool) {
	content, err := readFile(w.path)
	if err != nil {
		content = []byte(err.Error())
	}
	if w.content != nil && bytes.Equal(content, w.content) {
		return false
	}
	if w.content, w.listed, w.fault = content, nil, err; err == nil {
		w.listed, w.fault = Parse(w.path, content)
	}
	return true
}

// poll adds a pause at once, and lifts one only by a good file that has come to rest.
func (w *Watcher) poll(ctx context.Context) {
	if w.read() {
		w.rested = 0
		kept := slices.DeleteFunc(slices.Clone(*w.inForce.Load()), func(s Selector) bool { return slices.Contains(w.listed, s) })
		w.inForce.Store(new(append(kept, w.listed...)))
	} else if w.rested++; w.rested == restPolls {
		if w.fault == nil {
			w.inForce.Store(new(w.listed))
		}
		w.report(ctx)
	}
}

func (w *Watcher) report(ctx context.Context) {
	count, stale := len(*w.inForce.Load()), 0
	if w.fault != nil {
		stale = 1
		w.log.Error("cannot read the file of pauses; those before still hold", "pauses", count, "problem", w.fault.Error())
	} else {
		w.log.Info("read the file of pauses", "file", w.path, "pauses", count)
	}
	inForceGauge.Record(ctx, int64(count))
	staleGauge.Record(ctx, int64(stale))
}
