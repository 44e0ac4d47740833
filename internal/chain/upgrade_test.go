package chain

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// appendInFormat adds a record with every member in its signed bytes, as format 1 has it.
func appendInFormat(t testing.TB, c *Chain, format int, record Record) {
	t.Helper()
	tx, err := c.store.lock(t.Context())
	must(t, err)
	defer tx.abandon()
	found, err := c.store.lookUp(t.Context(), tx.conn, nil, head{})
	must(t, err)
	record.Version, record.Seq, record.Prev = format, found.head.seq+1, found.head.hash
	record.Time = time.Now().UTC().Truncate(time.Microsecond)
	text, err := json.Marshal(record)
	must(t, err)
	r := row{columns: columnsOf(record), link: link{record: text, hash: hashOf(text)}, keys: indexKeys(record.Marks)}
	r.sign(testKey, r.seq, r.seq)
	_, err = tx.append([]row{r}, nil)
	must(t, err)
}

func bothKeys(t testing.TB) VerifyOptions {
	return VerifyOptions{Keys: append(fixtureKey(t, "v1/audit.pub").Keys, trusting(testKey).Keys...)}
}

func wantUpgraded(t testing.TB, c *Chain, head int64) {
	t.Helper()
	stored, err := c.Verify(t.Context(), bothKeys(t))
	must(t, err)
	exported, err := Verify(strings.NewReader(export(t, c)), bothKeys(t))
	if err != nil || stored != exported || stored.HeadSeq != head {
		t.Errorf("got %+v in the store, and %+v and %v in the export, want both to end at %d", stored, exported, err, head)
	}
}

func hasPartsTable(t testing.TB, c *Chain) bool {
	t.Helper()
	found, err := c.store.tables(t.Context())
	must(t, err)
	return found.parts
}

func TestFormatsMayFollowEachOtherInAnyOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		loadFixture(t, store, "v1")
		reader := openWith(t, Options{Store: store}, patient())
		must(t, reader.Ping(t.Context()))
		wantUpgraded(t, reader, 7)
		if got := collect(t, reader.Search(t.Context(), Filter{})); len(got) != 7 || hasPartsTable(t, reader) {
			t.Errorf("got %d records, want 7 and no new table", len(got))
		}

		c := openChain(t, store)
		add(t, c, Entry{Record: payment("new")})
		appendInFormat(t, c, 1, payment("old"))
		view, err := c.View(t.Context())
		must(t, err)
		old := loaded(t, c, newestOf(t, view, "op:old"))
		if old.Caller != ana || old.Arguments == nil || old.Parts != nil {
			t.Errorf("got %+v, want it whole", old)
		}
		old.Event, old.Status = Outcome, "succeeded"
		add(t, c, Entry{Record: old})
		appendInFormat(t, c, 1, outcome("new", "failed"))
		wantParts(t, c, "8:arguments 8:caller 10:arguments 10:caller")
		wantUpgraded(t, reader, 11)
	})
}

func TestAnUpgradeUnderTheReleasedRoles(t *testing.T) {
	// Roles belong to the whole server.
	server := testbed.Postgres(t)
	name := server.NewDatabase(t)
	server.Exec(t, name, fixture(t, "v1/roles.sql")+fixture(t, "v1/rows.sql"))
	script, err := os.ReadFile("../../deploy/sql/audit.sql")
	must(t, err)
	recorder, pruner := openChain(t, server.DSN("postern_recorder", name)), openChain(t, server.DSN("postern_prune", name))
	auditor := openWith(t, Options{Store: server.DSN("postern_auditor", name)}, patient())
	wantStopped := func(cause string) {
		t.Helper()
		_, pruneErr := pruner.Prune(t.Context(), PruneOptions{Verify: bothKeys(t), Before: longAgo})
		for _, err := range []error{recorder.Ping(t.Context()), <-start(t.Context(), recorder, marked()), pruneErr} {
			wantError(t, err, cause)
			wantError(t, err, "run deploy/sql/audit.sql")
		}
		wantUpgraded(t, auditor, 7)
	}
	wantStopped("postern_audit_parts is missing")
	for range 2 {
		server.Exec(t, name, postgresDDL)
	}
	wantStopped("may not SELECT from and INSERT into postern_audit_parts")

	server.Exec(t, name, string(script))
	must(t, recorder.Ping(t.Context()))
	wantError(t, <-start(t.Context(), recorder, claim("lock:é")), errTaken.Error())
	add(t, recorder, Entry{Record: payment("a")})
	server.Exec(t, name, string(script))
	wantUpgraded(t, auditor, 8)

	add(t, pruner, erasure(CallerPart, 8))
	execSQL(t, server.DSN("postern_prune", name), `DELETE FROM postern_audit_parts WHERE name = 'caller';
		UPDATE postern_audit SET subject = '', email = '' WHERE seq = 8`)
	if got := prune(t, pruner, PruneOptions{Verify: bothKeys(t), Before: longAgo.AddDate(1000, 0, 0)}); got.Records != 7 {
		t.Errorf("got %+v, want the 7 records before the open operation", got)
	}
	wantUpgraded(t, auditor, 10)

	server.Exec(t, name, "REVOKE INSERT ON postern_audit_parts FROM postern_recorder")
	wantError(t, recorder.Ping(t.Context()), "run deploy/sql/audit.sql")
}

func TestALostTableOfPartsIsNotCreatedAnew(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		running := openChain(t, store)
		add(t, running, Entry{Record: beat()})
		// Neither the first record in format 2 nor the head is left to tell.
		pruneBefore(t, running, add(t, running, Entry{Record: payment("a")}))
		appendInFormat(t, running, 1, beat())
		execSQL(t, store, "DROP TABLE postern_audit_parts")

		c := openChain(t, store)
		for _, err := range []error{running.Ping(t.Context()), c.Ping(t.Context()), <-start(t.Context(), c, marked())} {
			wantError(t, err, "has lost the table postern_audit_parts")
		}
		_, err := c.Verify(t.Context(), trusting(testKey))
		wantError(t, err, "postern_audit_parts")
		if hasPartsTable(t, c) {
			t.Error("the table was created")
		}
	})
}

func TestPostgreSQLsDDLMakesNoLostTableAnew(t *testing.T) {
	for _, table := range []string{"postern_audit_marks", "postern_audit_parts"} {
		store := newPostgres(t)
		add(t, openChain(t, store), Entry{Record: payment("a")})
		execSQL(t, store, "DROP TABLE "+table)
		_, err := connect(t, store).ExecContext(t.Context(), postgresDDL)
		wantError(t, err, "has lost the table "+table)
	}
}

func TestAHeadOfALaterFormatStopsWrites(t *testing.T) {
	const refusal = "cannot be read: it has format version 3"
	onEachStore(t, func(t *testing.T, store string) {
		loadFixture(t, store, "v1")
		c := openChain(t, store)
		const relabel = `UPDATE postern_audit SET record = replace(record, '"v":%d', '"v":%d') WHERE seq = 7`
		execSQL(t, store, fmt.Sprintf(relabel, 1, 3))
		wantStopped := func(record string) {
			t.Helper()
			before := export(t, c)
			wantError(t, c.Ping(t.Context()), record+refusal)
			err := <-start(t.Context(), c, Entry{Record: payment("a")})
			if wantError(t, err, record+refusal); errors.Is(err, ErrUncertain) || export(t, c) != before {
				t.Error("the chain may have changed")
			}
		}
		wantStopped("record 7 ")
		if hasPartsTable(t, c) {
			t.Error("a table was created")
		}

		// So it is for a replica that was already writing.
		execSQL(t, store, fmt.Sprintf(relabel, 3, 1))
		add(t, c, marked())
		appendInFormat(t, c, 3, beat())
		wantStopped("record 9 ")
		wantParts(t, c, "")
	})
}
