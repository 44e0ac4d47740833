package approval

import (
	"context"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

// CountPending counts the requests that are neither decided nor expired.
func (q *Queue) CountPending(ctx context.Context) (int, error) {
	seqs, err := q.PendingSeqs(ctx)
	return len(seqs), err
}

// PendingSeqs numbers the first records of those requests, newest first.
func (q *Queue) PendingSeqs(ctx context.Context) (seqs []int64, _ error) {
	view, err := q.Chain.View(ctx)
	if err != nil {
		return nil, err
	}
	all, err := q.pending(ctx, view)
	for _, p := range all {
		seqs = append(seqs, p.seq)
	}
	return seqs, err
}

type pendingRequest struct {
	id, call string
	// seq numbers the record that lists it as pending, and oldest its first. They differ if that record is a copy.
	seq, oldest int64
}

// pending is newest first.
func (q *Queue) pending(ctx context.Context, view chain.View) (all []pendingRequest, _ error) {
	last := q.lastLook.Load()
	since := q.horizon()
	listings, err := q.recent(ctx, view, since, last.covering(since))
	if err != nil {
		return nil, err
	}
	waiting := map[string]map[string]time.Time{} // by requester, from the newest of their records
	oldest := map[string]int64{}
	for i, l := range listings {
		theirs := l.waiting
		if at := slices.IndexFunc(l.asker, func(mark string) bool { _, seen := waiting[mark]; return seen }); at >= 0 {
			theirs, listings[i].waiting = waiting[l.asker[at]], nil // It is outdated, so it need not be kept.
		}
		for _, mark := range l.asker {
			waiting[mark] = theirs
		}
		if expires, listed := theirs[l.id]; listed && l.status == Pending && q.Now().Before(expires) {
			all = append(all, pendingRequest{id: l.id, call: l.call, seq: l.seq})
		}
		oldest[l.id] = l.seq
	}
	q.lastLook.Store(&look{since, listings})
	for i, p := range all {
		all[i].oldest = oldest[p.id]
	}
	return all, nil
}

// look is the listings from a time on, newest first.
type look struct {
	since    time.Time
	listings []listing
}

// covering is nil if the look did not go back that far, as when the clock has since been set back.
func (l *look) covering(since time.Time) []listing {
	if l == nil || since.Before(l.since) {
		return nil
	}
	return l.listings
}

// listing is what pending needs of a request's record or a decision's.
type listing struct {
	seq      int64
	time     time.Time
	prev     string
	id, call string
	status   Status
	asker    []string
	waiting  map[string]time.Time
}

// is goes by more than the number, which a store that lost a commit gives to another record.
func (l listing) is(r chain.Record) bool {
	return l.seq == r.Seq && l.prev == r.Prev && l.time.Equal(r.Time)
}

// recent reads only the records that it has not seen.
func (q *Queue) recent(ctx context.Context, view chain.View, since time.Time, seen []listing) (listings []listing, _ error) {
	for record, err := range view.Marked(ctx, queueMark) {
		if err != nil || record.Time.Before(since) {
			return listings, err
		}
		if len(seen) > 0 && seen[0].is(record) {
			return slices.DeleteFunc(append(listings, seen...), func(l listing) bool { return l.time.Before(since) }), nil
		}
		e, err := readEntry(record)
		if err != nil {
			return nil, err
		}
		listings = append(listings, listing{
			seq: record.Seq, time: record.Time, prev: record.Prev, id: e.state.ID, call: e.state.Call,
			status: e.status(), asker: q.askerMarksOf(record), waiting: e.state.Waiting,
		})
	}
	return listings, nil
}
