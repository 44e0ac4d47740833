package e2e

import (
	"debug/buildinfo"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const notes = "CREATE TABLE notes (id integer); INSERT INTO notes VALUES (1);"

var listNotes = map[string]string{"notes": "sql: SELECT id FROM notes"}

func TestALoginThatCanWriteIsNotServed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ grant, named string }{
		"a table grant":        {"GRANT DELETE ON notes TO READER", "delete"},
		"a column grant":       {"GRANT UPDATE (id) ON notes TO READER", "update"},
		"a grant to PUBLIC":    {"GRANT TRUNCATE ON notes TO PUBLIC", "truncate"},
		"a role it can become": {"ALTER ROLE READER NOINHERIT; GRANT WRITER TO READER", "insert"},
		"ownership":            {"ALTER TABLE notes OWNER TO READER; REVOKE ALL ON notes FROM READER", "own"},
		"a sequence":           {"CREATE SEQUENCE tickets; GRANT USAGE ON tickets TO READER", "tickets"},
		"creating tables":      {"GRANT CREATE ON SCHEMA public TO READER", "create"},
		"a superuser":          {"ALTER ROLE READER SUPERUSER", "superuser"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := harness.NewDatabase(t, harness.PostgreSQL, notes)
			db.Query(t, strings.NewReplacer("READER", db.Name+"_reader", "WRITER", db.Name+"_writer").Replace(c.grant))
			d := harness.Deploy(t, harness.Options{Database: db, Services: readTools(listNotes)})
			wantText(t, strings.ToLower(d.Read.Refusal(t)), "reader", c.named)
		})
	}
}

func TestADatabaseThatWasDownIsProvedBeforeItsFirstUse(t *testing.T) {
	t.Parallel()
	postgres := testbed.Postgres(t)
	safe, unsafe := harness.NewDatabaseOn(t, postgres, notes), harness.NewDatabaseOn(t, postgres, notes)
	unsafe.Reader = unsafe.Writer
	postgres.Stop(t)

	start := func(db *harness.Database) (*harness.Server, harness.Client) {
		server := harness.Deploy(t, harness.Options{Database: db, Services: readTools(listNotes)}).Read.StartUnready(t)
		client := server.As(t, analyst)
		wantNoText(t, string(client.Call("db_notes", `{}`).Error(t, "unavailable")), postgres.Addr(), db.Name)
		return server, client
	}
	_, safeClient := start(safe)
	unsafeServer, unsafeClient := start(unsafe)

	postgres.Start(t)
	testbed.Eventually(t, "the read-only login to be served", func() bool {
		return safeClient.Call("db_notes", `{}`).Body.Get("result.structuredContent.total") == "1"
	})
	testbed.Eventually(t, "the log to name the privilege", func() bool {
		unsafeClient.Call("db_notes", `{}`).Error(t, "unavailable")
		return strings.Contains(unsafeServer.Output(), "INSERT")
	})
}

func TestChangingSQLUnderReadDoesNotLoad(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		db := harness.NewDatabase(t, dialect, notes)
		d := harness.Deploy(t, harness.Options{Database: db})
		for _, sql := range []string{
			"WITH d AS (DELETE FROM notes RETURNING 1) SELECT 1",
			"/**/ COMMIT; CREATE TABLE x()",
			"SELECT 1; DELETE FROM notes",
			"DELETE FROM notes RETURNING id",
			"ATTACH '" + filepath.Join(d.Dir, "other.db") + "' AS other",
			"VACUUM INTO '" + filepath.Join(d.Dir, "other.db") + "'",
		} {
			d.SetServices(t, readTools(map[string]string{"change": fmt.Sprintf("sql: %q", sql)}))
			wantText(t, d.Read.Refusal(t), "services.yaml:8:")
		}
		db.Want(t, "SELECT id FROM notes", "1")
	})
}

// A stock database lets anyone call these, and no statement's shape gives them away.
func TestAFunctionThatWritesChangesNothing(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.PostgreSQL, notes+`
		CREATE FUNCTION wipe() RETURNS integer LANGUAGE sql SECURITY DEFINER AS 'DELETE FROM notes RETURNING 1'`)
	client := serveReads(t, db, map[string]string{
		"wipe":         "sql: SELECT wipe() AS n",
		"large_object": "sql: SELECT lo_create(0) AS n",
		"unlock":       `sql: "SELECT set_config('default_transaction_read_only', 'off', false) AS n"`,
	})
	for range 3 {
		client.Call("db_unlock", `{}`).WantStatus(t, http.StatusOK)
		client.Call("db_large_object", `{}`).WantStatus(t, http.StatusOK)
		if reply := client.Call("db_wipe", `{}`); reply.Code() == "" {
			t.Errorf("want an error, got %s", reply.Body)
		}
	}
	db.Want(t, "SELECT id FROM notes", "1")
	db.Want(t, "SELECT count(*) FROM pg_largeobject_metadata", "0")
}

func TestTheReadServerHasNoWritePath(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		harness.Must(t, os.RemoveAll(filepath.Join(s.Dir, "keys")))
		client := s.Read.Start(t).As(t, clerk)
		for _, client.Revision = range harness.Revisions {
			wantTools(t, client.Tools(t), shopReadTools...)
			client.Call("shop_pay", payment).Body.Want(t, "error.code", "-32602")
		}
		s.wantPayments(t, 0)
	})
}

func TestOnlyTheWriteServerLinksRedis(t *testing.T) {
	t.Parallel()
	for binary, want := range map[string]bool{"postern-read": false, "postern-write": true} {
		info, err := buildinfo.ReadFile(harness.Binary(t, binary))
		harness.Must(t, err)
		if got := strings.Contains(info.String(), "github.com/redis/go-redis"); got != want {
			t.Errorf("%s links go-redis: got %v, want %v", binary, got, want)
		}
	}
}
