package chain

import (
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
		for mark, want := range map[string]string{"gone": "record 1 cannot be read", "newer": "use a newer Postern"} {
			entry := claim(mark)
			wantError(t, <-start(t.Context(), c, entry), want)
			entry.Reads = nil
			wantError(t, <-start(t.Context(), c, entry), want)
		}
	})
}
