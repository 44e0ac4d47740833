package chain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// writePath takes every pending request for one that waits, and calls forget if it is set.
func writePath(forget func(ids []string) error) Writes {
	return Writes{
		Waits: func(_ context.Context, _ View, newest Record) (bool, error) { return newest.Status == "pending", nil },
		Forget: func(_ context.Context, ids []string) error {
			if forget == nil {
				return nil
			}
			return forget(ids)
		},
	}
}

func ofCustomer(name string) EraseOptions {
	return EraseOptions{About: About{"customer", name}, Reason: "Ticket 1742.", By: Caller{Subject: "ops"}}
}

func wantErased(t testing.TB, c *Chain, options EraseOptions, writes Writes, want EraseReport) {
	t.Helper()
	if got, err := c.Erase(t.Context(), options, writes); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v and %v, want %+v", got, err, want)
	}
}

// forCustomer has the customer's name in each of its parts that holds text.
func forCustomer(r Record, name string) Record {
	r.Caller = Caller{Subject: name + "-subject", Email: name + "@example.com"}
	r.About, r.Arguments = fmt.Appendf(nil, `{"customer":%q,"card":"%[1]s-card"}`, name), fmt.Appendf(nil, `{"memo":%q}`, name)
	r.Preview, r.Reason = r.Arguments, name
	return r
}

// succeed appends a whole write, and returns its intent.
func succeed(t testing.TB, c *Chain, id, customer string) Record {
	t.Helper()
	first := add(t, c, Entry{Record: forCustomer(intent(id), customer)})
	last := sharing(outcome(id, "succeeded"), first, CallerPart, AboutPart, ArgumentsPart, PreviewPart)
	last.Result = first.Arguments
	add(t, c, Entry{Record: last})
	return first
}

// traces lists which of a customer's values, and of the digests that a guess could be tested against, a text has.
func traces(text []byte, name string) []string {
	return slices.DeleteFunc([]string{name, About{"customer", name}.key(), About{"card", name + "-card"}.key()},
		func(trace string) bool { return !bytes.Contains(text, []byte(trace)) })
}

// everything is an export, and the store's files or its tables.
func everything(t testing.TB, c *Chain, store string) []byte {
	t.Helper()
	all := []byte(export(t, c))
	if path, isFile := strings.CutPrefix(store, "sqlite:"); isFile {
		// Another process reads them, since closing a file drops this one's locks on it.
		files, err := exec.CommandContext(t.Context(), "cat", path, path+"-wal").Output()
		must(t, err)
		return append(all, files...)
	}
	var tables string
	must(t, c.store.readers.QueryRowContext(t.Context(), `SELECT concat((SELECT json_agg(r) FROM postern_audit r),
		(SELECT json_agg(m) FROM postern_audit_marks m), (SELECT json_agg(p) FROM postern_audit_parts p))`).Scan(&tables))
	return append(all, tables...)
}

func TestAnErasureLeavesNothingOfTheCustomer(t *testing.T) {
	test := func(t *testing.T, recording, pruning, auditing string) {
		recorder, pruner, auditor := openChain(t, recording), openChain(t, pruning), openWith(t, Options{Store: auditing}, patient())
		ann, bo := succeed(t, recorder, "a", "Annabel"), succeed(t, recorder, "b", "Bogdan")
		add(t, recorder, Entry{Record: sharing(forCustomer(Record{Event: Replayed, OperationID: "a"}, "Annabel"), ann, ArgumentsPart)})
		// Each is refused in the name of the other's operation.
		add(t, recorder, Entry{Record: forCustomer(Record{Event: Refused, OperationID: "b"}, "Annabel")})
		add(t, recorder, Entry{Record: forCustomer(Record{Event: Refused, OperationID: "a"}, "Bogdan")})
		anchor, err := auditor.store.anchorAt(t.Context(), 7)
		must(t, err)

		var forgotten []string
		writes := writePath(func(ids []string) error { forgotten = append(forgotten, ids...); return nil })
		dry := ofCustomer("Annabel")
		dry.DryRun = true
		wantErased(t, auditor, dry, writes, EraseReport{Records: 4, Operations: 1})
		if recording != pruning {
			_, err := recorder.Erase(t.Context(), ofCustomer("Annabel"), writes)
			wantError(t, err, "nothing was erased: erasing needs a login that may DELETE")
		}
		if got := traces(everything(t, auditor, auditing), "Annabel"); len(got) != 3 || forgotten != nil {
			t.Fatalf("before the erasure there is only %q, and %q are forgotten", got, forgotten)
		}

		wantErased(t, pruner, ofCustomer("Annabel"), writes, EraseReport{Records: 4, Operations: 1})
		wantErased(t, pruner, ofCustomer("Annabel"), writes, EraseReport{})
		if got := traces(everything(t, auditor, auditing), "Annabel"); len(got) > 0 || !slices.Equal(forgotten, []string{"a"}) {
			t.Errorf("%q is still there, and %q are forgotten", got, forgotten)
		}
		if got := seqs(t, auditor.Search(t.Context(), Filter{About: About{"customer", "Bogdan"}, Caller: "bogdan@example.com"})); !slices.Equal(got, []int64{7, 4, 3}) {
			t.Errorf("the other customer has the records %v", got)
		}
		wantChain(t, auditor, 8)
		_, err = auditor.Verify(t.Context(), anchored(anchor))
		must(t, err)

		execSQL(t, pruning, `DELETE FROM postern_audit_parts WHERE seq = 3 AND name = 'arguments'`)
		wantRefused(t, auditor, bo.Seq, "arguments part is missing")
		execSQL(t, pruning, `INSERT INTO postern_audit_parts SELECT 3, 'arguments', salt, '{}' FROM postern_audit_parts WHERE seq = 3 AND name = 'about'`)
		wantRefused(t, auditor, bo.Seq, "arguments part does not match")
	}
	onEachStore(t, func(t *testing.T, store string) { test(t, store, store, store) })
	t.Run("roles", func(t *testing.T) {
		server := testbed.Postgres(t) // Roles belong to the whole server.
		name := server.NewDatabase(t)
		script, err := os.ReadFile("../../deploy/sql/audit.sql")
		must(t, err)
		server.Exec(t, name, string(script))
		test(t, server.DSN("postern_recorder", name), server.DSN("postern_prune", name), server.DSN("postern_auditor", name))
	})
}

// SQLite moves rows between pages as others come and go.
func TestSQLiteKeepsNoErasedBytes(t *testing.T) {
	const customers = 60
	store := newSQLite(t)
	c := openChain(t, store)
	name := func(n int) string { return fmt.Sprintf("person-%03d", n*37%customers) }
	for round := range 10 {
		var entries []Entry
		for n := range customers {
			r := forCustomer(Record{Event: Refused}, name(n*7))
			r.Reason = strings.Repeat(r.Reason, 1+(n*round)%13*(n%3)*20)
			entries = append(entries, Entry{Record: r})
		}
		must(t, errors.Join(addBatch(t, c, entries...)...))
	}
	for n := range customers / 2 {
		wantErased(t, c, ofCustomer(name(n)), writePath(nil), EraseReport{Records: 10})
		files, err := exec.CommandContext(t.Context(), "cat", store[len("sqlite:"):], store[len("sqlite:"):]+"-wal").Output()
		must(t, err)
		if got := traces(files, name(n)); len(got) > 0 {
			t.Errorf("erasure %d left %q", n, got)
		}
	}
}

func TestAnErasureLeavesWhatAWriteMayNeed(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		request := forCustomer(Record{Event: Approval, Status: "pending", ApprovalID: "p", Marks: []string{ApprovalMark + "p"}}, "Annabel")
		request = add(t, c, Entry{Record: request})
		running := add(t, c, Entry{Record: forCustomer(intent("running"), "Annabel")})
		reopened := succeed(t, c, "reopened", "Annabel")
		add(t, c, Entry{Record: sharing(forCustomer(Record{Event: Replayed, OperationID: "reopened"}, "Annabel"), reopened, ArgumentsPart)})
		overturned := succeed(t, c, "overturned", "Annabel")
		follow := func(r, first Record) {
			r = sharing(r, first, CallerPart, AboutPart, ArgumentsPart)
			r.Result = first.Arguments
			add(t, c, Entry{Record: r})
		}

		// These come after the erasure has made its plan.
		meanwhile := []func(){
			func() { follow(outcome("reopened", "partly_done"), reopened) },
			func() { follow(outcome("overturned", "failed"), overturned) },
		}
		wantErased(t, c, ofCustomer("Annabel"), writePath(func([]string) error {
			if len(meanwhile) > 0 {
				meanwhile[0]()
				meanwhile = meanwhile[1:]
			}
			return nil
		}), EraseReport{Records: 3, Operations: 1, OpenOperations: []string{"reopened", "running"}, WaitingRequests: []string{"p"}})
		for _, r := range collect(t, c.Search(t.Context(), Filter{BeforeSeq: overturned.Seq})) {
			if r.Lacks(ArgumentsPart) || r.Lacks(CallerPart) {
				t.Errorf("record %d was erased", r.Seq)
			}
		}

		follow(outcome("reopened", "undone"), reopened)
		follow(outcome("running", "failed"), running)
		follow(Record{Event: Approval, Status: "denied", ApprovalID: "p", Marks: request.Marks}, request)
		wantErased(t, c, ofCustomer("Annabel"), writePath(nil), EraseReport{Records: 9, Operations: 2})
		follow(outcome("overturned", "succeeded"), overturned) // A late reply.
		if got := traces(everything(t, c, store), "Annabel"); len(got) > 0 {
			t.Errorf("%q is still there", got)
		}
		wantChain(t, c, 15)
		// The prune takes the erasures, and leaves the late record.
		pruneBefore(t, c, add(t, c, Entry{Record: beat()}))
		wantPruned(t, c, 15)
	})
}

func TestAnErasureIsInterruptedAndRunAgainWhileAReplicaWrites(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c, replica := openChain(t, store), openChain(t, store)
		// The one write spans the erasures.
		first := add(t, c, Entry{Record: forCustomer(intent("a"), "Annabel")})
		must(t, errors.Join(addBatch(t, c, slices.Repeat([]Entry{{Record: forCustomer(Record{Event: Refused}, "Annabel")}}, 2*erasureLength)...)...))
		add(t, c, Entry{Record: sharing(outcome("a", "succeeded"), first, CallerPart, AboutPart)})
		options := EraseOptions{Caller: "ANNABEL@example.com", Reason: "Asked for.", By: Caller{Subject: "Annabel-subject"}}

		// Its deletions fail once its record is inserted.
		broken := erasure(CallerPart, 1)
		broken.removes = "DELETE FROM postern_audit_parts; DELETE FROM nowhere"
		wantError(t, <-start(t.Context(), c, broken), "nowhere")
		_, err := c.Erase(t.Context(), options, writePath(func([]string) error { return errTaken }))
		wantError(t, err, "stopped after 0 records")
		wantChain(t, c, 2*erasureLength+3) // A heartbeat has shown that the store is mended.

		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		steps := 0
		writes := writePath(func([]string) error {
			if steps++; steps == 2 {
				interrupt()
			}
			succeed(t, replica, fmt.Sprint(steps), "Bogdan")
			return nil
		})
		_, err = c.Erase(ctx, options, writes)
		wantError(t, err, fmt.Sprintf("stopped after %d records, and may be run again", erasureLength+1))
		wantChain(t, c, 2*erasureLength+8)

		wantErased(t, c, options, writes, EraseReport{Records: erasureLength + 1})
		if got := traces(everything(t, c, store), "Annabel"); len(got) > 0 {
			t.Errorf("%q is still there", got)
		}
		wantChain(t, c, 2*erasureLength+14)
	})
}

func TestAnErasureThatIsRefused(t *testing.T) {
	store := newSQLite(t)
	c := openChain(t, store)
	succeed(t, c, "a", "Annabel")
	execSQL(t, store, `INSERT INTO postern_audit_marks VALUES ('`+About{"customer", "7"}.key()+`', 1)`)
	for options, want := range map[EraseOptions]string{
		{Reason: "All."}: "either one customer or one caller",
		{Caller: "a", About: About{"customer", "7"}, Reason: "Both."}:    "either one customer or one caller",
		{Caller: "a", Reason: " "}:                                       "needs a reason",
		{About: About{"customer", "Annabel"}, Reason: "ANNABEL's wish."}: "the reason names whom it erases",
		{Caller: "Annabel-subject", Reason: "From annabel@example.com."}: "the reason names whom it erases",
		ofCustomer("7"): "whom it is not about",
	} {
		_, err := c.Erase(t.Context(), options, writePath(nil))
		wantError(t, err, want)
	}
	if got := collect(t, c.Search(t.Context(), Filter{Caller: "Annabel-subject"})); len(got) != 2 || got[0].Seq != 2 {
		t.Errorf("got %+v, want the chain as it was", got)
	}
}

func TestAnErasureReportsFormat1(t *testing.T) {
	c := openChain(t, newSQLite(t))
	must(t, c.Ping(t.Context()))
	appendInFormat(t, c, 1, Record{Event: Refused, Caller: ana})
	add(t, c, Entry{Record: Record{Event: Refused, Caller: ana}})
	wantErased(t, c, EraseOptions{Caller: ana.Email, Reason: "Asked for."}, writePath(nil), EraseReport{Records: 1, Format1: 1})
	wantErased(t, c, ofCustomer("Annabel"), writePath(nil), EraseReport{Format1Unsearched: true})
	wantChain(t, c, 3)
}

func TestAnErasureTakesThePartsThatAnInterruptedPruneLeft(t *testing.T) {
	store := newSQLite(t)
	c := openChain(t, store)
	succeed(t, c, "a", "Annabel")
	shared := succeed(t, c, "b", "Bogdan")
	kept := add(t, c, Entry{Record: sharing(beat(), shared, ArgumentsPart)})
	execSQL(t, store, "CREATE TRIGGER stop BEFORE DELETE ON postern_audit_parts BEGIN SELECT raise(ABORT, 'interrupted'); END")
	options := oldOnes()
	options.Before = kept.Time
	_, err := c.Prune(t.Context(), options)
	wantError(t, err, "interrupted")
	execSQL(t, store, "DROP TRIGGER stop")

	wantErased(t, c, ofCustomer("Annabel"), writePath(nil), EraseReport{})
	if got := traces(everything(t, c, store), "Annabel"); len(got) > 0 {
		t.Errorf("%q is still there", got)
	}
	wantParts(t, c, "3:arguments")
	wantPruned(t, c, 4)
}
