package sqlwrite

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/backend/drivers"
	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// ledger is a real database with one table, whose foreign key is checked at COMMIT.
type ledger struct {
	*testing.T
	db *sql.DB
}

func openLedger(t *testing.T, dialect sqltext.Dialect, dsn string) ledger {
	db := sql.Open(sql.Options{Dialect: dialect, Dial: drivers.Databases[catalog.Type(dialect)], DSN: func() (string, error) { return dsn, nil }, Access: sql.ReadWrite})
	t.Cleanup(db.Close)
	return ledger{T: t, db: db}
}

func newLedger(t *testing.T, dialect sqltext.Dialect, dsn string) ledger {
	l := openLedger(t, dialect, dsn)
	tx := l.begin(t.Context(), "CREATE TABLE entries (id integer PRIMARY KEY, parent integer REFERENCES entries (id) DEFERRABLE INITIALLY DEFERRED)")
	if _, err := tx.commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	return l
}

func (l ledger) query(text string) sql.Query {
	l.Helper()
	statement, err := sqltext.Parse(l.db.Dialect(), text)
	if err != nil {
		l.Fatal(err)
	}
	return sql.Query{Statement: statement}
}

// begin returns a transaction that has run the statement.
func (l ledger) begin(ctx context.Context, text string) *transaction {
	l.Helper()
	tx, err := begin(ctx, l.db, false)
	if err != nil {
		l.Fatal(err)
	}
	l.Cleanup(tx.session.Close)
	if _, err := tx.session.Query(ctx, l.query(text)); err != nil {
		l.Fatal(err)
	}
	return tx
}

func (l ledger) wantEntries(want string) {
	l.Helper()
	s, err := l.db.Read(l.Context())
	if err != nil {
		l.Fatal(err)
	}
	defer s.Close()
	rows, err := s.Query(l.Context(), l.query("SELECT id FROM entries ORDER BY id"))
	if got := string(value.JSON(rows.Rows)); err != nil || got != want {
		l.Errorf("entries: got %s, %v; want %s", got, err, want)
	}
}

func (l ledger) wantUndone(tx *transaction) {
	l.Helper()
	if doubt := tx.rollback(); doubt != nil {
		l.Errorf("got the doubt %q, want none", doubt)
	}
}

func TestTransactionOnSQLite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	l := newLedger(t, sqltext.SQLite, path)
	checkOutcomes(l)

	// The write lock is taken at once, before any row is changed.
	l.begin(t.Context(), "SELECT 1")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if tx, err := begin(ctx, l.db, false); err == nil {
		l.wantUndone(tx)
		t.Error("two writes began at once")
	}
}

func TestTransactionOnPostgres(t *testing.T) {
	server := testbed.Postgres(t)
	dsn := server.DSN("postgres", "postgres")
	checkOutcomes(newLedger(t, sqltext.Postgres, dsn))
	checkServer(t, sqltext.Postgres, dsn, server.Addr())
	checkBounds(openLedger(t, sqltext.Postgres, dsn))
}

func TestTransactionThroughPgBouncer(t *testing.T) {
	server := testbed.Postgres(t)
	pooler := testbed.PgBouncer(t, server, testbed.ForgetsSessions)
	dsn := pooler.Route(server.DSN("postgres", "postgres"))
	checkOutcomes(newLedger(t, sqltext.Postgres, dsn))
	checkServer(t, sqltext.Postgres, dsn, pooler.Addr())
	checkBounds(openLedger(t, sqltext.Postgres, dsn))
}

// checkBounds runs writes in turn on one connection. Each has its own bound, however the one before ended.
func checkBounds(l ledger) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		hours := 1 + random.IntN(3)
		ctx, cancel := context.WithTimeout(l.Context(), time.Duration(hours)*time.Hour)
		tx := l.begin(ctx, "DELETE FROM entries WHERE false")
		rows, err := tx.session.Query(ctx, l.query(fmt.Sprintf(`INSERT INTO entries SELECT max(id) + 1, NULL FROM entries
			RETURNING (SELECT count(*) FROM pg_settings WHERE name IN ('statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout')
			AND setting::numeric / 3600000 BETWEEN 0.85 * %[1]d AND %[1]d) AS bounded`, hours)))
		if got := string(value.JSON(rows.Rows)); err != nil || got != `[{"bounded":3}]` {
			l.Fatalf("a write of %d hours got %s, %v; want three bounds", hours, got, err)
		}
		if random.IntN(3) == 0 { // As a function does that has SET without LOCAL.
			if _, err := tx.session.Query(ctx, l.query("SELECT set_config('lock_timeout', '0', false)")); err != nil {
				l.Fatal(err)
			}
		}
		if random.IntN(2) == 0 {
			l.wantUndone(tx)
		} else if _, err := tx.commit(ctx); err != nil {
			l.Fatal(err)
		}
		cancel()
	}
}

// checkServer follows checkOutcomes, on a database that is reached over the network.
func checkServer(t *testing.T, dialect sqltext.Dialect, dsn, addr string) {
	t.Run("a frozen owner loses its rows", func(t *testing.T) {
		l := openLedger(t, dialect, dsn)
		frozen := l.begin(nearDeadline{t.Context()}, "INSERT INTO entries VALUES (5, NULL)")
		l.wantUndone(l.begin(t.Context(), "INSERT INTO entries VALUES (5, NULL)")) // Waits for the key.
		if _, err := frozen.commit(t.Context()); err == nil {
			t.Error("the frozen transaction committed")
		}
		l.wantEntries(`[{"id":1}]`)
	})

	t.Run("a wait for a lock ends at the server", func(t *testing.T) {
		l := openLedger(t, dialect, dsn)
		l.begin(t.Context(), "DELETE FROM entries")
		_, err := l.begin(nearDeadline{t.Context()}, "SELECT 1").session.Query(t.Context(), l.query("DELETE FROM entries"))
		if err == nil {
			t.Fatal("the locked row was deleted")
		}
		// The lock's timeout and the statement's are close together.
		if code := tool.AsError(err).Code; code != tool.Busy && code != tool.Timeout {
			t.Errorf("got %v, want busy or timeout", err)
		}
	})

	t.Run("a lost reply to COMMIT is uncertain", func(t *testing.T) {
		l := openLedger(t, dialect, dsn)
		cut := openLedger(t, dialect, strings.Replace(dsn, addr, dropCommitReply(t, addr), 1))
		if certain, err := cut.begin(t.Context(), "INSERT INTO entries VALUES (6, NULL)").commit(t.Context()); err == nil || certain {
			t.Errorf("got %t, %v; want an uncertain error", certain, err)
		}
		l.wantEntries(`[{"id":1},{"id":6}]`)
	})
}

// checkOutcomes leaves the entry 1 alone in the table.
func checkOutcomes(l ledger) {
	ctx := l.Context()
	tx := l.begin(ctx, "INSERT INTO entries VALUES (1, NULL)")
	if _, err := tx.commit(ctx); err != nil {
		l.Fatal(err)
	}
	l.wantUndone(tx)

	l.wantUndone(l.begin(ctx, "INSERT INTO entries VALUES (2, NULL)"))

	if l.db.Dialect() != sqltext.MySQL { // It defers no constraint.
		certain, err := l.begin(ctx, "INSERT INTO entries VALUES (3, 99)").commit(ctx)
		if err == nil || !certain || tool.AsError(err).Code != tool.Rejected {
			l.Errorf("a deferred constraint: got %t, %v; want a certain rejection", certain, err)
		}
	}

	over, cancel := context.WithCancel(ctx)
	cancel()
	if certain, err := l.begin(ctx, "INSERT INTO entries VALUES (4, NULL)").commit(over); err == nil || !certain {
		l.Errorf("a context that is over: got %t, %v; want a certain failure", certain, err)
	}
	l.wantEntries(`[{"id":1}]`)
}

// nearDeadline never ends, like the context of a process that is frozen.
type nearDeadline struct{ context.Context }

func (nearDeadline) Deadline() (time.Time, bool) { return time.Now().Add(2 * time.Second), true }

// dropCommitReply relays connections to a server, and cuts each one when the
// server answers a COMMIT.
func dropCommitReply(t *testing.T, server string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { relayUntilCommit(t.Context(), client, server) })
		}
	})
	return listener.Addr().String()
}

// commitWatch is true once it has been given a COMMIT.
type commitWatch struct{ atomic.Bool }

func (w *commitWatch) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("COMMIT")) {
		w.Store(true)
	}
	return len(data), nil
}

func relayUntilCommit(ctx context.Context, client net.Conn, server string) {
	defer func() { _ = client.Close() }()
	backend, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return
	}
	var sent commitWatch
	go func() {
		_, _ = io.Copy(backend, io.TeeReader(client, &sent))
		_ = backend.Close()
	}()
	for reply := make([]byte, 1<<16); ; {
		n, err := backend.Read(reply)
		if err != nil || sent.Load() {
			return
		}
		_, _ = client.Write(reply[:n])
	}
}
