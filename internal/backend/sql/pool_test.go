package sql_test

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

// insert commits a row of the table t, as package sqlwrite would.
func (f *fixture) insert(db *sql.DB, begin string) error {
	s, err := db.Begin(f.Context(), begin)
	if err != nil {
		return err
	}
	defer s.Close()
	if _, err := s.Query(f.Context(), f.query("INSERT INTO t VALUES (1)", "")); err != nil {
		return err
	}
	_, err = s.Finish(f.Context(), "COMMIT")
	return err
}

func TestWritesLeaveAPostgresStandby(t *testing.T) {
	pair := testbed.PostgresWithStandby(t)
	primary := pair.Primary(t)
	primary.Exec(t, "postgres", "CREATE TABLE t (n integer)")
	f := &fixture{T: t, dialect: sqltext.Postgres, dsn: primary.DSN("postgres", "postgres")}
	checkFailover(f, pair.Standby(t).Addr(), primary.Addr(), "BEGIN READ WRITE")
}

func TestWritesLeaveAReadOnlyMySQL(t *testing.T) {
	const setUp = "CREATE DATABASE failover; CREATE TABLE failover.t (n integer); CREATE USER failover; GRANT SELECT, INSERT ON failover.* TO failover;"
	demoted := testbed.MariaDB(t)
	demoted.Exec(t, "mysql", setUp+"SET GLOBAL read_only = ON")
	mariadb(t).Exec(t, "mysql", setUp)
	defer mariadb(t).Exec(t, "mysql", "DROP DATABASE failover; DROP USER failover")
	f := &fixture{T: t, dialect: sqltext.MySQL, dsn: mariadb(t).DSN("failover", "", "failover")}
	checkFailover(f, demoted.Addr(), mariadb(t).Addr(), "START TRANSACTION READ WRITE")
}

func checkFailover(f *fixture, standby, primary, begin string) {
	name := testbed.NewRelay(f, standby, nil)
	f.dsn = strings.Replace(f.dsn, primary, name.Addr(), 1)
	db := f.open(sql.ReadWrite)
	// After a plain BEGIN, it is the statement that is refused.
	for _, begin := range []string{begin, "BEGIN"} {
		if err := f.insert(db, begin); codeOf(err) != tool.Unavailable {
			f.Errorf("%s on the standby: got %v, want unavailable", begin, err)
		}
	}
	for _, s := range []*sql.Session{f.read(db), f.read(db), f.read(db)} {
		s.Close()
	}
	name.PointAt(primary)
	if err := f.insert(db, begin); err != nil {
		f.Errorf("with connections to the standby in the pool: %v", err)
	}
	f.want(db, "SELECT count(*) FROM t", "", "1")
}

// login makes one that may read the customers over so many connections, and returns its DSN.
func (f *fixture) login(suffix, connections string) (name, dsn string) {
	name = f.name + suffix
	f.exec(f.on(sqltext.MySQL, "CREATE USER "+name+" WITH MAX_USER_CONNECTIONS ", "CREATE ROLE "+name+" LOGIN CONNECTION LIMIT ") + connections)
	f.exec("GRANT SELECT ON customers TO " + name)
	return name, strings.NewReplacer("//postgres@", "//"+name+"@", "//root:", "//"+name+":").Replace(f.dsn)
}

func TestARotatedDSNIsUsedAtOnce(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		if f.dialect == sqltext.SQLite {
			return // It has no logins.
		}
		old, dsn := f.login("old", "50")
		var unreadable error
		db := f.open(sql.ProvenReadOnly, func(o *sql.Options) { o.DSN = func() (string, error) { return dsn, unreadable } })
		f.want(db, "SELECT count(*) FROM customers", "", "4")
		unreadable = errors.New("the file is half written")
		f.want(db, "SELECT count(*) FROM customers", "", "4")
		_, dsn = f.login("new", "50")
		unreadable = nil
		f.exec("REVOKE SELECT ON customers FROM " + old)
		f.want(db, "SELECT count(*) FROM customers", "", "4")
	})
}

// waitWatch is a log that notes the warning of a full database.
type waitWatch struct{ atomic.Bool }

func (w *waitWatch) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "max_connections") {
		w.Store(true)
	}
	return len(line), nil
}

func TestReadsWaitForAFullDatabase(t *testing.T) {
	limited := func(f *fixture) *fixture {
		_, f.dsn = f.login("five", "5")
		return f
	}
	t.Run("postgres", func(t *testing.T) { checkWaiting(limited(newPostgres(t))) })
	t.Run("mysql", func(t *testing.T) { checkWaiting(limited(newMySQL(t))) })
	t.Run("pgbouncer", func(t *testing.T) {
		checkWaiting(newPostgres(t).through(testbed.PgBouncer(t, postgres(t), "max_client_conn = 5")))
	})
}

func checkWaiting(f *fixture) {
	var refused waitWatch
	db := f.open(sql.ReadOnly, func(o *sql.Options) { o.Logger = slog.New(slog.NewTextHandler(&refused, nil)) })
	var held []*sql.Session
	for range 5 {
		held = append(held, f.read(db))
	}
	var reads sync.WaitGroup
	for range 7 {
		reads.Go(func() { f.want(db, "SELECT count(*) FROM customers", "", "4") })
	}
	testbed.Eventually(f, "the database to refuse a connection", refused.Load)
	for _, s := range held {
		s.Close()
	}
	reads.Wait()
	// The first pool has all five, until it gives up those that it does not use.
	f.want(f.open(sql.ReadOnly), "SELECT count(*) FROM customers", "", "4")
}
