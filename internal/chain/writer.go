package chain

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
)

const (
	maxQueued     = 4096
	maxBatch      = 256
	maxBatchBytes = 4 << 20
	settleDelay   = 100 * time.Millisecond
)

var errDiverged = errors.New("the audit store no longer holds the last record that this replica saw, " +
	"so it has lost commits or was changed: find out why, then restart the replica")

// writer is the one goroutine of a replica that appends, a batch at a time.
type writer struct {
	store *store
	key   ed25519.PrivateKey
	log   *slog.Logger
	queue chan *pending

	closing context.Context
	cancel  context.CancelFunc
	stopped chan struct{}

	// seen is the newest head that this replica has read or written.
	seen head
	// checked is set once the store has been found fit to write to.
	checked bool
	// diverged is never cleared: guards cannot be trusted on a chain with a hole.
	diverged atomic.Bool
	// fault is why the last batch failed, until one is stored.
	fault atomic.Pointer[error]
}

func startWriter(s *store, key ed25519.PrivateKey, log *slog.Logger) *writer {
	w := &writer{
		store:   s,
		key:     key,
		log:     log,
		queue:   make(chan *pending, maxQueued),
		stopped: make(chan struct{}),
		seen:    head{hash: genesis},
	}
	w.closing, w.cancel = context.WithCancel(context.Background())
	go w.run()
	return w
}

func (w *writer) stop() {
	w.cancel()
	<-w.stopped
}

func (w *writer) halted() error {
	if w.diverged.Load() {
		return errDiverged
	}
	return nil
}

func (w *writer) run() {
	defer close(w.stopped)
	for w.closing.Err() == nil {
		select {
		case first := <-w.queue:
			if first.ctx.Err() == nil && !first.taken.Load() {
				w.serve(first)
			}
		case <-w.closing.Done():
		}
	}
}

// serve runs one batch. It gathers the batch after taking the lock, so that
// the wait for the lock makes the batch larger and binds no caller.
func (w *writer) serve(first *pending) {
	tx, err := w.begin()
	entries := w.gather(first)
	if err == nil {
		err = w.write(tx, entries)
	}
	// What a check finds, a Ping finds too.
	if err != nil && w.checked {
		w.fault.Store(new(err))
	}
	for _, p := range entries {
		switch {
		case err == nil:
		case p.err == nil && errors.Is(err, ErrUncertain):
			p.err = err
		case errors.Is(err, ErrUncertain):
			p.err = notRecorded(errors.New("the store failed during its batch"))
		default:
			// A refusal is replaced too, as it may rest on a record of this batch.
			p.err = notRecorded(err)
		}
		close(p.done)
	}
}

func (w *writer) begin() (*transaction, error) {
	if err := w.halted(); err != nil {
		return nil, err
	}
	if !w.checked {
		if err := w.store.check(w.closing); err != nil {
			return nil, err
		}
		w.checked = true
	}
	return w.store.lockAtHead(w.closing)
}

// gather takes what is waiting. It leaves an entry whose context has ended for
// its own Append to withdraw.
func (w *writer) gather(p *pending) []*pending {
	var entries []*pending
	for size := 0; ; {
		if p.ctx.Err() == nil && p.take() {
			entries = append(entries, p)
			size += p.entry.Record.storedLength()
		}
		if len(entries) == maxBatch || size >= maxBatchBytes || len(w.queue) == 0 {
			return entries
		}
		p = <-w.queue
	}
}

// write ends tx. Unless it fails, each entry is then durable or has its own error.
func (w *writer) write(tx *transaction, entries []*pending) error {
	rows, err := w.stage(tx, entries)
	if err != nil {
		tx.abandon()
		return err
	}
	if len(rows) == 0 {
		tx.rollback()
		return nil
	}
	signed := rows[len(rows)-1]
	last := signed.head()
	var removes []string
	for _, p := range entries {
		if p.err == nil && p.entry.removes != "" {
			removes = append(removes, p.entry.removes)
		}
	}
	if mayHaveLanded, lost := tx.append(rows, removes); lost != nil && !mayHaveLanded {
		return lost
	} else if lost != nil {
		if err := w.settle(last, lost); err != nil {
			return err
		}
	}
	w.seen = last
	w.store.known.appended(rows)
	w.fault.Store(nil)
	w.log.Info("audit head", "anchor", last.anchor().String(), "key_id", signed.keyID)
	return nil
}

// stage runs the guards, and signs the records that they admit.
func (w *writer) stage(tx *transaction, entries []*pending) ([]row, error) {
	ctx, cancel := context.WithTimeout(context.Background(), w.store.within.step)
	defer cancel()
	var reads []string
	for _, p := range entries {
		reads = append(reads, p.entry.Reads...)
	}
	found, err := w.look(ctx, tx, reads)
	if err != nil {
		return nil, err
	}
	format, err := found.headFormat()
	if err != nil {
		return nil, err
	}
	b := newBatch(ctx, tx, found, w.log)
	b.rows = make([]row, 0, len(entries))
	for _, p := range entries {
		p.record, p.err = b.add(p.ctx, p.entry)
		if err := b.failed(); err != nil {
			return nil, err
		}
	}
	if len(b.rows) == 0 {
		return nil, nil
	}
	if format < 2 {
		b.rows[0].keys = append(b.rows[0].keys, format2Mark)
	}
	b.rows[len(b.rows)-1].sign(w.key, b.rows[0].seq, b.head.seq)
	return b.rows, nil
}

// look reads the head and the marks, and checks that the chain has only grown,
// or was pruned past what this replica last saw.
func (w *writer) look(ctx context.Context, tx *transaction, marks []string) (lookup, error) {
	if tx.head == w.seen {
		if found, answered := w.store.known.lookUp(tx.head, indexKeys(append(marks, checkpointMark))); answered {
			return found, nil
		}
	}
	found, err := w.store.lookUp(ctx, tx.conn, marks, w.seen)
	if err != nil {
		return lookup{}, err
	}
	if !found.holds && !found.prunedPast(w.seen) {
		w.diverged.Store(true)
		w.log.Error("the audit chain lost a record, and this replica has stopped writing",
			"seq", w.seen.seq, "hash", w.seen.hash, "store_head", found.head.seq)
		return lookup{}, errDiverged
	}
	w.seen = found.head
	w.store.known.learn(found, true)
	return found, nil
}

// settle learns whether a commit that reported an error took effect.
func (w *writer) settle(last head, lost error) error {
	ctx, cancel := context.WithTimeout(context.Background(), w.store.within.settle)
	defer cancel()
	for {
		landed, err := w.landed(ctx, last)
		switch {
		case err == nil && landed:
			return nil
		case err == nil:
			return lost
		case errors.Is(err, errDiverged) || !wait.For(ctx, settleDelay):
			w.log.Error("the outcome of an audit commit is unknown",
				"seq", last.seq, "hash", last.hash, "commit_error", lost, "error", err)
			return fmt.Errorf("%w: %w", ErrUncertain, lost)
		}
	}
}

// landed takes the lock first, which proves that the transaction in doubt is over.
func (w *writer) landed(ctx context.Context, last head) (bool, error) {
	tx, err := w.store.lock(ctx)
	if err != nil {
		return false, err
	}
	defer tx.abandon()
	if _, err := w.look(ctx, tx, nil); err != nil {
		return false, err
	}
	found, err := w.store.lookUp(ctx, tx.conn, nil, last)
	switch {
	case err != nil:
		return false, err
	case found.holds:
		return true, tx.flush(ctx)
	case last.seq <= found.pruned().Seq:
		return false, errPruning
	default:
		return false, nil
	}
}
