package chain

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
	tx   *transaction
	log  *slog.Logger
	view view
	head head
	rows []row
	// pages spares a query to each further guard that goes back over the same mark.
	pages map[pageQuery]page
	// err is the first failure of a guard's query. It spoils the transaction,
	// whatever the guard makes of it.
	err error
}

const pagesKept = 8

type pageQuery struct {
	key    string
	before int64
	limit  int
}

func newBatch(ctx context.Context, tx *transaction, found lookup, log *slog.Logger) *batch {
	b := &batch{ctx: ctx, tx: tx, log: log, head: found.head, pages: map[pageQuery]page{}}
	b.view = view{
		staged: map[string][]row{},
		newest: found.newest,
		pruned: found.pruned().Seq,
		older:  b.older,
	}
	return b
}

// older uses the batch's context, since cancelling a query closes the
// connection, and one guard must not do that to the others.
func (b *batch) older(_ context.Context, key string, before int64, limit int) (page, error) {
	query := pageQuery{key, before, limit}
	if p, kept := b.pages[query]; kept {
		return p, nil
	}
	p, err := markedPage(b.ctx, b.tx.conn, key, before, limit)
	if b.err = cmp.Or(b.err, err); err == nil && len(b.pages) < pagesKept {
		b.pages[query] = p
	}
	return p, err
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
