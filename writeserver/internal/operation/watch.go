package operation

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// watch is the open operations that this replica's recovery knows of.
type watch struct {
	mu   sync.Mutex
	open map[string]*watched
	// read is how far the chain has been searched for intents.
	read int64
	// completeAt is when a sweep began that saw every open operation.
	completeAt time.Time
	// swept is closed after the first sweep that could read all of the chain.
	swept chan struct{}
	// problem is why the last round of recovery did not finish.
	problem error
	// unadopted has the argument digests of each open operation of format 1 that is not yet marked by them.
	unadopted map[string][]string
}

// watched is one open operation.
type watched struct {
	secret  string
	format1 bool
	// status and attempt are as last seen. A change of either starts the tries afresh.
	status  Status
	attempt string
	// settling is set while a try at settling it is under way.
	settling bool
	nextTry  time.Time
	tries    int
}

// longestBetweenTries keeps a backend that cannot answer from being asked too often.
const longestBetweenTries = 5 * time.Minute

// catchUp adds the intents that the chain has gained. One goroutine at a time may call it.
func (w *watch) catchUp(ctx context.Context, store Chain) error {
	for {
		ids, through, err := store.Unsettled(ctx, w.read)
		if err != nil || through == w.read {
			return err
		}
		w.add(ids, through)
	}
}

// clone has the same operations and place in the chain, and knows nothing else of them.
func (w *watch) clone() *watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	clone := &watch{}
	clone.add(slices.Collect(maps.Keys(w.open)), w.read)
	return clone
}

func (w *watch) add(ids []string, through int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read = through
	if w.open == nil {
		w.open = map[string]*watched{}
	}
	for _, id := range ids {
		if w.open[id] == nil {
			w.open[id] = &watched{}
		}
	}
}

func (w *watch) ids() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.open))
}

// update notes how the operation stands, or forgets it if it is nil or closed.
func (w *watch) update(id string, o *Operation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !o.unadopted() {
		delete(w.unadopted, id)
	}
	if !o.Status().open() {
		delete(w.open, id)
	} else {
		known := w.open[id]
		if attempt, _, _ := o.attempt(); attempt != known.attempt || o.Status() != known.status {
			known.attempt, known.status, known.tries, known.nextTry = attempt, o.Status(), 0, time.Time{}
		}
		known.secret, known.format1 = o.state.Secret, o.state.Format1 != nil
	}
}

func (w *watch) tryAfresh() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.open {
		o.tries, o.nextTry = 0, time.Time{}
	}
}

// holdUp keeps calls with any of the digests from running, until the chain has them or the operation ends.
func (w *watch) holdUp(id string, digests []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unadopted[id] = digests
}

func (w *watch) holdsUp(digests []string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, held := range w.unadopted {
		if overlap(held, digests) {
			return true
		}
	}
	return false
}

func (w *watch) setProblem(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.problem = err
}

func (w *watch) lastProblem() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.problem
}

func (w *watch) complete(at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.completeAt = at
}

func (w *watch) hasSwept() bool {
	select {
	case <-w.swept:
		return true
	default:
		return false
	}
}

// Count counts the operations that recovery last saw with an open status. It does not know before its first whole sweep.
func (j *Journal) Count(status Status) (count int, known bool) {
	j.watch.mu.Lock()
	defer j.watch.mu.Unlock()
	for _, o := range j.watch.open {
		if o.status == status {
			count++
		}
	}
	return count, count > 0 || !j.watch.completeAt.IsZero()
}

// noneOpen reports whether a whole sweep after a Unix time found no open operation of some kind.
func (w *watch) noneOpen(after int64, ofKind func(*watched) bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.completeAt.After(time.Unix(after, 0)) {
		return false
	}
	for _, o := range w.open {
		if ofKind(o) {
			return false
		}
	}
	return true
}

// startTry reports whether it is time for another try at settling. If so, the
// caller must call done, after which the delay doubles from the given one.
func (w *watch) startTry(id string, delay time.Duration) (done func(), due bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	o := w.open[id]
	if o == nil || o.settling || time.Now().Before(o.nextTry) {
		return nil, false
	}
	o.settling = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		const doublings = 12
		o.settling, o.nextTry = false, time.Now().Add(min(delay<<min(o.tries, doublings), longestBetweenTries))
		o.tries++
	}, true
}
