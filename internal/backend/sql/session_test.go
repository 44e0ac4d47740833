package sql_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

func TestRefusalsTeachAndLeakNothing(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		uniqueName := "customers_pkey"
		switch f.dialect {
		case sqltext.Postgres:
			f.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'customers stay' USING ERRCODE = 'ZZ001'; END $$;
				CREATE TRIGGER keep BEFORE DELETE ON customers FOR EACH ROW EXECUTE FUNCTION refuse()`)
		case sqltext.MySQL:
			uniqueName = "PRIMARY"
			f.exec("CREATE TRIGGER keep BEFORE DELETE ON customers FOR EACH ROW SIGNAL SQLSTATE 'ZZ001' SET MESSAGE_TEXT = 'customers stay'")
		case sqltext.SQLite:
			uniqueName = "customers.id"
			f.exec("CREATE TRIGGER keep BEFORE DELETE ON customers BEGIN SELECT RAISE(ROLLBACK, 'customers stay'); END")
		}
		db := f.open(sql.ReadWrite)
		for _, c := range []struct {
			text              string
			code              tool.Code
			state, constraint string
		}{
			{"INSERT INTO customers VALUES (1, :x, 1)", tool.Rejected, "23505", uniqueName},
			{"INSERT INTO customers VALUES (7, :x, -1)", tool.Rejected, "23514", "not_negative"},
			{"INSERT INTO customers VALUES (7, NULL, 1)", tool.Rejected, "23502", ""},
			{"INSERT INTO orders VALUES (1, 7)", tool.Rejected, "23503", f.on(sqltext.SQLite, "", "known_customer")},
			{"INSERT INTO orders VALUES (:x, 1)", tool.InvalidArguments, "22P02", ""},
			{"DELETE FROM customers", tool.Rejected, "", ""},
			{"SELECT nothing FROM customers", tool.Internal, "42", ""},
		} {
			s := f.write(db)
			_, err := s.Query(f.Context(), f.query(c.text, `{"x":"sensitive"}`))
			refusal := refusalOf(err)
			if codeOf(err) != c.code || refusal.Message == "" || !refusal.In(c.state) || !strings.Contains(refusal.Constraint, c.constraint) {
				f.Fatalf("%+v: got %+v in %v", c, refusal, err)
			}
			if strings.Contains(tool.AsError(err).Message, "customers") || strings.Contains(err.Error(), "sensitive") {
				f.Errorf("%s leaks: %v", c.text, err)
			}
			// SQLite may have left its transaction, and would commit this at once.
			if _, err := s.Query(f.Context(), f.query("INSERT INTO orders VALUES (2, 1)", "")); err == nil {
				f.Errorf("%s: the session went on after an error", c.text)
			}
			if certain, err := s.Finish(f.Context(), "COMMIT"); err == nil || !certain {
				f.Errorf("%s: Finish gave %t, %v; want a certain failure", c.text, certain, err)
			}
		}
		f.want(db, "SELECT count(*) FROM orders", "", "0")
	})
}

func TestAReadIsOneSnapshot(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		if f.dialect == sqltext.SQLite {
			f.exec("PRAGMA journal_mode = WAL")
		}
		db, q := f.open(sql.ReadOnly), f.query("SELECT id FROM customers", "")
		s := f.read(db)
		if _, err := s.Query(f.Context(), q); err != nil {
			f.Fatal(err)
		}
		f.exec("DELETE FROM customers")
		if total, err := s.Total(f.Context(), q, nil); err != nil || total.Count != 4 {
			f.Errorf("got %+v, %v; want the 4 rows of the snapshot", total, err)
		}
		s.Close()
		f.want(db, "SELECT count(*) FROM customers", "", "0")
	})
}

func TestChangedSchema(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		db := f.open(sql.ReadOnly)
		f.exec("CREATE TABLE a (x integer); CREATE TABLE b (x integer); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
		for _, want := range []string{"1", "1|null"} {
			s := f.read(db)
			for _, table := range []string{"a", "b"} { // First in its transaction, and not.
				rows, err := s.Query(f.Context(), f.query("SELECT * FROM "+table, ""))
				if got := cells(rows); err != nil || got != want {
					f.Errorf("%s: got %s, %v; want %s", table, got, err, want)
				}
			}
			s.Close()
			if want == "1" {
				f.exec("ALTER TABLE a ADD y text; ALTER TABLE b ADD y text")
			}
		}
	})
}

func TestDeadlineStopsTheStatement(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		db := f.open(sql.ReadOnly)
		for _, endless := range []string{"SELECT max(n) FROM numbers", "SELECT n FROM numbers WHERE n = 1"} {
			f.want(db, "SELECT 1", "", "1")
			q := f.query(f.endless()+endless, "")
			s := f.read(db)
			ctx, cancel := context.WithTimeout(f.Context(), 200*time.Millisecond)
			_, err := s.Query(ctx, q)
			cancel()
			s.Close()
			if codeOf(err) != tool.Timeout {
				f.Errorf("%s: got %v, want timeout", endless, err)
			}
		}
		if f.dialect == sqltext.MySQL {
			f.awaitNoStatements()
		}
		if f.dialect == sqltext.Postgres {
			testbed.Eventually(f, "the server to stop the statements", func() bool {
				return postgres(f.T).Query(f, f.name, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND application_name = 'postern'") == "0"
			})
		}
	})
}

func TestPostgresRestart(t *testing.T) {
	server := testbed.Postgres(t)
	checkRestart(&fixture{T: t, dialect: sqltext.Postgres, dsn: server.DSN("postgres", "postgres")}, server.Stop, server.Start)
}

func TestMySQLRestart(t *testing.T) {
	server := testbed.MariaDB(t)
	checkRestart(&fixture{T: t, dialect: sqltext.MySQL, dsn: server.DSN("root", "", "mysql")}, server.Stop, server.Start)
}

func checkRestart(f *fixture, stop, start func(testing.TB)) {
	reads, writes := f.open(sql.ReadOnly), f.open(sql.ReadWrite)
	for _, s := range []*sql.Session{f.read(reads), f.read(reads), f.read(reads), f.write(writes), f.write(writes)} {
		s.Close()
	}
	stop(f.T)
	start(f.T)
	f.want(reads, "SELECT 1", "", "1")
	f.write(writes).Close()

	stop(f.T)
	if _, err := f.once(reads, f.query("SELECT 1", "")); codeOf(err) != tool.Unavailable {
		f.Errorf("got %v, want unavailable", err)
	}
}

func TestPostgresDropsEvictedStatements(t *testing.T) {
	f := newPostgres(t)
	db, q := f.open(sql.ReadOnly), f.query("SELECT 1", "")
	for q.Limit = 1; q.Limit < sql.MaxPrepared+20; q.Limit++ {
		if _, err := f.once(db, q); err != nil {
			t.Fatal(err)
		}
	}
	f.want(db, "SELECT count(*) BETWEEN 256 AND 257 FROM pg_prepared_statements", "", "true")
}

func TestBadDSN(t *testing.T) {
	closed := testbed.FreeAddr(t)
	missing, junk := filepath.Join(t.TempDir(), "missing.db"), filepath.Join(t.TempDir(), "junk.db")
	if err := os.WriteFile(junk, []byte(strings.Repeat("junk", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		dialect sqltext.Dialect
		dsn     string
		config  bool
	}{
		{sqltext.Postgres, "postgres://u:hunter2@127.0.0.1:port/d", true},
		{sqltext.Postgres, "password = 'hunter2", true},
		{sqltext.Postgres, " ", true},
		{sqltext.Postgres, "postgres://u:hunter2@" + closed + "/d", false},
		{sqltext.MySQL, " ", true},
		{sqltext.MySQL, "mysql://u:hunter2@127.0.0.1:port/d", true},
		{sqltext.MySQL, "postgres://u:hunter2@" + closed + "/d", true},
		{sqltext.MySQL, "mysql://" + closed + "/hunter2@" + closed + "/d", true},
		{sqltext.MySQL, "u:hunter2@tcp(" + closed + ")/d?strict=true", true},
		{sqltext.MySQL, "u:hunter2@tcp(" + closed + ")/d?multiStatements=true", true},
		{sqltext.MySQL, "u:hunter2@tcp(" + closed + ")/d?interpolateParams=true", true},
		{sqltext.MySQL, "mysql://u:hunter2@" + closed + "/d?allowAllFiles=true", true},
		{sqltext.MySQL, "mysql://u:hunter2@" + closed + "/d?collation=latin1_bin", true},
		{sqltext.MySQL, "mysql://u:hunter2@" + closed + "/d", false},
		{sqltext.MySQL, mariadb(t).DSN("u", "hunter2", "mysql"), false},
		{sqltext.MySQL, mariadb(t).DSN("root", "", "mysql") + "?sslmode=hunter2", true},
		{sqltext.SQLite, "postgres://u:hunter2@127.0.0.1/d", true},
		{sqltext.SQLite, missing, false},
		{sqltext.SQLite, junk, false},
	} {
		f := &fixture{T: t, dialect: c.dialect, dsn: c.dsn}
		db := f.open(sql.ReadWrite)
		err := db.Check(t.Context())
		if _, config := errors.AsType[*sql.ConfigError](err); err == nil || config != c.config || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: Check gave %v", c, err)
		}
		if _, err := db.Read(t.Context()); codeOf(err) != tool.Unavailable || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: Read gave %v", c, err)
		}
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("a missing file was created")
	}
}
