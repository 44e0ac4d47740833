package sql_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/tool"
)

// reader makes a login that can only SELECT, as docs/reference/databases.md does.
func (f *fixture) reader() (name string, login func(*sql.Options)) {
	name = f.name + "_reader"
	f.exec("CREATE ROLE " + name + " LOGIN NOINHERIT; REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT SELECT ON ALL TABLES IN SCHEMA public TO " + name)
	return name, f.as(name)
}

func TestEachWayToWriteIsRefusedAndItsFixWorks(t *testing.T) {
	f := newPostgres(t)
	reader, login := f.reader()
	names := strings.NewReplacer("READER", reader, "OTHER", f.name+"_other", "THIS", f.name, "another_role", "postgres")
	f.exec(names.Replace("CREATE ROLE OTHER; GRANT OTHER TO READER; CREATE SEQUENCE counter; GRANT pg_read_all_data TO READER"))
	db := f.open(sql.ProvenReadOnly, login)
	for _, c := range [][2]string{
		{"ALTER ROLE READER SUPERUSER", "SUPERUSER"},
		{"ALTER ROLE OTHER SUPERUSER", "SUPERUSER"},
		{"ALTER ROLE READER CREATEROLE", "CREATEROLE"},
		{"ALTER ROLE READER CREATEDB", "CREATEDB"},
		{"ALTER ROLE READER REPLICATION", "REPLICATION"},
		{"GRANT pg_write_all_data TO READER", "pg_write_all_data"},
		{"GRANT pg_write_server_files TO OTHER", "pg_write_server_files"},
		{"GRANT pg_read_server_files TO READER", "pg_read_server_files"},
		{"GRANT pg_execute_server_program TO READER", "pg_execute_server_program"},
		{"GRANT INSERT ON orders TO READER", "INSERT on TABLE public.orders"},
		{"GRANT TRUNCATE ON orders TO OTHER", "TRUNCATE"},
		{"GRANT TRIGGER ON orders TO READER", "TRIGGER"},
		{"GRANT DELETE ON orders TO PUBLIC", "as PUBLIC"},
		{"GRANT UPDATE (name) ON customers TO READER", "UPDATE (name)"},
		{"CREATE VIEW v AS TABLE orders; GRANT UPDATE ON v TO READER", "public.v"},
		{"GRANT USAGE ON counter TO READER", "SEQUENCE public.counter"},
		{"GRANT CREATE ON SCHEMA public TO PUBLIC", "SCHEMA public"},
		{"GRANT CREATE ON DATABASE THIS TO READER", "DATABASE"},
		{"SELECT lo_create(4242); GRANT UPDATE ON LARGE OBJECT 4242 TO READER", "LARGE OBJECT"},
		{"GRANT EXECUTE ON FUNCTION lo_export TO READER", "lo_export"},
		{"GRANT ALTER SYSTEM ON PARAMETER work_mem TO READER", "work_mem"},
		{"GRANT ALTER SYSTEM ON PARAMETER work_mem TO PUBLIC", "work_mem as PUBLIC"},
		{"GRANT SET ON PARAMETER session_replication_role TO OTHER", "session_replication_role"},
		{"ALTER TABLE orders OWNER TO OTHER", "owns table public.orders"},
		{"CREATE FUNCTION f() RETURNS int RETURN 1; ALTER FUNCTION f OWNER TO READER", "owns function"},
		{"ALTER DATABASE THIS OWNER TO READER", "owns database"},
	} {
		f.exec(names.Replace(c[0]))
		err := db.Check(t.Context())
		writable, ok := errors.AsType[*sql.WritableError](err)
		if !ok || !strings.Contains(err.Error(), c[1]) {
			t.Fatalf("%s: got %v, want a WritableError with %q", c[0], err, c[1])
		}
		if _, err := db.Read(t.Context()); codeOf(err) != tool.Unavailable || strings.Contains(tool.AsError(err).Message, reader) {
			t.Fatalf("%s: Read gave %v, want unavailable", c[0], err)
		}
		f.exec(names.Replace(writable.Privileges[0].Fix))
		if err := db.Check(t.Context()); err != nil {
			t.Fatalf("after %s: %v", writable.Privileges[0].Fix, err)
		}
	}
}

func TestTheProofIsMadeAgain(t *testing.T) { onEachPostgres(t, testTheProofIsMadeAgain) }

func testTheProofIsMadeAgain(f *fixture) {
	t := f.T
	reader, login := f.reader()
	db := f.open(sql.ProvenReadOnly, login)
	f.want(db, "SELECT count(*) FROM customers", "", "4")
	f.exec("GRANT INSERT ON orders TO " + reader)
	db.Age()
	if _, err := db.Read(t.Context()); !errors.As(err, new(*sql.WritableError)) {
		t.Errorf("after a connection's life: got %v, want a WritableError", err)
	}
}

func TestAProofDoesNotCoverARotatedDSN(t *testing.T) {
	f := newPostgres(t)
	reader, _ := f.reader()
	dsn := postgres(t).DSN(reader, f.name)
	db := f.open(sql.ProvenReadOnly, func(o *sql.Options) { o.DSN = func() (string, error) { return dsn, nil } })
	f.read(db)
	dsn = f.dsn
	if _, err := db.Read(t.Context()); !errors.As(err, new(*sql.WritableError)) {
		t.Errorf("got %v, want a WritableError", err)
	}
}

func TestStockPrivilegesWarnOnceAndChangeNothing(t *testing.T) {
	onEachPostgres(t, testStockPrivilegesWarnOnceAndChangeNothing)
}

func testStockPrivilegesWarnOnceAndChangeNothing(f *fixture) {
	t := f.T
	f.exec("CREATE FUNCTION purge() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM customers'")
	_, login := f.reader()
	var log bytes.Buffer
	db := f.open(sql.ProvenReadOnly, login, func(o *sql.Options) { o.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
	if err := errors.Join(db.Check(t.Context()), db.Check(t.Context())); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"can create temporary tables", "SECURITY DEFINER function public.purge()"} {
		if got := strings.Count(log.String(), want); got != 1 {
			t.Errorf("got %d warnings of %q, want 1:\n%s", got, want, &log)
		}
	}
	if _, err := f.once(db, f.query("SELECT purge()", "")); refusalOf(err).SQLState != "25006" {
		t.Errorf("got %v, want a refusal to write", err)
	}
	// PostgreSQL 15 makes the object and later versions refuse; neither keeps it.
	if _, err := f.once(db, f.query("SELECT lo_create(0)", "")); err != nil && refusalOf(err).SQLState != "25006" {
		t.Error(err)
	}
	f.want(db, "SELECT (SELECT count(*) FROM pg_largeobject_metadata), count(*) FROM customers", "", "0|4")
}

// The lexer refuses most of these, so they are sent past it, under the owner's login.
func TestAReadCannotWrite(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		copied := filepath.Join(f.TempDir(), "copy.db")
		attempts := []string{"DELETE FROM customers", "/**/ COMMIT; DELETE FROM customers", "DROP TABLE orders", "CREATE TABLE x (n integer)", "CREATE TEMPORARY TABLE x (n integer)"}
		switch f.dialect {
		case sqltext.MySQL:
			f.exec("CREATE PROCEDURE wipe() DELETE FROM customers")
			attempts = append(attempts, "TRUNCATE orders", "CALL wipe()", "SET TRANSACTION READ WRITE", "LOAD DATA LOCAL INFILE '"+copied+"' INTO TABLE orders")
		case sqltext.Postgres:
			attempts = append(attempts, "COMMIT", "WITH d AS (DELETE FROM customers RETURNING 1) SELECT 1", "SET TRANSACTION READ WRITE",
				"SELECT set_config('transaction_read_only', 'off', true)", "DO $$ BEGIN COMMIT; DELETE FROM customers; END $$")
		case sqltext.SQLite:
			attempts = append(attempts, "COMMIT", "ATTACH '"+f.dsn+"' AS again", "VACUUM INTO '"+copied+"'",
				"END; VACUUM INTO '"+copied+"'", "PRAGMA query_only = 0; DELETE FROM customers")
		}
		for _, access := range []sql.Access{sql.ReadOnly, sql.ReadWrite} {
			db := f.open(access)
			for _, text := range attempts {
				s := f.read(db)
				if err := s.RunUnread(f.Context(), text); err == nil {
					f.Errorf("access %d: %s ran", access, text)
				}
				s.Close()
			}
			if _, err := f.read(db).Finish(f.Context(), "COMMIT"); err == nil {
				f.Errorf("access %d: a read committed", access)
			}
			f.want(db, "SELECT (SELECT count(*) FROM orders), count(*) FROM customers", "", "0|4")
		}
		if _, err := os.Stat(copied); err == nil {
			f.Error("a read wrote a copy of the database")
		}
		if _, err := f.open(sql.ReadOnly).Begin(f.Context(), "BEGIN"); err == nil {
			f.Error("a read-only DB began a write")
		}
	})
}
