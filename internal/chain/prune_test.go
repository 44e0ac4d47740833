package chain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/wait"
)

func TestWhatAPruneKeeps(t *testing.T) {
	kept := Record{Event: Heartbeat, Marks: []string{"kept"}}
	resolved := Record{Event: Resolved, OperationID: "a", Status: "failed"}
	replay := Record{Event: Replayed, OperationID: "a", Status: "succeeded"}
	done := outcome("a", "succeeded")
	for name, test := range map[string]struct {
		batches [][]Record
		through int64
		because string
	}{
		"nothing":                    {inBatchesOf(1, intent("a"), done), 2, ""},
		"everything":                 {inBatchesOf(1, recent(beat()), beat()), 0, "record 1 is not from before"},
		"all after a recent record":  {inBatchesOf(1, beat(), recent(beat()), beat()), 1, "record 2 is not from before"},
		"a whole batch":              {inBatchesOf(2, beat(), beat(), beat(), recent(beat())), 2, "record 4"},
		"a running operation":        {inBatchesOf(1, beat(), intent("a"), beat()), 1, `"a" is running`},
		"an unknown one":             {inBatchesOf(1, beat(), intent("a"), outcome("a", "unknown"), replay), 1, `"a" is unknown`},
		"not a resolved one":         {inBatchesOf(1, intent("a"), outcome("a", "unknown"), resolved), 3, ""},
		"one replayed lately":        {inBatchesOf(1, beat(), intent("a"), done, beat(), recent(replay)), 1, `"a", which begins at record 2, has a later record, 5`},
		"not one that overlaps it":   {inBatchesOf(1, beat(), intent("a"), intent("b"), done, recent(outcome("b", "failed"))), 2, `"b", which`},
		"not a replay from long ago": {inBatchesOf(1, intent("a"), done, intent("b"), replay), 2, `"b" is running`},
		"one that was opened again":  {inBatchesOf(1, beat(), intent("a"), done, beat(), outcome("a", "unknown")), 1, "unknown, and begins at record 2"},
		"one that is still unknown":  {inBatchesOf(1, beat(), intent("a"), recent(outcome("a", "unknown"))), 1, `"a" is unknown`},
		"the earliest cause":         {inBatchesOf(1, beat(), kept, intent("a"), recent(beat())), 1, `marked "kept"`},
		"the newest with a mark":     {inBatchesOf(1, kept, beat(), kept, beat()), 2, `marked "kept"`},
	} {
		t.Run(name, func(t *testing.T) {
			store := newSQLite(t)
			c := openChain(t, store)
			seed(t, c, test.batches...)
			dry := oldOnes()
			dry.DryRun = true
			planned := prune(t, openWith(t, Options{Store: store}, patient()), dry)
			wantChain(t, c, int64(len(slices.Concat(test.batches...))))
			got := prune(t, c, oldOnes())
			if got != planned || got.Records != test.through || got.Through.Seq != test.through || !strings.Contains(got.KeptBecause, test.because) {
				t.Errorf("got %+v after a dry run's %+v, want %d records and %q", got, planned, test.through, test.because)
			}
			wantPruned(t, c, test.through)
			before := export(t, c)
			if again := prune(t, c, oldOnes()); again.Records != 0 || export(t, c) != before {
				t.Errorf("a second prune changed the chain: %+v", again)
			}
		})
	}
}

func TestAPlanTakesTheFurthestCutThatTheRulesAllow(t *testing.T) {
	ids := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"})
	rapid.Check(t, func(t *rapid.T) {
		p := newPrunePlan(oldOnes())
		var records []Record
		var signed []int64
		for i := range int64(rapid.IntRange(1, 16).Draw(t, "records")) {
			id := ids.Draw(t, "id")
			r := rapid.SampledFrom([]Record{beat(), outcome(id, "failed"), intent(id), outcome(id, "unknown"), {Marks: []string{"kept"}}}).Draw(t, "record")
			if r.Seq, r.Time = i+1, longAgo; rapid.IntRange(0, 9).Draw(t, "age") == 5 {
				r = recent(r)
			}
			ends := rapid.Bool().Draw(t, "signed")
			if records = append(records, r); ends {
				signed = append(signed, r.Seq)
			}
			p.see(r, ends)
		}
		var want int64
		for _, cut := range signed {
			if mayCut(records, cut) {
				want = cut
			}
		}
		if got := p.furthest(); got != want {
			t.Fatalf("got a cut at %d, want %d", got, want)
		}
	})
}

// mayCut states the rules with no thought of speed.
func mayCut(records []Record, cut int64) bool {
	for i, r := range records[:cut] {
		same := func(other Record) bool { return r.OperationID != "" && other.OperationID == r.OperationID }
		kept := func(other Record) bool { return slices.Contains(other.Marks, "kept") }
		operation := slices.DeleteFunc(slices.Clone(records), func(other Record) bool { return !same(other) })
		open := len(operation) > 0 && operation[len(operation)-1].Status != "failed"
		young := func(other Record) bool { return other.Time.After(longAgo) }
		if young(r) || open || slices.ContainsFunc(operation, young) || (kept(r) && !slices.ContainsFunc(records[i+1:], kept)) {
			return false
		}
	}
	return true
}

// seedOperations writes settled operations, of which each batch ends inside one, and then a recent record.
func seedOperations(t testing.TB, c *Chain, n int) {
	t.Helper()
	var records []Record
	for i := range n {
		records = append(records, intent(fmt.Sprint(i)), outcome(fmt.Sprint(i), "succeeded"))
	}
	seed(t, c, slices.Concat([][]Record{records[:1]}, inBatchesOf(10, records[1:]...), inBatchesOf(1, recent(beat())))...)
}

func TestAnInterruptedPruneVerifiesAndFinishes(t *testing.T) {
	faults := map[string][2]string{
		"sqlite": {
			"CREATE TRIGGER stop BEFORE DELETE ON postern_audit WHEN old.seq = 700 BEGIN SELECT raise(ABORT, 'interrupted'); END",
			"DROP TRIGGER stop",
		},
		"postgres": {
			"CREATE TABLE interrupted (seq bigint REFERENCES postern_audit); INSERT INTO interrupted VALUES (700)",
			"DROP TABLE interrupted",
		},
	}
	onEachStore(t, func(t *testing.T, store string) {
		dialect, _, _ := strings.Cut(store, ":")
		c := openChain(t, store)
		seedOperations(t, c, 600)
		execSQL(t, store, faults[dialect][0])
		_, err := c.Prune(t.Context(), oldOnes())
		wantError(t, err, "interrupted")
		wantPruned(t, c, 501)

		// Record 502 is the outcome of an intent that is gone, and no guard may see it.
		add(t, c, claim("op:250"))
		view, err := c.View(t.Context())
		must(t, err)
		if got := seqs(t, view.Marked(t.Context(), "op:599")); got != nil {
			t.Errorf("got %v, want nothing from before the cut", got)
		}

		execSQL(t, store, faults[dialect][1])
		if got := prune(t, c, oldOnes()); got.Records != 699 {
			t.Errorf("got %+v, want the other 699 records", got)
		}
		wantPruned(t, c, 1200)
		if got := seqs(t, c.Search(t.Context(), Filter{Event: Checkpoint})); len(got) != 1 {
			t.Errorf("got the checkpoints %v, want one", got)
		}
	})
}

func TestReplicasAndReadersGoOnThroughAPrune(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c, idle := openChain(t, store), openChain(t, store)
		seedOperations(t, c, 1500)
		// This replica last saw a record that the prune removes.
		first, err := c.store.anchorAt(t.Context(), 1)
		must(t, err)
		idle.writer.seen = head{first.Seq, first.Hash}

		pruner, done := openChain(t, store), make(chan error, 1)
		go func() {
			_, err := pruner.Prune(t.Context(), oldOnes())
			done <- err
		}()
		for i := 0; len(done) == 0; i++ {
			add(t, c, claim(fmt.Sprint("new:", i)))
			_, err := c.Verify(t.Context(), trusting(testKey))
			must(t, err)
		}
		must(t, <-done)
		add(t, idle, marked())
		wantPruned(t, c, 3000)
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}

func TestAnExportThatAPruneOvertakesFails(t *testing.T) {
	c := openChain(t, newSQLite(t))
	seedOperations(t, c, 600)
	if err := c.Export(t.Context(), writerFunc(func([]byte) { prune(t, c, oldOnes()) })); !errors.Is(err, errPruning) {
		t.Errorf("got %v, want %v", err, errPruning)
	}
}

func TestAnOldOperationThatGainsARecordMeanwhileStays(t *testing.T) {
	c := openChain(t, newSQLite(t))
	seed(t, c, inBatchesOf(1, beat(), intent("a"), outcome("a", "succeeded"))...)
	p := newPrunePlan(oldOnes())
	_, err := c.store.verify(t.Context(), trusting(testKey), p.see)
	must(t, err)
	add(t, c, Entry{Record: Record{Event: Replayed, OperationID: "a"}})
	if cut, err := c.appendCheckpoint(t.Context(), p, Caller{}); err != nil || cut.Seq != 1 {
		t.Errorf("got %v and %v, want a cut at 1", cut, err)
	}
}

func TestAPruneRemovesNothingThatDoesNotVerify(t *testing.T) {
	store := newSQLite(t)
	c := openChain(t, store)
	seedOperations(t, c, 5)
	before := export(t, c)
	refused := func(ctx context.Context, options PruneOptions, want string) {
		t.Helper()
		_, err := c.Prune(ctx, options)
		wantError(t, err, want)
		if export(t, c) != before {
			t.Error("the chain was changed")
		}
	}
	refused(t.Context(), PruneOptions{Verify: trusting(testKey)}, "needs the time")
	refused(t.Context(), PruneOptions{Verify: trusting(otherKey), Before: oldOnes().Before}, "not among the keys")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	refused(ended, oldOnes(), "canceled")
	execSQL(t, store, "UPDATE postern_audit SET record = replace(record, 'succeeded', 'failed') WHERE seq = 4")
	before = export(t, c)
	refused(t.Context(), oldOnes(), "record 4: it does not match its hash")
}

func TestOnlyACheckpointExcusesAMissingStart(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		seed(t, c, inBatchesOf(1, beat(), beat(), recent(beat()), recent(beat()))...)
		prune(t, c, oldOnes())
		wantPruned(t, c, 2)
		execSQL(t, store, "DELETE FROM postern_audit WHERE seq = 3")
		_, err := c.Verify(t.Context(), trusting(testKey))
		wantBadRecord(t, err, 3, "start of the chain is missing")

		// Whoever lacks the key cannot write one, and it cannot stand for another chain's records.
		third, err := ParseAnchor("3:" + collect(t, c.Search(t.Context(), Filter{OldestFirst: true}))[0].Prev)
		must(t, err)
		add(t, c, Entry{Record: Record{Event: Checkpoint, Pruned: Anchor{Seq: 3, Hash: genesis}}})
		_, err = c.Verify(t.Context(), trusting(testKey))
		wantBadRecord(t, err, 4, "does not link to the last record")
		execSQL(t, store, "DELETE FROM postern_audit WHERE seq = 6")
		forger := openWith(t, Options{Store: store, SigningKey: otherKey}, patient())
		add(t, forger, Entry{Record: Record{Event: Checkpoint, Pruned: third}})
		_, err = c.Verify(t.Context(), trusting(testKey))
		wantBadRecord(t, err, 6, "not among the keys")
	})
}

func TestTheDocumentedRoles(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/audit.md")
	must(t, err)
	roles := regexp.MustCompile("(?s)```sql(.*?)```").FindSubmatch(page)[1]
	server := postgres(t)
	name := server.NewDatabase(t)
	server.Exec(t, name, postgresDDL+regexp.MustCompile(`postern_(recorder|prune|auditor)\b`).ReplaceAllString(string(roles), name+"_$1"))
	as := func(role string) *Chain { return openChain(t, server.DSN(name+"_"+role, name)) }

	writer := as("recorder")
	seedOperations(t, writer, 5)
	add(t, writer, claim("a"))
	_, err = writer.Prune(t.Context(), oldOnes())
	wantError(t, err, "may DELETE")
	wantError(t, err, "permission denied")
	wantChain(t, as("auditor"), 12)

	prune(t, as("prune"), oldOnes())
	add(t, writer, claim("b"))
	wantPruned(t, as("auditor"), 10)
}

func TestAPartGoesWithTheLastRecordThatRefersToIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		// Three parts to a record put the end of a step among one record's parts.
		refusal := Record{Event: Refused, Caller: ana, Arguments: []byte("1"), Reason: "no"}
		seed(t, c, inBatchesOf(100, slices.Repeat([]Record{refusal}, 2*removalLength)...)...)
		divided := collect(t, c.Search(t.Context(), Filter{BeforeSeq: 2*removalLength/3 + 2, Limit: 1}))[0]
		first := add(t, c, Entry{Record: sharing(beat(), divided, CallerPart, ReasonPart)})
		second := add(t, c, Entry{Record: sharing(beat(), first, ReasonPart)})
		third := add(t, c, Entry{Record: beat()})
		for _, step := range []struct {
			oldest Record
			parts  string
		}{{first, "334:caller 334:reason"}, {second, "334:reason"}, {third, ""}} {
			pruneBefore(t, c, step.oldest)
			wantParts(t, c, step.parts)
			wantPruned(t, c, step.oldest.Seq-1)
		}
	})
}

func TestAPruneThatStoppedBeforeItsPartsFinishesThem(t *testing.T) {
	store := newSQLite(t)
	c := openChain(t, store)
	seed(t, c, inBatchesOf(1, payment("a"), outcome("a", "failed"), recent(beat()))...)
	execSQL(t, store, "CREATE TRIGGER stop BEFORE DELETE ON postern_audit_parts BEGIN SELECT raise(ABORT, 'interrupted'); END")
	_, err := c.Prune(t.Context(), oldOnes())
	wantError(t, err, "interrupted")
	wantPruned(t, c, 2)
	execSQL(t, store, "DROP TRIGGER stop")
	prune(t, c, oldOnes())
	wantParts(t, c, "")
}

func TestAPartThatAPruneTookFromAReaderIsNotCalledMissing(t *testing.T) {
	c := openChain(t, newSQLite(t))
	for range 4 {
		add(t, c, Entry{Record: Record{Event: Refused, Reason: strings.Repeat("x", maxPageBytes/2)}})
	}
	last := add(t, c, Entry{Record: beat()})
	// All five rows are in one page, and their parts come in two queries.
	if err := c.Export(t.Context(), writerFunc(func([]byte) { pruneBefore(t, c, last) })); !errors.Is(err, errPruning) {
		t.Errorf("got %v, want %v", err, errPruning)
	}
}

// overlap runs operations until ctx ends. Each begins before the last one ends, so that one is always open.
func overlap(ctx context.Context, c *Chain, name string) error {
	// SQLite's waiters poll, and seldom get a lock that is never left free.
	for i := 0; wait.For(ctx, 5*time.Millisecond); i++ {
		if _, err := c.Append(ctx, Entry{Record: payment(fmt.Sprint(name, i))}); err != nil {
			return err
		}
		if i == 0 {
			continue
		}
		id := fmt.Sprint(name, i-1)
		_, err := c.Append(ctx, Entry{Reads: []string{"op:" + id}, Guard: func(ctx context.Context, view View, r *Record) error {
			for began, err := range view.Marked(ctx, "op:"+id) {
				*r = sharing(outcome(id, "succeeded"), began, CallerPart, ArgumentsPart)
				return err
			}
			return fmt.Errorf("the open operation %s was pruned", id)
		}})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func TestAChainThatIsNeverQuietIsPruned(t *testing.T) {
	const callers, stretch = 3, 60
	onEachStore(t, func(t *testing.T, store string) {
		pruner, replica := openChain(t, store), openChain(t, store)
		must(t, pruner.Ping(t.Context()))
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer stop()
		for caller := range callers {
			writers.Go(func() {
				if err := overlap(ctx, replica, fmt.Sprint(caller, "-")); !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			})
		}
		// headAfter waits until each caller has ended operations that began after a record.
		headAfter := func(seq int64) (head Record) {
			testbed.Eventually(t, "the callers to write", func() bool {
				records := collect(t, pruner.SearchParts(t.Context(), Filter{AfterSeq: seq, Event: Intent}))
				begun := map[byte]int{}
				for _, r := range records {
					begun[r.OperationID[0]]++
				}
				if len(records) < stretch || len(begun) < callers || slices.Min(slices.Collect(maps.Values(begun))) < 3 {
					return false
				}
				head = records[0]
				return true
			})
			return head
		}
		var young Record
		for range 3 {
			earlier := young
			young = headAfter(young.Seq)
			headAfter(young.Seq)
			got := pruneBefore(t, pruner, young)
			if got.Through.Seq < earlier.Seq || got.Records == 0 || got.Through.Seq >= young.Seq || !strings.Contains(got.KeptBecause, "has a later record") {
				t.Errorf("got %+v, want a cut between %d and %d", got, earlier.Seq, young.Seq)
			}
			_, err := pruner.Verify(t.Context(), trusting(testKey))
			must(t, err)
			_, err = verifyLines([]string{export(t, pruner)})
			must(t, err)
		}
	})
}
