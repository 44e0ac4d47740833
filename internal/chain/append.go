package chain

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// ErrUncertain is in the error of an Append whose record may be in the chain.
// Any other error means that it is not there and never will be.
var ErrUncertain = errors.New("it is not known whether the audit store took the record")

var (
	errNotStored = errors.New("the audit store did not take the record")
	errReadOnly  = errors.New("the audit chain was opened without a signing key, so it is read-only")
	errClosed    = errors.New("the audit chain is closed")
	errQueueFull = errors.New("too many audit records are waiting for the store")
	errQueueSlow = errors.New("the audit record waited too long for the store")
)

// Guard decides on a record while no replica can append. It may change the
// record, except for the fields that the chain sets. Its error refuses this
// entry alone.
//
// A guard runs at most once. It holds up every writer, so it should do nothing
// but read the view, which it must not keep or share. Its context has the
// values of Append's and the deadline of the batch.
type Guard func(ctx context.Context, view View, record *Record) error

// Entry is a record to append, and the condition on which to append it.
type Entry struct {
	Record Record
	// Reads lists the marks whose newest record Guard will ask for. Those of a
	// whole batch are fetched in one query; any other mark costs a query of its own.
	Reads []string
	// Guard is optional.
	Guard Guard

	// removes is SQL that commits with the record, or not at all.
	removes string
}

// Append adds a record to the chain, and returns it once it is durable. A
// guard's error is returned as it is; see [ErrUncertain] for the others.
//
// A member that has a ref in Parts is shared with the record that stored it: if
// it is also set, it must have that value. Any other member that is set is
// stored as a new part. A ref must come from a record in the guard's view, or
// from one of an open operation, since a prune deletes the parts of all others.
//
// If ctx ends while the entry is queued, the entry is withdrawn. Once its batch
// has begun, Append waits for the batch, so a guard never outlives its Append.
func (c *Chain) Append(ctx context.Context, entry Entry) (stored Record, err error) {
	if c.writer == nil {
		return Record{}, errReadOnly
	}
	ctx, end := observeAppend(ctx, entry.Record.Event)
	defer func() { end(stored, err) }()
	p := &pending{ctx: ctx, entry: entry, done: make(chan struct{})}
	select {
	case c.writer.queue <- p:
	default:
		return Record{}, notRecorded(errQueueFull)
	}
	if cause := p.wait(c.store.within.queue, c.writer.closing.Done()); cause != nil && p.take() {
		return Record{}, notRecorded(cause)
	}
	<-p.done
	if p.err != nil {
		return Record{}, p.err
	}
	return p.record, nil
}

func notRecorded(cause error) error { return fmt.Errorf("%w: %w", errNotStored, cause) }

// pending is an entry on its way through the queue.
type pending struct {
	ctx   context.Context
	entry Entry
	taken atomic.Bool

	// The writer sets record and err, and then closes done.
	record Record
	err    error
	done   chan struct{}
}

// take succeeds once: for the writer, or for an Append that gives up first.
func (p *pending) take() bool { return p.taken.CompareAndSwap(false, true) }

// wait returns nil once the entry is done, or else a reason to withdraw it.
func (p *pending) wait(patience time.Duration, closing <-chan struct{}) error {
	var tooLong <-chan time.Time
	if deadline, has := p.ctx.Deadline(); !has || time.Until(deadline) > patience {
		tooLong = time.After(patience)
	}
	select {
	case <-p.done:
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	case <-closing:
		return errClosed
	case <-tooLong:
		return errQueueSlow
	}
}
