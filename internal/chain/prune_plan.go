package chain

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// prunePlan finds how much may be pruned, in one pass over the records in order.
// Each rule names a record that must stay, and the earliest of them decides.
// None depends on where the cut falls, so busy writers cannot push it back.
type prunePlan struct {
	before, now time.Time
	retention   time.Duration
	// seen is the last record so far, and checkpointed the furthest cut among them.
	seen, checkpointed int64
	// young is the earliest record that stays for its own age, or for that of its operation's later record.
	young kept
	// cuts are the signed records, in order, up to the first that is too young.
	cuts []int64

	// began is the first record of each operation and request. Digests keep it small, and
	// two ids with one digest only make more records stay.
	began map[uint64]int64
	seed  maphash.Seed
	// open is each operation that is not over.
	open map[string]opened
	// owed is each channel's notices that are yet to be sent.
	owed map[string][]owedNotice
	// pauses is the records that the pauses in force need, by mark.
	pauses map[string]int64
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
	// stops is set if the record was asked to go.
	stops bool
}

// opened is an operation that is not over.
type opened struct {
	first  int64
	status string
}

func (o opened) running() bool { return o.status == "running" || strings.HasPrefix(o.status, "step_") }

// lower moves k to an earlier record.
func (k *kept) lower(seq int64, stops bool, format string, a ...any) {
	if seq < k.seq {
		*k = kept{seq, fmt.Sprintf(format, a...), stops}
	}
}

func newPrunePlan(options PruneOptions) *prunePlan {
	p := &prunePlan{
		before: options.Before, now: time.Now(), retention: options.Retention, young: kept{seq: math.MaxInt64}, seed: maphash.MakeSeed(),
		began: map[uint64]int64{}, open: map[string]opened{}, owed: map[string][]owedNotice{}, newest: map[string]int64{},
		erased: partSet{}, sharedSince: partSet{},
	}
	for _, mark := range options.KeepNewest {
		p.newest[recorded(mark)] = 0
	}
	return p
}

func (p *prunePlan) see(r Record, signed bool) {
	p.seen, p.checkpointed = r.Seq, max(p.checkpointed, r.cut().Seq)
	if r.ApprovalID != "" {
		p.firstOf(r.ApprovalID, r)
	}
	if r.OperationID != "" {
		p.trackOperation(r)
	}
	if r.Seq < p.young.seq {
		if why := p.whyNeeded(r); !r.Time.Before(p.before) {
			p.young.lower(r.Seq, false, "record %d is not from before %s", r.Seq, timeText(p.before))
		} else if why != "" {
			p.young.lower(r.Seq, true, "record %d %s", r.Seq, why)
		}
	}
	p.trackNotices(r)
	p.trackPauses(r)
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

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// whyNeeded is empty for a record that can bear on no write any more.
func (p *prunePlan) whyNeeded(r Record) string {
	own, present := r.Time.Add(time.Duration(r.KeepSeconds)*time.Second), r.Time.Add(p.retention)
	switch {
	case r.KeepSeconds > 0 && own.After(p.now) && own.After(present):
		return fmt.Sprintf("may bear on a write until %s, by a key, a duplicates window, a budget or a request as it was when the record was made", timeText(own))
	case p.retention > 0 && present.After(p.now):
		return fmt.Sprintf("may bear on a write until %s, by the longest of the catalog's write.key_ttl, duplicates windows, budgets and requests", timeText(present))
	default:
		return ""
	}
}

func (p *prunePlan) digest(id string) uint64 { return maphash.String(p.seed, id) }

// firstOf returns the first record of an operation or a request, or 0 if all of it stays anyway.
func (p *prunePlan) firstOf(id string, r Record) int64 {
	digest := p.digest(id)
	if _, known := p.began[digest]; !known && r.Seq < p.young.seq && r.Time.Before(p.before) {
		p.began[digest] = r.Seq
	}
	return p.began[digest]
}

func (p *prunePlan) trackOperation(r Record) {
	first := p.firstOf(r.OperationID, r)
	if first == 0 {
		return
	}
	wasRunning := p.open[r.OperationID].running()
	setsStatus := r.Event == Intent || r.Event == Outcome || r.Event == Resolved || r.Event == Undo
	if setsStatus {
		if p.open[r.OperationID] = (opened{first, r.Status}); slices.Contains(closedStatuses, r.Status) && r.Event != Intent {
			delete(p.open, r.OperationID)
		}
	}
	if first == r.Seq {
		return
	}
	const later = "the operation %q, which begins at record %d, has a later record, %d, that %s"
	why := p.whyNeeded(r)
	// Without a retention, Before stands for it. With one, a replay that binds its key no more holds nothing back.
	if !r.Time.Before(p.before) && (setsStatus || p.retention == 0) {
		p.young.lower(first, !wasRunning, later, r.OperationID, first, r.Seq, "is not from before "+timeText(p.before))
	} else if why != "" {
		p.young.lower(first, true, later, r.OperationID, first, r.Seq, why)
	}
}

// firstKept returns the earliest record that must stay.
func (p *prunePlan) firstKept() kept {
	k := p.young
	for _, seq := range p.pauses {
		k.lower(seq, true, "record %d has the pauses in force, and no write server has repeated it yet", seq)
	}
	for _, mark := range slices.Sorted(maps.Keys(p.newest)) {
		if seq := p.newest[mark]; seq > 0 {
			k.lower(seq, true, "the newest record marked %q, which is %d, must stay", mark, seq)
		}
	}
	for _, channel := range slices.Sorted(maps.Keys(p.owed)) {
		for _, notice := range p.owed[channel] {
			k.lower(notice.from, true, "record %d owes a notice that the webhook has yet to take", notice.seq)
		}
	}
	for id, o := range p.open {
		// Time mends the other causes, so this one wins a tie.
		if o.first <= k.seq {
			status := strings.ReplaceAll(o.status, "_", " ")
			if o.running() {
				status = "running"
			}
			k = kept{o.first, fmt.Sprintf("the operation %q is %s, and begins at record %d", id, status, o.first), true}
		}
	}
	return k
}

// furthest returns the last signed record that may go, or 0.
func (p *prunePlan) furthest() int64 {
	if n, _ := slices.BinarySearch(p.cuts, p.firstKept().seq); n > 0 {
		return p.cuts[n-1]
	}
	return 0
}

// update sees the records that were appended meanwhile, and returns the furthest cut, or zero.
func (p *prunePlan) update(ctx context.Context, s *store) (Anchor, error) {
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
func (p *prunePlan) stillErased() map[Part][]int64 {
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
