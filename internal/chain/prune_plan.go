package chain

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"
)

// plan finds how much may be pruned, in one pass over the records in order.
type plan struct {
	before time.Time
	// seen is the last record so far, and checkpointed the furthest cut among them.
	seen, checkpointed int64
	// recent is set from the first record that is too young.
	recent bool

	// cuts are the signed records, in order, after which nothing rules out a cut.
	cuts        []int64
	keptBecause string

	// began is the first record of each old operation. Digests keep it small,
	// and two ids with one digest only make more records stay.
	began map[uint64]int64
	seed  maphash.Seed
	// open is the record since which each old operation is running or unknown.
	open map[string]int64
	// newest is the last record with each mark that must stay, or 0.
	newest map[string]int64
}

func newPlan(options PruneOptions) *plan {
	p := &plan{
		before: options.Before, seed: maphash.MakeSeed(),
		began: map[uint64]int64{}, open: map[string]int64{}, newest: map[string]int64{},
	}
	for _, mark := range options.KeepNewest {
		p.newest[recorded(mark)] = 0
	}
	return p
}

func (p *plan) see(r Record, signed bool) {
	p.seen, p.checkpointed = r.Seq, max(p.checkpointed, r.cut().Seq)
	if !p.recent && !r.Time.Before(p.before) {
		p.recent = true
		if p.keptBecause == "" {
			p.keptBecause = fmt.Sprintf("record %d is not from before %s", r.Seq, p.before.UTC().Format(time.RFC3339))
		}
	}
	p.keepWhole(r)
	p.trackOpen(r)
	for _, mark := range r.Marks {
		if _, kept := p.newest[mark]; kept {
			p.newest[mark] = r.Seq
		}
	}
	if signed && !p.recent {
		p.cuts, p.keptBecause = append(p.cuts, r.Seq), ""
	}
}

// keepWhole rules out the cuts between r and the first record of its operation.
func (p *plan) keepWhole(r Record) {
	if r.OperationID == "" {
		return
	}
	digest := maphash.String(p.seed, r.OperationID)
	if first, known := p.began[digest]; known {
		p.keepFrom(first, "the operation %q has a later record that stays", r.OperationID)
	} else if !p.recent {
		p.began[digest] = r.Seq
	}
}

func (p *plan) trackOpen(r Record) {
	concludes := r.Event == Outcome || r.Event == Resolved
	switch _, open := p.open[r.OperationID]; {
	case concludes && r.Status != statusUnknown:
		delete(p.open, r.OperationID)
	case (concludes || r.Event == Intent) && !open && !p.recent:
		p.open[r.OperationID] = r.Seq
	}
}

// keepFrom rules out each cut that would remove the record.
func (p *plan) keepFrom(seq int64, why, name string) {
	if n, _ := slices.BinarySearch(p.cuts, seq); n < len(p.cuts) {
		p.cuts, p.keptBecause = p.cuts[:n], fmt.Sprintf(why, name)
	}
}

// update sees the records that were appended meanwhile, and returns the
// furthest cut, or zero. It never returns a further one than before.
func (p *plan) update(ctx context.Context, s *store) (Anchor, error) {
	var err error
	yieldRecords(s.rowsAfter(ctx, p.seen), func(r Record, failure error) bool {
		if err = failure; err == nil {
			p.see(r, false) // It was not verified, so it is no place to cut.
		}
		return true
	})
	if err != nil {
		return Anchor{}, err
	}
	if seq := p.furthest(); seq > 0 {
		return s.anchorAt(ctx, seq)
	}
	return Anchor{}, nil
}

func (p *plan) furthest() int64 {
	for _, mark := range slices.Sorted(maps.Keys(p.newest)) {
		if seq := p.newest[mark]; seq > 0 {
			p.keepFrom(seq, "the newest record marked %q must stay", mark)
		}
	}
	for id, seq := range p.open {
		p.keepFrom(seq, "the operation %q is running or unknown", id)
	}
	if len(p.cuts) == 0 {
		return 0
	}
	return p.cuts[len(p.cuts)-1]
}

func (s *store) anchorAt(ctx context.Context, seq int64) (Anchor, error) {
	for r, err := range s.rowsBetween(ctx, seq-1, seq) {
		return r.head().anchor(), err
	}
	return Anchor{}, errPruning
}
