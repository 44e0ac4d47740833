package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// checkpointMark finds the newest checkpoint.
const checkpointMark = "audit:checkpoint"

var errNoCheckpoint = errors.New("no checkpoint is needed")

// PruneOptions says what may be removed.
type PruneOptions struct {
	// Verify is for the verification that comes first.
	Verify VerifyOptions
	// Before is required. The first record from this time on stays, with all after it.
	Before time.Time
	// Retention is how long a record may bear on a write by the present catalog. It
	// holds beside each record's own KeepSeconds, which one of format 1 lacks.
	Retention time.Duration
	// KeepNewest lists marks whose newest record must stay.
	KeepNewest []string
	// By is recorded in the checkpoint.
	By Caller
	// DryRun changes nothing, and works on a read-only chain.
	DryRun bool
}

// PruneReport says what a prune removed, or in a dry run would remove.
type PruneReport struct {
	Records int64 `json:"records"`
	// Through is the last of them.
	Through Anchor `json:"through,omitzero"`
	// KeptBecause says why no more can go.
	KeptBecause string `json:"kept_because,omitzero"`
	// Stopped is set if that keeps records from before the time that was asked for. The rest
	// of a batch does not count, and nor does a write that was running at that time.
	Stopped bool `json:"stopped,omitzero"`
}

// Prune verifies the chain and removes its oldest records, as far as the end of
// a batch. It keeps each record that may bear on a write or owes a notice. It keeps whole
// each operation that is open or has a record that is too young, and may divide any other.
// A part stays while a record refers to
// it. The chain's login must be able to DELETE.
//
// It first appends a checkpoint that names the cut. From then on no [View] shows
// the records before the cut, and the chain verifies with any number of their
// batches gone. So Prune may be interrupted and run again while replicas write.
func (c *Chain) Prune(ctx context.Context, options PruneOptions) (PruneReport, error) {
	if err := c.checkMayPrune(ctx, options); err != nil {
		return PruneReport{}, err
	}
	p := newPrunePlan(options)
	verified, err := c.store.verify(ctx, options.Verify, p.see)
	if err != nil {
		return PruneReport{}, fmt.Errorf("nothing was pruned, since the chain did not verify: %w", err)
	}
	cut, err := p.update(ctx, c.store)
	if err == nil && !options.DryRun && cut.Seq > p.checkpointed {
		cut, err = c.appendCheckpoint(ctx, p, options.By)
	}
	if err != nil {
		return PruneReport{}, fmt.Errorf("nothing was pruned: %w", err)
	}
	if !options.DryRun {
		if err := c.store.removeThrough(ctx, cut.Seq); err != nil {
			return PruneReport{}, fmt.Errorf("the prune did not finish, and may be run again: %w", err)
		}
	}
	kept := p.firstKept()
	return PruneReport{Records: max(cut.Seq-verified.PrunedSeq, 0), Through: cut, KeptBecause: kept.because, Stopped: kept.stops}, nil
}

// Seconds rounds up, for a record's KeepSeconds.
func Seconds(d time.Duration) int64 { return int64((max(d, 0) + time.Second - 1) / time.Second) }

// OperationsAfter returns those of the operations whose status a record after seq sets.
func (c *Chain) OperationsAfter(ctx context.Context, seq int64, ids []string) (found []string, _ error) {
	marks := make([]string, len(ids))
	for i, id := range ids {
		marks[i] = OperationMark + id
	}
	s := c.store
	return read(ctx, s, func(ctx context.Context) ([]string, error) {
		return queryAll(ctx, s.readers, func(id *string) []any { return []any{id} }, `SELECT substr(wanted.value, length('`+OperationMark+`') + 1) FROM `+s.elements+`
			WHERE (SELECT 1 FROM postern_audit_marks WHERE mark = wanted.value AND seq > $2 LIMIT 1) IS NOT NULL`, jsonArray(indexKeys(marks)), seq)
	})
}

// checkMayPrune keeps a login that cannot delete from leaving a checkpoint.
func (c *Chain) checkMayPrune(ctx context.Context, options PruneOptions) error {
	switch {
	case options.Before.IsZero():
		return errors.New("pruning needs the time before which records may go")
	case options.DryRun:
		return nil
	case c.writer == nil:
		return errReadOnly
	}
	if err := c.Ping(ctx); err != nil {
		return err
	}
	none := extent{first: 1}
	if err := cmp.Or(c.store.removeRecords(ctx, removal{extent: none}), c.store.removeParts(ctx, none, nil)); err != nil {
		return fmt.Errorf("pruning needs a login that may DELETE from the chain's three tables: %w", err)
	}
	return nil
}

// appendCheckpoint decides on the cut once more under the lock, since an old
// operation may have gained a record.
func (c *Chain) appendCheckpoint(ctx context.Context, p *prunePlan, by Caller) (cut Anchor, err error) {
	_, err = c.Append(ctx, Entry{
		Record: Record{Event: Checkpoint, Caller: by, Marks: []string{checkpointMark}},
		Guard: func(ctx context.Context, _ View, record *Record) (err error) {
			cut, err = p.update(ctx, c.store)
			switch {
			case err != nil:
				return err
			case p.seen != record.Seq-1:
				return errors.New("other records were appended in the checkpoint's batch: prune on a Chain of its own")
			case cut.Seq <= p.checkpointed:
				return errNoCheckpoint
			}
			record.Pruned, record.Erased = cut, p.stillErased()
			return nil
		},
	})
	if errors.Is(err, errNoCheckpoint) {
		return cut, nil
	}
	return cut, err
}

// cut returns the last record that a checkpoint lets go, and zero for any other record.
func (r Record) cut() Anchor {
	if r.Event != Checkpoint || r.Pruned.Seq >= r.Seq {
		return Anchor{}
	}
	return r.Pruned
}
