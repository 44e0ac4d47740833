package chain

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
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
	// err is the first failure of a guard's query. It spoils the transaction,
	// whatever the guard makes of it.
	err error
}

// batchKey finds the batch in a guard's context.
type batchKey struct{}

func newBatch(ctx context.Context, tx *transaction, found lookup, log *slog.Logger) *batch {
	b := &batch{ctx: ctx, tx: tx, log: log, head: found.head}
	b.view = view{
		store:  tx.store,
		query:  b.query,
		pruned: found.pruned().Seq,
		end:    found.head.seq + 1,
		staged: map[string][]*row{},
		pages:  map[pageQuery]page{},
		ahead:  found.newest,
	}
	return b
}

// query uses the batch's context, since cancelling a query closes the
// connection, and one guard must not do that to the others.
func (b *batch) query(_ context.Context, query string, args ...any) (page, error) {
	p, err := readPage(b.ctx, b.tx.conn, (*row).markFields, query, args...)
	b.err = cmp.Or(b.err, err)
	return p, err
}

// parts finds parts in the batch, and the rest in the store.
func (b *batch) parts(keys []partKey) (found []part, _ error) {
	var stored []partKey
	for _, key := range keys {
		if i := key.seq - b.view.end; i < 0 {
			stored = append(stored, key)
		} else if i < int64(len(b.rows)) {
			found = append(found, slices.DeleteFunc(slices.Clone(b.rows[i].parts), func(p part) bool { return p.partKey != key })...)
		}
	}
	if len(stored) == 0 {
		return found, nil
	}
	parts, err := b.tx.store.queryParts(b.ctx, b.tx.conn, stored)
	b.err = cmp.Or(b.err, err)
	return append(found, parts...), err
}

func (b *batch) failed() error { return cmp.Or(b.err, b.ctx.Err()) }

// add chains the entry's record, unless it is refused.
func (b *batch) add(caller context.Context, entry Entry) (Record, error) {
	record, now := entry.Record, time.Now().UTC().Truncate(time.Microsecond)
	record.Marks = slices.Clone(record.Marks)
	if entry.Guard != nil {
		record.Parts = map[Part]Ref{}
		maps.Copy(record.Parts, entry.Record.Parts)
		b.stamp(&record, now)
		if err := b.guard(caller, entry.Guard, &record); err != nil {
			return Record{}, err
		}
	}
	b.stamp(&record, now)
	// The search columns and the index need the values of these, if they are shared.
	if err := record.load(copiedParts, b.parts); err != nil {
		return Record{}, err
	}
	// No erasure could find a reply that comes after its operation was erased.
	if record.Event == Outcome && record.Lacks(CallerPart) {
		record.Result, record.Reason, record.Brief = nil, "", nil
	}
	r, err := newRow(&record)
	if err != nil {
		return Record{}, err
	}
	bare := r.bare()
	for _, key := range r.keys {
		b.view.staged[key] = append(b.view.staged[key], bare)
	}
	b.rows, b.head, b.view.pruned = append(b.rows, r), r.head(), max(b.view.pruned, record.cut().Seq)
	return record, nil
}

func (b *batch) stamp(r *Record, now time.Time) {
	r.Version, r.Seq, r.Time, r.Prev = version, b.head.seq+1, now, b.head.hash
}

func (b *batch) guard(caller context.Context, guard Guard, record *Record) (err error) {
	ctx := guardContext{b.ctx, context.WithValue(context.WithoutCancel(caller), batchKey{}, b)}
	defer func() {
		if cause := recover(); cause != nil {
			b.log.ErrorContext(ctx, "an audit guard panicked", "panic", cause, "stack", string(debug.Stack()))
			err = notRecorded(errGuardPanicked)
		}
	}()
	return guard(ctx, &b.view, record)
}

// guardContext ends with its batch, and has its caller's values.
type guardContext struct {
	context.Context
	values context.Context
}

func (c guardContext) Value(key any) any { return c.values.Value(key) }
