package chain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
)

const (
	followDelay = 250 * time.Millisecond
	// outageDelay is the wait after a fault, and outageReminder that between two warnings of it.
	outageDelay, outageReminder = time.Second, time.Minute
)

// FeedOptions says where a feed of the chain starts and ends.
type FeedOptions struct {
	// After is the last record that the reader has, if any. Its Hash may be empty.
	After Anchor
	// Follow waits for more records, and for a store that is down, until the context ends.
	Follow bool
	// Written, if set, is told the head of each batch once all of it is written.
	Written func(Anchor) error
	Logger  *slog.Logger
}

// feedBroken is an error that no waiting mends.
type feedBroken struct{ error }

func (e feedBroken) Unwrap() error { return e.error }

func broken(format string, a ...any) error { return feedBroken{fmt.Errorf(format, a...)} }

type feed struct {
	FeedOptions
	store *store
	out   io.Writer
}

// Feed writes the lines of an export that come after a record, each in one
// Write. It stops only between batches, so what it wrote ends in a signed head.
// It fails rather than leave a gap, or go on in a chain that has lost what it wrote.
func (c *Chain) Feed(ctx context.Context, w io.Writer, options FeedOptions) error {
	f := &feed{options, c.store, w}
	var warned time.Time
	for {
		err, delay := f.store.readAll(ctx, func(_ int64, e extent) error { return f.catchUp(ctx, e) }), followDelay
		if _, lasting := errors.AsType[feedBroken](err); lasting || !f.Follow {
			return err
		}
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // It was told to stop, and did so between batches.
		case err != nil:
			if delay = outageDelay; time.Since(warned) > outageReminder {
				f.Logger.Warn("waiting for the audit store", "after", f.After.Seq, "error", err)
				warned = time.Now()
			}
		case !warned.IsZero():
			f.Logger.Info("the audit store is back", "after", f.After.Seq)
			warned = time.Time{}
		}
		if !wait.For(ctx, delay) {
			return nil
		}
	}
}

func (f *feed) catchUp(ctx context.Context, e extent) error {
	switch behind := e.last < f.After.Seq; {
	case behind && f.Follow && f.After.Hash != "":
		// A standby may only lag. If records were lost, the next one will not link.
		return fmt.Errorf("the chain ends at record %d, before the last that was written", e.last)
	case behind:
		return broken("the chain ends at record %d, so it has no record %d: this is another chain, or it has lost its end", e.last, f.After.Seq)
	case f.After.Seq > 0 && e.first > f.After.Seq+1:
		return f.overtaken()
	}
	e.first = max(e.first, f.After.Seq+1)
	var batch []row
	for r, err := range f.store.wholeRows(ctx, e.first-1, e) {
		if err == nil && r.lacksPart {
			err = f.store.checkNotPruned(ctx, r.seq)
		}
		if errors.Is(err, errPruning) {
			return f.overtaken()
		} else if err != nil {
			return err
		}
		if batch = append(batch, r); !r.signed() {
			continue
		}
		if err := f.write(batch); err != nil {
			return feedBroken{err}
		}
		if batch = nil; ctx.Err() != nil {
			return ctx.Err()
		}
	}
	switch {
	case f.After.Seq == e.last:
		return nil
	case len(batch) > 0 && batch[len(batch)-1].seq == e.last:
		return broken("no signature covers the records from %d on: run `postern audit verify`", batch[0].seq)
	default:
		return fmt.Errorf("the store no longer has record %d", e.last)
	}
}

func (f *feed) overtaken() error {
	return broken("a prune has removed record %d, which was yet to be written, so the export would have a gap: "+
		"start a new one, from the first record that is left", f.After.Seq+1)
}

func (f *feed) write(batch []row) error {
	// Two queries may have reached the store on either side of a failover.
	last := f.After
	for _, r := range batch {
		record, err := decode(r.record)
		if err != nil {
			return unreadable(r.seq, err)
		}
		if (last.Seq > 0 && r.seq != last.Seq+1) || (last.Hash != "" && record.Prev != last.Hash) {
			return fmt.Errorf("record %d does not link to record %d as it was read: the store has lost records, as in a failover, "+
				"or is another chain. Keep what was written, and start a new export", r.seq, last.Seq)
		}
		last = r.head().anchor()
	}
	for _, r := range batch {
		if _, err := f.out.Write(append(r.appendLine(nil), '\n')); err != nil {
			return fmt.Errorf("write the export: %w", err)
		}
	}
	if f.After = last; f.Written == nil {
		return nil
	}
	return f.Written(last)
}
