package chain

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// trail is longer than a span. It has a record a second, from clocks that
// differ by minutes.
func trail() []Record {
	records := make([]Record, spanLength+2000)
	for i := range records {
		at := longAgo.Add(time.Duration(i-i%3*240) * time.Second)
		records[i] = Record{
			Seq: int64(i + 1), Time: at, Event: []Event{Intent, Outcome, Refused, Resolved}[i%4],
			OperationID: fmt.Sprint("op_", i/4), Tool: []string{"pay", "it's 100%_?", "a\x00b"}[i%3],
			Status: []string{"succeeded", "failed", "unknown", "running", "refused"}[i%5],
			Caller: Caller{Subject: fmt.Sprint("s", i%7), Email: fmt.Sprint(i%11, "@example.com")},
		}
	}
	return records
}

func (f Filter) selects(r Record) bool {
	is := func(want string, got ...string) bool { return want == "" || slices.Contains(got, want) }
	return is(f.Caller, r.Caller.Subject, r.Caller.Email) && is(f.Tool, r.Tool) && is(f.Status, r.Status) &&
		is(string(f.Event), string(r.Event)) && is(f.OperationID, r.OperationID) &&
		!r.Time.Before(f.Since) && (f.Until.IsZero() || r.Time.Before(f.Until)) &&
		r.Seq > f.AfterSeq && (f.BeforeSeq == 0 || r.Seq < f.BeforeSeq)
}

func drawFilter(t *rapid.T, records []Record) Filter {
	sometimes := func(name string) bool { return rapid.IntRange(0, 2).Draw(t, name) == 1 }
	// Records are spread evenly, where rapid would favour the first ones.
	some := func() Record { return records[rapid.Uint32().Draw(t, "record")*2654435761%uint32(len(records))] }
	f := Filter{OldestFirst: rapid.Bool().Draw(t, "oldest first"), Limit: rapid.SampledFrom([]int{1, 7, 600}).Draw(t, "limit")}
	for _, set := range []func(){
		func() { f.Caller = rapid.SampledFrom([]string{"s1", "3@example.com", "s"}).Draw(t, "caller") },
		func() { f.Tool = some().Tool },
		func() { f.Status = some().Status },
		func() { f.Event = some().Event },
		func() { f.Since = some().Time.Add(time.Duration(rapid.IntRange(0, 1).Draw(t, "nanoseconds"))) },
		func() { f.Until = some().Time },
		func() { f.AfterSeq = some().Seq },
		func() { f.BeforeSeq = some().Seq },
	} {
		if sometimes("set") {
			set()
		}
	}
	return f
}

func wantSearch(t testing.TB, c *Chain, f Filter, records []Record) {
	t.Helper()
	var want []int64
	for _, r := range records {
		if f.selects(r) {
			want = append(want, r.Seq)
		}
	}
	if !f.OldestFirst {
		slices.Reverse(want)
	}
	if f.Limit > 0 {
		want = want[:min(len(want), f.Limit)]
	}
	if got := seqs(t, c.Search(t.Context(), f)); !slices.Equal(got, want) {
		t.Errorf("%+v: got %d records, want %d others", f, len(got), len(want))
	}
}

func wantCounts(t testing.TB, c *Chain, f Filter, records []Record) {
	t.Helper()
	var want []Bucket
	for _, r := range slices.SortedFunc(slices.Values(records), func(a, b Record) int { return a.Time.Compare(b.Time) }) {
		if !f.selects(r) || (r.Event != Outcome && r.Event != Resolved) {
			continue
		}
		if start := r.Time.Truncate(time.Hour); want == nil || !want[len(want)-1].Start.Equal(start) {
			want = append(want, Bucket{Start: start, Counts: map[string]int64{}})
		}
		want[len(want)-1].Counts[r.Status]++
	}
	if got, err := c.CountOutcomes(t.Context(), f, time.Hour); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v: got %v and %v, want %v", f, got, err, want)
	}
}

func TestSearchAndCountAgreeWithAScan(t *testing.T) {
	records := trail()
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		seed(t, c, inBatchesOf(maxBatch, records...)...)
		filters := rapid.Custom(func(t *rapid.T) Filter { return drawFilter(t, records) })
		for i := range 60 {
			wantSearch(t, c, filters.Example(i), records)
		}
		hours := Filter{Since: longAgo.Add(2 * time.Hour), Until: longAgo.Add(4 * time.Hour), Status: "failed"}
		for _, f := range []Filter{{}, {OldestFirst: true, Caller: "s1"}, {OperationID: "op_9"}, {AfterSeq: 1<<63 - 1}, hours} {
			wantSearch(t, c, f, records)
			wantCounts(t, c, f, records)
		}
		if e, err := c.store.narrow(t.Context(), hours); err != nil || e.last-e.first > 3*3600 {
			t.Errorf("got %+v and %v, want little more than the records of two hours", e, err)
		}

		// A wild clock, just where the bisection looks first, hides no other record.
		execSQL(t, store, "UPDATE postern_audit SET unix_micros = 0 WHERE seq BETWEEN 10990 AND 11010")
		wantSearch(t, c, hours, slices.Concat(records[:10989], records[11010:]))

		_, err := c.CountOutcomes(t.Context(), Filter{}, 0)
		wantError(t, err, "at least a second")
		_, err = c.CountOutcomes(t.Context(), Filter{}, time.Second)
		wantError(t, err, "widen them")
	})
}

func TestAnEmailIsFoundInAnyLetterCase(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		for _, who := range []Caller{{Subject: "s", Email: "Änä.Lee@Example.com"}, {Subject: "änä.lee@example.com"}, {Subject: "S", Email: "ana.lee@example.com"}} {
			add(t, c, Entry{Record: Record{Event: Refused, Caller: who}})
		}
		for caller, want := range map[string][]int64{
			"änä.lee@example.com": {2, 1}, "ÄNÄ.LEE@EXAMPLE.COM": {2, 1}, "Ana.Lee@example.com": {3}, "S": {3}, "%[1]s?@": nil,
		} {
			if got := seqs(t, c.Search(t.Context(), Filter{Caller: caller})); !slices.Equal(got, want) {
				t.Errorf("%s finds %v, want %v", caller, got, want)
			}
		}
	})
}

func TestCurrentHasEachOperationOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		for _, r := range []Record{
			{Event: Intent, OperationID: "done", Status: "running"}, {Event: Outcome, OperationID: "done", Status: "succeeded"},
			{Event: Intent, OperationID: "settled", Status: "running"}, {Event: Outcome, OperationID: "settled", Status: "unknown"},
			{Event: Resolved, OperationID: "settled", Status: "succeeded"},
			{Event: Intent, OperationID: "resent", Status: "running"}, {Event: Outcome, OperationID: "resent", Status: "unknown"},
			{Event: Outcome, OperationID: "resent", Status: "unknown"},
			{Event: Intent, OperationID: "going", Status: "running"},
			{Event: Intent, OperationID: "between", Status: "running"}, {Event: Outcome, OperationID: "between", Status: "step_succeeded"},
			{Event: Outcome, OperationID: "undone", Status: "succeeded"}, {Event: Undo, OperationID: "undone", Status: "running"},
			{Event: Outcome, OperationID: "undone", Status: "undone"},
		} {
			r.Marks = []string{OperationMark + r.OperationID}
			add(t, c, Entry{Record: r})
		}
		for status, want := range map[string][]int64{"running": {11, 9}, "undone": {14}, "unknown": {8}, "succeeded": {5, 2}} {
			if got := seqs(t, c.Search(t.Context(), Filter{Status: status, Current: true})); !slices.Equal(got, want) {
				t.Errorf("%s finds %v, want %v", status, got, want)
			}
		}
		got, err := c.CountOutcomes(t.Context(), Filter{Current: true}, 100*365*24*time.Hour)
		if err != nil || len(got) != 1 || !maps.Equal(got[0].Counts, map[string]int64{"succeeded": 2, "unknown": 1, "step_succeeded": 1, "undone": 1}) {
			t.Errorf("got %v and %v, want each operation that has an outcome once", got, err)
		}
	})
}

func TestUnsettledGoesASpanAtATime(t *testing.T) {
	records := slices.Repeat([]Record{beat()}, 10+spanLength+5)
	copy(records[10:], []Record{
		intent("running"), intent("unknown"), outcome("unknown", "unknown"), intent("done"), outcome("done", "succeeded"),
		intent("decided"), outcome("decided", "unknown"), {Event: Resolved, OperationID: "decided", Status: "failed"},
		intent("slow"), {Event: Refused, OperationID: "running", Status: "refused"}, outcome("no intent", "not_executed"),
	})
	copy(records[10+spanLength-1:], []Record{intent("last"), intent("next"), outcome("slow", "failed")})
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		want := func(after, through int64, ids ...string) {
			t.Helper()
			got, gotThrough, err := c.Unsettled(t.Context(), after)
			if slices.Sort(got); err != nil || gotThrough != through || !slices.Equal(got, ids) {
				t.Errorf("after %d: got %q through %d and %v, want %q through %d", after, got, gotThrough, err, ids, through)
			}
		}
		want(0, 0)
		seed(t, c, inBatchesOf(10, records...)...)
		last := int64(len(records))
		want(0, spanLength, "running", "slow", "unknown")
		want(spanLength, last, "last", "next")
		want(last, last)

		// The span begins at the first record that is left.
		prune(t, c, oldOnes())
		want(0, 10+spanLength, "last", "running", "slow", "unknown")
		want(10+spanLength, last+1, "next")
	})
}

func TestAnUnfinishedTaskIsUnsettledAndNotPruned(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		for _, r := range []Record{
			{Event: Intent, OperationID: "partly", Step: "a", Status: "running"},
			{Event: Outcome, OperationID: "partly", Status: "partly_done"},
			{Event: Intent, OperationID: "going", Step: "a", Status: "running"},
			{Event: Outcome, OperationID: "going", Step: "a", Status: "running"},
			{Event: Intent, OperationID: "going", Step: "b", Status: "running"},
		} {
			add(t, c, Entry{Record: r})
		}
		if ids, _, err := c.Unsettled(t.Context(), 0); len(ids) != 2 {
			t.Errorf("unsettled: %v, %v", ids, err)
		}
		report, err := c.Prune(t.Context(), PruneOptions{Verify: trusting(testKey), Before: time.Now(), DryRun: true})
		if report.Records != 0 {
			t.Errorf("pruned: %+v, %v", report, err)
		}
	})
}
