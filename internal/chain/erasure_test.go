package chain

import (
	"fmt"
	"strings"
	"testing"
)

func erasure(name Part, seqs ...int64) Entry {
	return Entry{Record: Record{Event: Erasure, Erased: map[Part][]int64{name: seqs}}}
}

func deletePart(t testing.TB, store string, name Part, seq int64) {
	t.Helper()
	execSQL(t, store, fmt.Sprintf("DELETE FROM postern_audit_parts WHERE seq = %d AND name = '%s'", seq, name))
}

// wantRefused verifies both the store and its export.
func wantRefused(t testing.TB, c *Chain, seq int64, reason string) {
	t.Helper()
	_, err := c.Verify(t.Context(), trusting(testKey))
	wantBadRecord(t, err, seq, reason)
	_, err = verifyLines([]string{export(t, c)})
	wantBadRecord(t, err, seq, reason)
}

// pruneBefore prunes what is older than the record.
func pruneBefore(t testing.TB, c *Chain, r Record) PruneReport {
	t.Helper()
	return prune(t, c, PruneOptions{Verify: trusting(testKey), Before: r.Time})
}

func TestOnlyASignedErasureExcusesAMissingPart(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		add(t, c, erasure(ArgumentsPart, 2)) // It comes too early to count.
		first := add(t, c, Entry{Record: payment("a")})
		shared := Entry{Record: sharing(outcome("a", "succeeded"), first, CallerPart, ArgumentsPart)}
		add(t, c, shared)
		other := payment("b")
		other.Arguments = []byte(`{"cents":7}`)
		add(t, c, Entry{Record: other})
		anchor, err := c.store.anchorAt(t.Context(), 4)
		must(t, err)

		deletePart(t, store, ArgumentsPart, 2)
		wrongEvent := erasure(ArgumentsPart, 2)
		wrongEvent.Record.Event = Heartbeat
		for _, entry := range []Entry{wrongEvent, erasure(ResultPart, 2), erasure(ArgumentsPart, 3)} {
			add(t, c, entry)
		}
		wantRefused(t, c, 2, "arguments part is missing")

		add(t, c, erasure(ArgumentsPart, 2))
		add(t, c, shared)
		wantChain(t, c, 9)
		_, err = c.Verify(t.Context(), anchored(anchor))
		must(t, err)
		text := export(t, c)
		if strings.Contains(text, `"cents":500`) {
			t.Errorf("the export still has the erased value:\n%s", text)
		}
		lines := strings.Split(text, "\n")
		_, err = verifyLines(append(lines[:7], unsigned(lines[7])))
		wantBadRecord(t, err, 8, "no signature covers it")

		view, err := c.View(t.Context())
		must(t, err)
		for _, got := range []Record{loaded(t, c, newestOf(t, view, "op:a")), collect(t, c.Search(t.Context(), Filter{}))[0]} {
			if got.Arguments != nil || got.Caller != ana {
				t.Errorf("got %+v, want its caller and no arguments", got)
			}
		}

		execSQL(t, store, `UPDATE postern_audit_parts SET value = '{"cents":8}' WHERE seq = 4 AND name = 'arguments'`)
		wantRefused(t, c, 4, "arguments part does not match")
		deletePart(t, store, ArgumentsPart, 4)
		wantRefused(t, c, 4, "arguments part is missing")
	})
}

func TestAnErasureOfTheCallerVerifiesAtEachStep(t *testing.T) {
	const blank, remove = "UPDATE postern_audit SET subject = '', email = ''", "DELETE FROM postern_audit_parts WHERE name = 'caller'"
	for _, steps := range [][]string{{blank, remove}, {remove, blank}} {
		onEachStore(t, func(t *testing.T, store string) {
			c := openChain(t, store)
			shared := Entry{Record: sharing(outcome("a", "succeeded"), add(t, c, Entry{Record: payment("a")}), CallerPart)}
			add(t, c, shared)
			execSQL(t, store, steps[0])
			_, err := c.Verify(t.Context(), trusting(testKey))
			wantBadRecord(t, err, 1, "caller part is missing")

			add(t, c, erasure(CallerPart, 1))
			wantChain(t, c, 3)
			execSQL(t, store, steps[1])
			add(t, c, shared)
			wantChain(t, c, 4)
			if got := seqs(t, c.Search(t.Context(), Filter{Caller: ana.Email})); got != nil || strings.Contains(export(t, c), ana.Email) {
				t.Errorf("the caller is still found, in the records %v or in the export", got)
			}
		})
	}
}

func TestAnErasureOutlastsThePruneOfItsRecord(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		shared := Entry{Record: sharing(Record{Event: Replayed}, add(t, c, Entry{Record: Record{Event: Refused, Reason: "private"}}), ReasonPart)}
		add(t, c, erasure(ReasonPart, 1))
		deletePart(t, store, ReasonPart, 1)
		// The second prune takes the checkpoint of the first.
		for range 2 {
			survivor := add(t, c, shared)
			pruneBefore(t, c, survivor)
			wantPruned(t, c, survivor.Seq-1)
		}
		// Once nothing refers to the part, the checkpoints stop listing it.
		for range 2 {
			pruneBefore(t, c, add(t, c, Entry{Record: beat()}))
		}
		if text := export(t, c); strings.Contains(text, "erased") {
			t.Errorf("got an export that still lists the part:\n%s", text)
		}
	})
}

func TestReadersGoOnToAnErasureThatOvertakesThem(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		var records []Record
		for i := range 2 * maxPage {
			records = append(records, payment(fmt.Sprint(i)))
		}
		seed(t, c, inBatchesOf(100, records...)...)
		once := func(seq int64) func() {
			return func() {
				if seq > 0 {
					add(t, c, erasure(ArgumentsPart, seq))
					deletePart(t, store, ArgumentsPart, seq)
					seq = 0
				}
			}
		}

		var text strings.Builder
		erase := once(2 * maxPage)
		must(t, c.Export(t.Context(), writerFunc(func(written []byte) { erase(); text.Write(written) })))
		if got, err := verifyLines([]string{text.String()}); err != nil || got.HeadSeq != 2*maxPage+1 {
			t.Errorf("got %+v and %v, want an export that ends with the erasure", got, err)
		}
		erase = once(2*maxPage - 1)
		if got, err := c.store.verify(t.Context(), trusting(testKey), func(Record, bool) { erase() }); err != nil || got.HeadSeq != 2*maxPage+2 {
			t.Errorf("got %+v and %v, want it verified as far as the erasure", got, err)
		}
	})
}
