package chain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
)

func countDown(from int64) []int64 {
	var numbers []int64
	for ; from > 0; from-- {
		numbers = append(numbers, from)
	}
	return numbers
}

func TestMarkedIsNewestFirstAcrossBatchAndPages(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		const stored = 2*maxPage + 100
		c := openChain(t, store)
		must(t, errors.Join(addBatch(t, c, slices.Repeat([]Entry{marked("m", "n")}, stored)...)...))

		check := func(view View, newest int64) {
			// Only m is fetched ahead.
			for _, mark := range []string{"m", "n"} {
				if got := seqs(t, view.Marked(t.Context(), mark)); !slices.Equal(got, countDown(newest)) {
					t.Errorf("mark %s: got %v, want %d down to 1", mark, got, newest)
				}
			}
			for outer := range view.Marked(t.Context(), "n") {
				if got := seqs(t, view.Marked(t.Context(), "none")); got != nil {
					t.Errorf("got %v, want nothing", got)
				}
				if outer.Seq < newest-20 {
					break
				}
			}
		}
		reader := Entry{Reads: []string{"m"}, Guard: func(_ context.Context, view View, r *Record) error {
			check(view, stored+2)
			r.Event = Heartbeat
			return nil
		}}
		must(t, errors.Join(addBatch(t, c, marked("m", "n"), marked("m", "n"), reader)...))

		view, err := c.View(t.Context(), "m")
		must(t, err)
		check(view, stored+2)
		if got := seqs(t, c.Search(t.Context(), Filter{AfterSeq: 3, OldestFirst: true})); len(got) != stored || got[0] != 4 || !slices.IsSorted(got) {
			t.Errorf("got %v, want 4 to %d", got, stored+3)
		}
		wantChain(t, c, stored+3)
	})
}

func TestAViewWithReadsIsASnapshot(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		add(t, c, marked("m", "n"))
		view, err := c.View(t.Context(), "m")
		must(t, err)
		add(t, c, marked("m", "n"))
		if got := seqs(t, view.Marked(t.Context(), "n")); !slices.Equal(got, countDown(1)) {
			t.Errorf("got %v, want only the record from before the view", got)
		}
	})
}

func TestIsNewestWantsTheMarkTheNumberAndTheState(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c, entry := openChain(t, store), marked("m")
		entry.Record.State = []byte(`{"a":1}`)
		add(t, c, entry)
		wantOnly := func(view View, newest int64) {
			for seq := range int64(4) {
				if view.IsNewest("m", seq, entry.Record.State) != (seq == newest) || view.IsNewest("m", seq, []byte(`{"a":2}`)) ||
					view.IsNewest("m", seq, nil) || view.IsNewest("n", seq, entry.Record.State) {
					t.Errorf("wrong of record %d, where %d is the newest", seq, newest)
				}
			}
		}
		view, err := c.View(t.Context(), "m", "n")
		must(t, err)
		wantOnly(view, 1)
		reader := Entry{Record: Record{Event: Intent}, Reads: []string{"m"}, Guard: func(_ context.Context, view View, _ *Record) error {
			wantOnly(view, 2)
			return nil
		}}
		must(t, errors.Join(addBatch(t, c, entry, reader)...))
	})
}

func TestViewsThatShareAQueryEachSeeTheirOwnAppend(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		var callers sync.WaitGroup
		for _, mark := range strings.Split("abcdefghijklmnop", "") {
			callers.Go(func() {
				for want := 1; want <= 10; want++ {
					_, appendErr := c.Append(t.Context(), marked(mark))
					view, err := c.View(t.Context(), mark)
					if err = errors.Join(appendErr, err); err != nil {
						t.Error(err)
						return
					}
					if got := len(seqs(t, view.Marked(t.Context(), mark))); got != want {
						t.Errorf("mark %s: got %d records, want %d", mark, got, want)
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestHeavyRecordsAreAllRead(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		heavy := marked("m")
		heavy.Record.Code = strings.Repeat("x", maxPageBytes/2)
		for range 5 {
			add(t, c, heavy)
		}
		view, err := c.View(t.Context())
		must(t, err)
		if got := seqs(t, view.Marked(t.Context(), "m")); !slices.Equal(got, countDown(5)) {
			t.Errorf("got %v, want 5 down to 1", got)
		}
		wantChain(t, c, 5)
	})
}

func TestAnUnreadableRecordNeverReadsAsNone(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		for _, mark := range []string{"gone", "newer", "last"} {
			add(t, c, marked(mark))
		}
		execSQL(t, store, `DELETE FROM postern_audit WHERE seq = 1;
			UPDATE postern_audit SET record = replace(record, '"v":2', '"v":3') WHERE seq = 2`)
		c = openChain(t, store) // The replica that wrote them still knows them whole.
		for mark, want := range map[string]string{"gone": "record 1 cannot be read", "newer": "use a newer Postern"} {
			entry := claim(mark)
			wantError(t, <-start(t.Context(), c, entry), want)
			entry.Reads = nil
			wantError(t, <-start(t.Context(), c, entry), want)
		}
	})
}

func TestFetchStaysWithinTheViewsSnapshot(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		add(t, c, marked("a", "b"))
		add(t, c, marked("a"))
		view, err := c.View(t.Context(), "other")
		must(t, err)
		add(t, c, marked("a", "late"))
		check := func(view View, want map[string][]int64) {
			must(t, view.Fetch(t.Context(), "a", "b", "late", "none"))
			for mark, want := range want {
				if got := seqs(t, view.Marked(t.Context(), mark)); !slices.Equal(got, want) {
					t.Errorf("mark %s: got %v, want %v", mark, got, want)
				}
			}
		}
		check(view, map[string][]int64{"a": {2, 1}, "b": {1}, "late": nil, "none": nil})
		must(t, errors.Join(addBatch(t, c, marked("b"), Entry{Record: beat(), Guard: func(_ context.Context, view View, _ *Record) error {
			check(view, map[string][]int64{"a": {3, 2, 1}, "b": {4, 1}, "late": {3}, "none": nil})
			return nil
		}})...))
	})
}

func TestFetchOfHeavyRecordsMissesNone(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		marks := []string{"a", "b", "c", "d"}
		for _, mark := range marks {
			add(t, c, Entry{Record: Record{Event: Intent, Marks: []string{mark}, Code: strings.Repeat("x", maxPageBytes/2)}})
		}
		v, err := c.View(t.Context())
		must(t, err)
		must(t, v.Fetch(t.Context(), marks...))
		if got := len(v.(*view).fetched); got != 2 {
			t.Errorf("the view holds %d records, want 2", got)
		}
		for _, mark := range marks {
			newestOf(t, v, mark)
		}
	})
}

func TestNextGoesByTheOrderOfMarks(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		// Each pair is what to look after, and the record to find. They go back and forth, past what the view remembers.
		check := func(view View, pairs ...any) {
			t.Helper()
			for pair := range slices.Chunk(pairs, 2) {
				next, err := view.Next(t.Context(), "t:", pair[0].(string))
				must(t, err)
				if got := cmp.Or(next, &Record{}).Seq; got != int64(pair[1].(int)) {
					t.Errorf("after %q: got record %d, want %d", pair[0], got, pair[1])
				}
			}
		}
		add(t, c, Entry{Record: Record{Event: Heartbeat, Marks: []string{"t:1"}}})
		for _, mark := range []string{"t:a", "t:3", "t:~", "t", "t;", "t:B"} {
			add(t, c, marked(mark))
		}
		view, err := c.View(t.Context(), "snapshot")
		must(t, err)
		add(t, c, marked("t:2"))
		check(view, "", 1, "1", 3, "2", 3, "3", 7, "B", 2, "a", 4, "~", 0, "~~", 0, "0", 1)

		guard := Entry{Record: beat(), Guard: func(_ context.Context, view View, _ *Record) error {
			check(view, "", 1, "1", 8, "3", 9, "4", 7, "~", 10, "~~", 0)
			return nil
		}}
		must(t, errors.Join(addBatch(t, c, marked("t:4"), marked("t:~~", "u:"), guard)...))

		cut, err := c.store.anchorAt(t.Context(), 3)
		must(t, err)
		add(t, c, Entry{Record: Record{Event: Checkpoint, Pruned: cut, Marks: []string{checkpointMark}}})
		view, err = c.View(t.Context())
		must(t, err)
		check(view, "", 8, "2", 9, "B", 4)
		_, err = view.Next(t.Context(), "t:", "é")
		wantError(t, err, "has no order")
	})
}
