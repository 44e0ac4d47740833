package chain

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"time"
)

// plan finds how much may be pruned, in one pass over the records in order.
// Each rule names a record that must stay, and the earliest of them decides.
// None depends on where the cut falls, so busy writers cannot push it back.
type plan struct {
	before time.Time
	// seen is the last record so far, and checkpointed the furthest cut among them.
	seen, checkpointed int64
	// young is the earliest record that stays for its own age, or for that of its operation's later record.
	young kept
	// cuts are the signed records, in order, up to the first that is too young.
	cuts []int64

	// began is the first record of each operation. Digests keep it small, and
	// two ids with one digest only make more records stay.
	began map[uint64]int64
	seed  maphash.Seed
	// open is the first record of each operation that is not over.
	open map[string]int64
	// newest is the last record with each mark that must stay, or 0.
	newest map[string]int64

	// erased holds the parts that were erased so far, and sharedSince those
	// that a record after their erasure refers to.
	erased, sharedSince partSet
}

// kept is a record that must stay, and why.
type kept struct {
	seq     int64
	because string
}

// lower moves k to an earlier record.
func (k *kept) lower(seq int64, format string, a ...any) {
	if seq < k.seq {
		*k = kept{seq, fmt.Sprintf(format, a...)}
	}
}

func newPlan(options PruneOptions) *plan {
	p := &plan{
		before: options.Before, young: kept{seq: math.MaxInt64}, seed: maphash.MakeSeed(),
		began: map[uint64]int64{}, open: map[string]int64{}, newest: map[string]int64{},
		erased: partSet{}, sharedSince: partSet{},
	}
	for _, mark := range options.KeepNewest {
		p.newest[recorded(mark)] = 0
	}
	return p
}

func (p *plan) see(r Record, signed bool) {
	p.seen, p.checkpointed = r.Seq, max(p.checkpointed, r.cut().Seq)
	if !r.Time.Before(p.before) && r.Seq < p.young.seq {
		p.young.lower(r.Seq, "record %d is not from before %s", r.Seq, p.beforeText())
	}
	if r.OperationID != "" {
		p.trackOperation(r)
	}
	for _, mark := range r.Marks {
		if _, stays := p.newest[mark]; stays {
			p.newest[mark] = r.Seq
		}
	}
	for name, ref := range r.Parts {
		if key := (partKey{ref.Seq, name}); p.erased.has(key) {
			p.sharedSince.add(key)
		}
	}
	for key := range r.erased() {
		p.erased.add(key)
	}
	if signed && r.Seq < p.young.seq {
		p.cuts = append(p.cuts, r.Seq)
	}
}

func (p *plan) beforeText() string { return p.before.UTC().Format(time.RFC3339) }

func (p *plan) trackOperation(r Record) {
	digest := maphash.String(p.seed, r.OperationID)
	first, known := p.began[digest]
	if !known {
		if r.Seq >= p.young.seq {
			return // It stays whole.
		}
		first, p.began[digest] = r.Seq, r.Seq
	}
	if r.Event == Intent || r.Event == Outcome || r.Event == Resolved || r.Event == Undo {
		if p.open[r.OperationID] = first; slices.Contains(closedStatuses, r.Status) && r.Event != Intent {
			delete(p.open, r.OperationID)
		}
	}
	if !r.Time.Before(p.before) {
		p.young.lower(first, "the operation %q, which begins at record %d, has a later record, %d, that is not from before %s",
			r.OperationID, first, r.Seq, p.beforeText())
	}
}

// firstKept returns the earliest record that must stay.
func (p *plan) firstKept() kept {
	k := p.young
	for _, mark := range slices.Sorted(maps.Keys(p.newest)) {
		if seq := p.newest[mark]; seq > 0 {
			k.lower(seq, "the newest record marked %q, which is %d, must stay", mark, seq)
		}
	}
	for id, seq := range p.open {
		// Time mends the other causes, so this one wins a tie.
		if seq <= k.seq {
			k = kept{seq, fmt.Sprintf("the operation %q is running, unknown or partly done, and begins at record %d", id, seq)}
		}
	}
	return k
}

// furthest returns the last signed record that may go, or 0.
func (p *plan) furthest() int64 {
	if n, _ := slices.BinarySearch(p.cuts, p.firstKept().seq); n > 0 {
		return p.cuts[n-1]
	}
	return 0
}

// update sees the records that were appended meanwhile, and returns the furthest cut, or zero.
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

// stillErased is what a checkpoint must list again, since the cut may take an
// erasure and leave a later record that refers to one of its parts.
func (p *plan) stillErased() map[Part][]int64 {
	listed := map[Part][]int64{}
	for _, key := range sortedKeys(p.sharedSince.without(nil)) {
		listed[key.name] = append(listed[key.name], key.seq)
	}
	return listed
}

func (s *store) anchorAt(ctx context.Context, seq int64) (Anchor, error) {
	for r, err := range s.rowsBetween(ctx, seq-1, seq) {
		return r.head().anchor(), err
	}
	return Anchor{}, errPruning
}
