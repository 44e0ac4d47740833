package approval

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
)

const (
	runsAtOnce = 32
	// longestBetweenTries keeps a write that is held up from filling the chain with refusals.
	longestBetweenTries = time.Minute
)

// Runner runs approved writes in the background. The replica that records the last approval
// starts at once. Every replica also follows the chain, and takes over what is left undone.
type Runner struct {
	// with lends the current catalog's queue and executor, if it has a queue.
	with   func(func(*Queue, Execute))
	period time.Duration
	log    *slog.Logger

	life    context.Context
	stop    context.CancelFunc
	working sync.WaitGroup
	slots   chan struct{}

	mu  sync.Mutex
	due map[string]*tries
}

// tries is how one request's write has fared on this replica.
type tries struct {
	running bool
	delay   time.Duration
	next    time.Time
}

// NewRunner returns a Runner, which must be closed. It looks at the chain once in each period, from Follow on.
func NewRunner(with func(func(*Queue, Execute)), period time.Duration, log *slog.Logger) *Runner {
	r := &Runner{with: with, period: period, log: log, slots: make(chan struct{}, runsAtOnce), due: map[string]*tries{}}
	r.life, r.stop = context.WithCancel(context.Background())
	return r
}

// Follow starts the work of taking over.
func (r *Runner) Follow() {
	r.working.Go(func() {
		var read int64
		for ok := true; ok; ok = wait.For(r.life, r.period) {
			var approved []string
			// Recovery warns of a chain that cannot be read.
			r.with(func(q *Queue, _ Execute) { approved, read, _ = q.approvedAfter(r.life, read) })
			r.sweep(approved)
		}
	})
}

// sweep leaves a new approval alone for a period, since its own replica is nearly always at it.
func (r *Runner) sweep(approved []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	for _, id := range slices.Sorted(maps.Keys(r.due)) {
		if !now.Before(r.due[id].next) {
			r.start(id)
		}
	}
	for _, id := range approved {
		r.due[id] = cmp.Or(r.due[id], &tries{})
	}
}

// Start tries a request's write now, unless this replica is at it already.
func (r *Runner) Start(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.start(id)
}

func (r *Runner) start(id string) {
	t := cmp.Or(r.due[id], &tries{})
	if t.running || r.life.Err() != nil {
		return
	}
	r.due[id], t.running = t, true
	r.working.Go(func() {
		err := r.try(id)
		r.mu.Lock()
		defer r.mu.Unlock()
		t.running, t.next, t.delay = false, time.Now().Add(t.delay), min(2*t.delay+r.period, longestBetweenTries)
		if err == nil {
			delete(r.due, id)
		}
	})
}

func (r *Runner) try(id string) (err error) {
	r.slots <- struct{}{}
	defer func() {
		if <-r.slots; recover() != nil {
			err = errors.New("panic")
			r.log.Error("an approved write panicked", "approval_id", id, "stack", string(debug.Stack()))
		}
	}()
	if r.life.Err() == nil {
		r.with(func(q *Queue, execute Execute) { err = q.run(r.life, id, execute, r.log) })
	}
	return err
}

// Stop lets no more writes begin. Another replica, or the next start, runs them.
func (r *Runner) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop()
}

// Close waits for the writes that have begun.
func (r *Runner) Close() {
	r.Stop()
	r.working.Wait()
}
