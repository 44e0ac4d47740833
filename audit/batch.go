package audit

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"
)

var errGuardPanicked = errors.New("its guard panicked")

// batch chains entries to the head, in memory, while the lock is held.
type batch struct {
	ctx  context.Context
	log  *slog.Logger
	view view
	head head
	rows []row
	// err is the first failure of a guard's query. It spoils the transaction,
	// whatever the guard makes of it.
	err error
}

func newBatch(ctx context.Context, tx *transaction, found lookup, log *slog.Logger) *batch {
	b := &batch{ctx: ctx, log: log, head: found.head}
	b.view = view{
		staged: map[string][]row{},
		newest: found.newest,
		pruned: found.pruned().Seq,
		// The batch's context is used, since cancelling a query closes the
		// connection, and one guard must not do that to the others.
		older: func(_ context.Context, key string, before int64, limit int) (page, error) {
			p, err := markedPage(ctx, tx.conn, key, before, limit)
			b.err = cmp.Or(b.err, err)
			return p, err
		},
	}
	return b
}

func (b *batch) failed() error { return cmp.Or(b.err, b.ctx.Err()) }

// add chains the entry's record, unless it is refused.
func (b *batch) add(caller context.Context, entry Entry) (Record, error) {
	record, now := entry.Record, time.Now().UTC().Truncate(time.Microsecond)
	record.Marks = slices.Clone(record.Marks)
	if entry.Guard != nil {
		b.stamp(&record, now)
		if err := b.guard(caller, entry.Guard, &record); err != nil {
			return Record{}, err
		}
	}
	b.stamp(&record, now)
	text, err := record.encode()
	if err != nil {
		return Record{}, err
	}
	r := row{columns: columnsOf(record), link: link{record: text, hash: hashOf(text)}, keys: indexKeys(record.Marks)}
	for _, key := range r.keys {
		b.view.staged[key] = append(b.view.staged[key], r)
	}
	b.rows, b.head = append(b.rows, r), r.head()
	return record, nil
}

func (b *batch) stamp(r *Record, now time.Time) {
	r.Version, r.Seq, r.Time, r.Prev = version, b.head.seq+1, now, b.head.hash
}

func (b *batch) guard(caller context.Context, guard Guard, record *Record) (err error) {
	deadline, _ := b.ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.WithoutCancel(caller), deadline)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			b.log.ErrorContext(ctx, "an audit guard panicked", "panic", cause, "stack", string(debug.Stack()))
			err = notRecorded(errGuardPanicked)
		}
	}()
	return guard(ctx, &b.view, record)
}
