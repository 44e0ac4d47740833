package sql_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// newSharedSession is a database behind a pooler that has one session for all its clients.
func newSharedSession(t *testing.T) *fixture {
	return newPostgres(t).through(testbed.PgBouncer(t, postgres(t), "default_pool_size = 1", "server_idle_timeout = 0"))
}

// asAnotherClient returns one value, without the code under test.
func (f *fixture) asAnotherClient(query string) string {
	f.Helper()
	wire, err := pgconn.Connect(f.Context(), f.dsn)
	if err != nil {
		f.Fatal(err)
	}
	defer wire.Close(f.Context())
	results, err := wire.Exec(f.Context(), query).ReadAll()
	if err != nil {
		f.Fatal(err)
	}
	return string(results[len(results)-1].Rows[0][0])
}

// relay puts one before the database.
func (f *fixture) relay(greet func([]byte)) *testbed.Relay {
	address, err := url.Parse(f.dsn)
	if err != nil {
		f.Fatal(err)
	}
	relay := testbed.NewRelay(f, address.Host, greet)
	f.dsn = strings.Replace(f.dsn, address.Host, relay.Addr(), 1)
	return relay
}

func TestAReadIsOneRoundTripAndAWriteTwo(t *testing.T) {
	onEachPostgres(t, func(f *fixture) {
		f.exec("CREATE TABLE t (n integer)")
		relay, db, q := f.relay(nil), f.open(sql.ReadWrite), f.query("SELECT count(*) FROM t", "")
		q.Last = true
		for want, call := range map[int64]func() error{
			1: func() error { _, err := f.once(db, q); return err },
			2: func() error { return f.insert(db, "BEGIN") },
		} {
			prepared, before := call(), relay.Requests()
			if err := errors.Join(prepared, call()); err != nil || relay.Requests()-before != want {
				f.Errorf("got %d round trips and %v, want %d", relay.Requests()-before, err, want)
			}
		}
	})
}

func TestAPoolersSessionIsNeitherTrustedNorChanged(t *testing.T) {
	f := newSharedSession(t)
	f.exec("ALTER DATABASE " + f.name + " SET DateStyle = German; ALTER DATABASE " + f.name + " SET standard_conforming_strings = off")
	const state = `SELECT concat_ws(' ', pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements), string_agg(setting, ' ' ORDER BY name))
		FROM pg_settings WHERE name <> 'application_name'` // The pooler keeps that for each client that gives one.
	before := f.asAnotherClient("SET bytea_output = escape; SET extra_float_digits = -3;" + state)

	const formats, want = `SELECT date '2026-01-31', 'a'::bytea, 0.1::float8 + 0.2, '\n'`, `"2026-01-31"|bytes(61)|0.30000000000000004|"\\n"`
	reads, writes := f.open(sql.ReadOnly), f.open(sql.ReadWrite)
	for range 2 {
		f.want(reads, formats, "", want)
		s := f.write(writes)
		rows, err := s.Query(t.Context(), f.query(formats, ""))
		if _, commitErr := s.Finish(t.Context(), "COMMIT"); errors.Join(err, commitErr) != nil || cells(rows) != want {
			t.Errorf("in a write: got %s, %v, %v; want %s", cells(rows), err, commitErr, want)
		}
	}
	inspection, err := reads.Inspect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer inspection.Close()
	if plan, err := inspection.Plan(t.Context(), f.query("DELETE FROM orders WHERE id = :id", `{"id":1}`), false); err != nil || plan.Writes == "" {
		t.Errorf("got the plan %+v, %v; want one that writes", plan, err)
	}
	if after := f.asAnotherClient(state); after != before {
		t.Errorf("the session was\n%s\nand is now\n%s", before, after)
	}
}

func TestAPoolerThatPassesForTheServerRunsNoOtherStatement(t *testing.T) {
	f := newSharedSession(t)
	pid, _ := strconv.ParseUint(f.asAnotherClient("SELECT pg_backend_pid()"), 10, 32)
	f.relay(func(greeting []byte) {
		if _, key, ok := bytes.Cut(greeting, []byte("K\x00\x00\x00\x0c")); ok {
			binary.BigEndian.PutUint32(key, uint32(pid))
		}
	})

	names, salaries := f.open(sql.ReadOnly), f.open(sql.ReadOnly)
	for range 2 {
		f.want(names, "SELECT 'name'", "", `"name"`)
		if f.asAnotherClient("SELECT count(*) FROM pg_prepared_statements") == "0" {
			t.Fatal("the pooler was noticed")
		}
		f.asAnotherClient("DEALLOCATE ALL; SELECT 1")
		f.want(salaries, "SELECT 'salary'", "", `"salary"`)
	}
}

// neverCancelled has a deadline at which nothing is sent, as when a cancel request is lost.
type neverCancelled struct {
	context.Context
	in time.Duration
}

func (c neverCancelled) Deadline() (time.Time, bool) { return time.Now().Add(c.in), true }

func TestBehindAPoolerTheServerKeepsAReadsDeadline(t *testing.T) {
	f := newPostgres(t).through(pooler(t))
	reader, login := f.reader()
	f.exec("ALTER ROLE " + reader + " SET statement_timeout = '90s'")
	for in, want := range map[time.Duration]string{time.Minute: "true", time.Hour: "false"} {
		rows, err := f.read(f.open(sql.ReadOnly, login)).Query(neverCancelled{t.Context(), in},
			f.query("SELECT current_setting('statement_timeout')::interval < '90s' WHERE current_setting('statement_timeout')::interval BETWEEN '1s' AND '90s'", ""))
		if err != nil || cells(rows) != want {
			t.Errorf("with %v left: got %s, %v; want the shorter of that and the login's timeout", in, cells(rows), err)
		}
	}
	_, err := f.read(f.open(sql.ReadOnly)).Query(neverCancelled{t.Context(), 200 * time.Millisecond}, f.query("SELECT pg_sleep(60)", ""))
	if codeOf(err) != tool.Timeout {
		t.Errorf("got %v, want timeout", err)
	}
}

func TestASettingThatThePoolerRefusesNamesTheFix(t *testing.T) {
	f := newPostgres(t).through(pooler(t))
	f.dsn += "&search_path=shop"
	if err := f.open(sql.ReadOnly).Check(t.Context()); !errors.As(err, new(*sql.ConfigError)) || !strings.Contains(err.Error(), "ALTER ROLE") {
		t.Errorf("got %v, want a ConfigError with the fix", err)
	}
}

func TestAChangeWhoseColumnsChangedRunsOnce(t *testing.T) {
	onEachPostgres(t, func(f *fixture) {
		db := f.open(sql.ReadWrite)
		f.exec("CREATE TABLE a (x integer); CREATE TABLE b (x integer)")
		for _, column := range []string{"x", "y"} {
			s := f.write(db)
			for _, table := range []string{"a", "b"} { // First in its transaction, and not.
				rows, err := s.Query(f.Context(), f.query("INSERT INTO "+table+" VALUES (1) RETURNING *", ""))
				if got := string(value.JSON(rows.Rows)); err != nil || got != `[{"`+column+`":1}]` {
					f.Fatalf("%s: got %s, %v; want the column %s", table, got, err, column)
				}
			}
			if _, err := s.Finish(f.Context(), "COMMIT"); err != nil {
				f.Fatal(err)
			}
			if column == "x" {
				f.exec("ALTER TABLE a RENAME x TO y; ALTER TABLE b RENAME x TO y")
			}
		}
		f.want(db, "SELECT (SELECT count(*) FROM a), count(*) FROM b", "", "2|2")
	})
}

// A proxy for MySQL greets a client with a number of its own.
func TestBehindAProxyNoStatementIsKilledByNumber(t *testing.T) {
	f := newMySQL(t)
	kills := func() string { return mariadb(t).Query(t, "mysql", "SHOW GLOBAL STATUS LIKE 'Com_kill'") }
	before := kills()
	f.relay(func(greeting []byte) {
		_, id, _ := bytes.Cut(greeting[5:], []byte{0})
		id[3]++
	})
	db := f.open(sql.ReadOnly)
	s := f.read(db)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := s.Query(ctx, f.query("SELECT SLEEP(2)", "")); codeOf(err) != tool.Timeout || kills() != before {
		t.Errorf("got %v and %s, want a timeout and %s", err, kills(), before)
	}
	f.want(db, "SELECT 1", "", "1")
	f.awaitNoStatements()
}
