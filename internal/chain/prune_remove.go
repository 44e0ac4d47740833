package chain

import (
	"context"
	"fmt"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
)

// removalLength is the size of one removal, but for the rest of the batch that it ends in.
const removalLength = 500

const partsAtOnce = 2 * removalLength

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
	for r, err := range s.withParts(ctx, s.rowsBetween(ctx, 0, last), []Part{AboutPart}) {
		if err != nil {
			return err
		}
		record, err := r.decode()
		if err != nil {
			return err
		}
		if next.first == 0 {
			next.first = r.seq
		}
		next.last, next.marks, next.bytes = r.seq, append(next.marks, record.indexed()...), next.bytes+len(r.record)
		if r.seq < last && (!r.signed() || !next.full()) {
			continue
		}
		if err := s.removeRecords(ctx, next); err != nil {
			return err
		}
		next = removal{}
	}
	return s.removeUnusedParts(ctx)
}

// removeRecords names the marks, since their table has no index by number.
func (s *store) removeRecords(ctx context.Context, r removal) error {
	return s.remove(ctx, func(tx *transaction) error {
		err := tx.exec(ctx, `DELETE FROM postern_audit_marks WHERE mark IN (SELECT wanted.value FROM `+s.elements+`) AND seq >= $2 AND seq <= $3`,
			jsonArray(indexKeys(r.marks)), r.first, r.last)
		if err != nil {
			return err
		}
		return tx.exec(ctx, `DELETE FROM postern_audit WHERE seq >= $1 AND seq <= $2`, r.first, r.last)
	})
}

// removeUnusedParts deletes the parts of removed records that no record refers
// to. None will again, since a new record takes refs only from those that remain.
func (s *store) removeUnusedParts(ctx context.Context) error {
	e, err := s.extent(ctx)
	if err != nil {
		return err
	}
	var used partSet
	for after := int64(0); ; {
		parts, err := s.partSizes(ctx, selectPartSizes+`postern_audit_parts p WHERE seq > $1 AND seq < $2 ORDER BY seq LIMIT $3`,
			after, e.first, partsAtOnce)
		if err != nil || len(parts) == 0 {
			return err
		}
		if used == nil {
			if used, err = s.partsFromBefore(ctx, e, parts); err != nil {
				return err
			}
		}
		step := extent{first: after + 1}
		for i, size := 0, 0; i < len(parts) && size < maxBatchBytes; i++ {
			step.last, size = parts[i].seq, size+parts[i].bytes
		}
		var spared []string
		for _, p := range parts {
			// The limit may have fallen among one record's parts, so each name is tried.
			for _, name := range allParts {
				if p.seq <= step.last && used.has(partKey{p.seq, name}) {
					spared = append(spared, fmt.Sprint(p.seq, ":", name))
				}
			}
		}
		if err := s.removeParts(ctx, step, spared); err != nil {
			return err
		}
		after = step.last
	}
}

// partsFromBefore returns the parts that an extent's records share with earlier ones.
// If the oldest that are stored are all there are, it reads no further than it takes to find them.
func (s *store) partsFromBefore(ctx context.Context, e extent, oldest []partSize) (partSet, error) {
	used, unseen := partSet{}, oldest
	for r, err := range s.allRows(ctx, beforeAll, e) {
		if err != nil {
			return nil, err
		}
		record, err := r.decode()
		if err != nil {
			return nil, err
		}
		for name, ref := range record.Parts {
			if ref.Seq < e.first {
				used.add(partKey{ref.Seq, name})
			}
		}
		for len(unseen) > 0 && used.has(partKey{unseen[0].seq, unseen[0].name}) {
			unseen = unseen[1:]
		}
		if len(unseen) == 0 && len(oldest) < partsAtOnce {
			break
		}
	}
	return used, nil
}

// removeParts spares the parts that are listed as SEQ:NAME.
func (s *store) removeParts(ctx context.Context, e extent, spared []string) error {
	return s.remove(ctx, func(tx *transaction) error {
		return tx.exec(ctx, `DELETE FROM postern_audit_parts WHERE seq >= $2 AND seq <= $3
			AND CAST(seq AS text) || ':' || name NOT IN (SELECT wanted.value FROM `+s.elements+`)`, jsonArray(spared), e.first, e.last)
	})
}

// remove runs one transaction, and then leaves the lock free for as long as it
// held it. SQLite's waiters poll, so they get the lock only if it is often free.
func (s *store) remove(ctx context.Context, deletes func(*transaction) error) error {
	tx, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer tx.abandon()
	began := time.Now()
	if err := deletes(tx); err != nil {
		return err
	}
	if err := tx.commit(ctx); err != nil {
		return err
	}
	wait.For(ctx, time.Since(began))
	return ctx.Err()
}
