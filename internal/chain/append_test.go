package chain

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func fullRecord() Record {
	return Record{
		Event: Outcome, OperationID: "op_1", Tool: "billing_record_payment", ToolDigest: "9f2c",
		Caller:     Caller{Issuer: "https://login.example.com", Subject: "svc-1", Email: "svc@example.com", Client: "agent"},
		Arguments:  []byte(`{"id":9007199254740993,"rate":1.10,"far":1E+400,"note":"<é>"}`),
		Credential: "billing_writer", Status: "succeeded", TraceID: "4bf92f3577b34da6a3ce929d0e0e4736", Reference: "ref_1",
		Code: "rejected", Reason: "a reason", Result: []byte(`{}`), Count: 3,
		State: []byte(`[]`), Marks: []string{"k:1", "f:1", "k:1"},
	}
}

// wholeRecord also has the members that format 1 lacks.
func wholeRecord() Record {
	r := fullRecord()
	r.ApprovalID, r.Step = "ap_1", "charge"
	r.About, r.Preview = []byte(`{"customer":"c-7"}`), []byte(`{"due":12}`)
	r.Sealed, r.Brief = []byte("\x00\xffsealed"), []byte("brief")
	return r
}

func TestRecordsComeBackAsTheyWereAppended(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		first := add(t, c, Entry{Record: wholeRecord()})
		second := add(t, c, Entry{Record: Record{Event: Heartbeat}})

		want := wholeRecord()
		want.Version, want.Seq, want.Time, want.Prev, want.Parts = 2, 1, first.Time, genesis, first.Parts
		if !reflect.DeepEqual(first, want) || len(first.Parts) != len(allParts) || first.Time.IsZero() {
			t.Errorf("got %+v, want %+v", first, want)
		}
		if got := collect(t, c.Search(t.Context(), Filter{OldestFirst: true})); !reflect.DeepEqual(got, []Record{first, second}) {
			t.Errorf("got %+v, want %+v and %+v", got, first, second)
		}
		wantChain(t, c, 2)
	})
}

func TestRacingGuardsAdmitOnePerMark(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		const marks, replicas, tries = 100, 3, 4
		var admitted [marks]atomic.Int32
		var group sync.WaitGroup
		// The replicas also race to create the tables.
		for range replicas {
			c := openChain(t, store)
			for caller := range tries * 10 {
				group.Go(func() {
					for mark := caller % 10; mark < marks; mark += 10 {
						if _, err := c.Append(t.Context(), claim(fmt.Sprint(mark))); err == nil {
							admitted[mark].Add(1)
						} else if !errors.Is(err, errTaken) {
							t.Error(err)
						}
					}
				})
			}
		}
		group.Wait()
		for mark := range admitted {
			if got := admitted[mark].Load(); got != 1 {
				t.Errorf("mark %d was admitted %d times, want once", mark, got)
			}
		}
		wantChain(t, openChain(t, store), marks)
	})
}

func TestABadEntryFailsAlone(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		errs := addBatch(t, c,
			claim("a"),
			claim("a"),
			Entry{Guard: func(context.Context, View, *Record) error { panic("broken") }},
			Entry{Record: Record{Event: Intent, Arguments: []byte(`{"card":4242`)}},
			Entry{Record: Record{Event: Intent, Reason: strings.Repeat("\x00", maxRecordBytes/6)}},
			Entry{},
			claim("b"),
		)
		must(t, errors.Join(errs[0], errs[6]))
		if errs[1] != errTaken { //nolint:errorlint // It must come back unwrapped.
			t.Errorf("got %v, want the guard's own error", errs[1])
		}
		wantError(t, errs[2], "panicked")
		wantError(t, errs[3], "is not JSON")
		wantError(t, errs[4], "the limit is")
		wantError(t, errs[5], "no event")
		wantChain(t, c, 2)
		if got := strings.Count(export(t, c), `"signature"`); got != 1 {
			t.Errorf("got %d signatures, want one for the batch", got)
		}
	})
}

func TestOddTextCannotBreakABatch(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		texts := []string{"", "a\x00b", "\xff\xfe", "\xed\xa0\x80", "'); --\r\n\\", "NULL", `","hash":"00"}`, strings.Repeat("long", 5000)}
		var entries []Entry
		for _, s := range texts {
			entries = append(entries, Entry{Record: Record{
				Event: Event("e" + s), OperationID: s, Tool: s, Status: s, Reason: s, Marks: []string{s},
				Caller:    Caller{Subject: s, Email: s},
				Arguments: []byte("{\n\"a\": \"\xff\\u0000\\ud800\", \"a\": 2}"),
				Result:    []byte{},
			}})
		}
		must(t, errors.Join(addBatch(t, c, entries...)...))
		wantChain(t, c, int64(len(texts)))
		view, err := c.View(t.Context(), texts...)
		must(t, err)
		for _, s := range texts {
			if got := collect(t, view.Marked(t.Context(), s)); len(got) != 1 || loaded(t, c, got[0]).Reason != string([]rune(s)) {
				t.Errorf("mark %.20q finds %d records, want its own with the same text", s, len(got))
			}
		}
	})
}

func TestAGuardChangesItsRecordButNotItsPlace(t *testing.T) {
	c := openChain(t, newSQLite(t))
	var saw time.Time
	got := add(t, c, Entry{Guard: func(_ context.Context, _ View, r *Record) error {
		saw = r.Time
		*r = Record{Version: 9, Seq: 9, Prev: "x", Event: Refused, Marks: []string{"m"}}
		return nil
	}})
	want := Record{Version: 2, Seq: 1, Time: saw, Prev: genesis, Event: Refused, Marks: []string{"m"}}
	if !reflect.DeepEqual(got, want) || saw.IsZero() {
		t.Errorf("got %+v, want %+v", got, want)
	}
	wantChain(t, c, 1)
}

func TestAnEndedContextWithdrawsOnlyAQueuedEntry(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		release := hold(t, c)
		ctx, cancel := context.WithCancel(t.Context())
		queued := start(ctx, c, Entry{Guard: func(context.Context, View, *Record) error {
			t.Error("the guard of a withdrawn entry ran")
			return nil
		}})
		awaitQueued(t, c, 1)
		cancel()
		if err := <-queued; !errors.Is(err, context.Canceled) || errors.Is(err, ErrUncertain) {
			t.Errorf("got %v, want a plain cancellation", err)
		}
		release()

		ctx, cancel = context.WithCancel(t.Context())
		begun := marked("m")
		begun.Guard = func(guardCtx context.Context, view View, _ *Record) error {
			cancel()
			collect(t, view.Marked(ctx, "not fetched ahead"))
			return guardCtx.Err()
		}
		must(t, <-start(ctx, c, begun))
		wantChain(t, c, 1)
	})
}

func TestTheQueueIsBounded(t *testing.T) {
	c := openChain(t, newSQLite(t))
	release := hold(t, c)
	var waiting []<-chan error
	for range maxQueued {
		waiting = append(waiting, start(t.Context(), c, marked()))
	}
	awaitQueued(t, c, maxQueued)
	if _, err := c.Append(t.Context(), marked()); !errors.Is(err, errQueueFull) {
		t.Errorf("got %v, want %v", err, errQueueFull)
	}
	release()
	for _, done := range waiting {
		must(t, <-done)
	}
	wantChain(t, c, maxQueued)
	if got, want := strings.Count(export(t, c), `"signature"`), maxQueued/maxBatch; got != want {
		t.Errorf("got %d batches, want %d", got, want)
	}
}

func TestTheWaitForAnotherReplicaIsBounded(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		holder := openChain(t, store)
		release := hold(t, holder)
		shortLock, shortQueue := patient(), patient()
		shortLock.lock, shortQueue.queue = 10*time.Millisecond, 10*time.Millisecond

		_, err := openWith(t, Options{Store: store, SigningKey: testKey}, shortLock).Append(t.Context(), marked())
		wantError(t, err, "lock")
		_, err = openWith(t, Options{Store: store, SigningKey: testKey}, shortQueue).Append(t.Context(), marked())
		wantError(t, err, "waited too long")

		release()
		add(t, holder, marked())
		wantChain(t, holder, 1)
	})
}

func TestCloseFinishesTheBatchAndRefusesTheQueue(t *testing.T) {
	store := newSQLite(t)
	c := openChain(t, store)
	closed := make(chan error, 1)
	entry := marked()
	entry.Guard = func(context.Context, View, *Record) error {
		queued := start(t.Context(), c, marked())
		go func() { closed <- c.Close() }()
		wantError(t, <-queued, "closed")
		return nil
	}
	add(t, c, entry)
	must(t, <-closed)
	wantChain(t, openChain(t, store), 1)
}

func TestAReplicaStopsWhenTheChainLosesItsHead(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		add(t, c, marked())
		add(t, c, marked())
		execSQL(t, store, "DELETE FROM postern_audit WHERE seq = 2")
		// The chain grows past its old length, so only the hash gives it away.
		other := openChain(t, store)
		add(t, other, marked("other"))
		add(t, other, marked("other"))

		for range 2 {
			if _, err := c.Append(t.Context(), marked()); !errors.Is(err, errDiverged) {
				t.Errorf("got %v, want %v", err, errDiverged)
			}
		}
		wantError(t, c.Ping(t.Context()), "no longer holds")
		if got, want := seqs(t, c.Search(t.Context(), Filter{AfterSeq: 1, OldestFirst: true})), []int64{2, 3}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
