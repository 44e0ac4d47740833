package chain

import (
	"context"
	"fmt"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
)

// removalLength is the size of one removal, but for the rest of the batch that it ends in.
const removalLength = 500

// removal is the records that one transaction deletes.
type removal struct {
	extent
	marks []string
	bytes int
}

func (r *removal) full() bool { return r.last-r.first+1 >= removalLength || r.bytes >= maxBatchBytes }

// removeThrough deletes whole batches, oldest first, so that the chain verifies after each step.
func (s *store) removeThrough(ctx context.Context, last int64) error {
	var next removal
	for r, err := range s.rowsBetween(ctx, 0, last) {
		if err != nil {
			return err
		}
		record, err := decode(r.record)
		if err != nil {
			return fmt.Errorf("audit record %d cannot be read: %w", r.seq, err)
		}
		if next.first == 0 {
			next.first = r.seq
		}
		next.last, next.marks, next.bytes = r.seq, append(next.marks, record.Marks...), next.bytes+len(r.record)
		if r.seq < last && (!r.signed() || !next.full()) {
			continue
		}
		began := time.Now()
		if err := s.remove(ctx, next); err != nil {
			return err
		}
		// SQLite's waiters poll, so they get the lock only if it is often free.
		if r.seq < last && !wait.For(ctx, time.Since(began)) {
			return ctx.Err()
		}
		next = removal{}
	}
	return nil
}

// remove names the marks, since their table has no index by number.
func (s *store) remove(ctx context.Context, r removal) error {
	tx, err := s.lock(ctx)
	if err != nil {
		return err
	}
	err = tx.exec(ctx, `DELETE FROM postern_audit_marks WHERE mark IN (SELECT wanted.value FROM `+s.elements+`) AND seq >= $2 AND seq <= $3`,
		jsonArray(indexKeys(r.marks)), r.first, r.last)
	if err == nil {
		err = tx.exec(ctx, `DELETE FROM postern_audit WHERE seq >= $1 AND seq <= $2`, r.first, r.last)
	}
	if err != nil {
		tx.abandon()
		return err
	}
	return tx.commit(ctx)
}
