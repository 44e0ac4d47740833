package sqlwrite

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

const mysqlLedger = `
CREATE TABLE entries (id integer PRIMARY KEY, parent integer);
CREATE TABLE safe (id integer PRIMARY KEY);
CREATE TABLE plain (id integer PRIMARY KEY) ENGINE = MyISAM;
CREATE TRIGGER copy AFTER DELETE ON safe FOR EACH ROW INSERT INTO plain VALUES (OLD.id);
DELIMITER //
CREATE PROCEDURE behaves() BEGIN SELECT 1; INSERT INTO safe VALUES (1); SELECT 2; END //
CREATE PROCEDURE commits() BEGIN START TRANSACTION; INSERT INTO safe VALUES (1); COMMIT; END //
CREATE PROCEDURE restarts() BEGIN INSERT INTO safe VALUES (1); START TRANSACTION; SIGNAL SQLSTATE '45000'; END //
CREATE PROCEDURE undoes() ROLLBACK //`

func TestTransactionOnMySQL(t *testing.T) {
	server := testbed.MariaDB(t)
	name := server.NewDatabase(t)
	server.Exec(t, name, mysqlLedger)
	server.Exec(t, name, "CREATE USER clerk; GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON "+name+".* TO clerk")
	dsn := server.DSN("clerk", "", name) + "?tls=false" // A relay must see the COMMIT.
	checkOutcomes(openLedger(t, sqltext.MySQL, dsn))
	checkServer(t, sqltext.MySQL, dsn, server.Addr())

	ask := func(t *testing.T, sql string) string { return server.Query(t, name, sql) }
	for _, c := range []struct {
		steps string
		want  backend.Status
		rows  string
	}{
		{"INSERT INTO safe VALUES (1); REFUSE", backend.Failed, "0"},
		{"INSERT INTO safe VALUES (1), (1)", backend.Failed, "0"},
		{"SELECT * FROM plain; REFUSE", backend.Failed, "0"},
		{"INSERT INTO plain VALUES (1)", backend.Succeeded, "1"},
		{"INSERT INTO plain VALUES (1); SELECT 1; REFUSE", backend.Unknown, "1"},
		{"INSERT INTO plain VALUES (1), (1)", backend.Unknown, "1"},
		{"INSERT INTO safe VALUES (1); DELETE FROM safe; REFUSE", backend.Unknown, "1"},
		{"CALL behaves()", backend.Succeeded, "1"},
		{"CALL behaves(); REFUSE", backend.Failed, "0"},
		{"CALL commits()", backend.Succeeded, "1"},
		{"CALL commits(); INSERT INTO safe VALUES (2); REFUSE", backend.Unknown, "1"},
		{"CALL restarts()", backend.Unknown, "1"},
		{"INSERT INTO safe VALUES (1); CALL undoes()", backend.Unknown, "0"},
	} {
		t.Run(c.steps, func(t *testing.T) {
			ask(t, "TRUNCATE safe; TRUNCATE plain")
			l := openLedger(t, sqltext.MySQL, dsn)
			tx := l.begin(t.Context(), "SELECT 1")
			got := (&effect{tx: tx, changed: true}).End(t.Context(), l.steps(t.Context(), tx, c.steps))
			if rows := ask(t, "SELECT count(*) FROM (SELECT id FROM safe UNION ALL SELECT id FROM plain) t"); got.Status != c.want || rows != c.rows {
				t.Errorf("got %+v and %s rows, want the status %d and %s", got, rows, c.want, c.rows)
			}
		})
	}

	t.Run("a statement that is stopped is undone for certain", func(t *testing.T) {
		l := openLedger(t, sqltext.MySQL, dsn)
		tx := l.begin(t.Context(), "INSERT INTO entries VALUES (7, NULL)")
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- l.steps(ctx, tx, "UPDATE entries SET parent = SLEEP(1000)") }()
		testbed.Eventually(t, "the statement to start", func() bool {
			return ask(t, "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'") == "1"
		})
		cancel()
		if err := <-ended; tool.AsError(err).Code != tool.Timeout {
			t.Errorf("got %v, want timeout", err)
		}
		l.wantUndone(tx)
		l.wantEntries(`[{"id":1},{"id":6}]`)
	})

	t.Run("a deadlock's victim knows what it kept", func(t *testing.T) {
		for table, wantDoubt := range map[string]bool{"safe": false, "plain": true} {
			l := openLedger(t, sqltext.MySQL, dsn)
			ask(t, "TRUNCATE safe; TRUNCATE plain")
			var txs [2]*transaction
			for i, id := range []string{"1", "6"} {
				txs[i] = l.begin(t.Context(), "INSERT INTO "+table+" VALUES ("+id+")")
				if err := l.steps(t.Context(), txs[i], "DELETE FROM entries WHERE id = "+id); err != nil {
					t.Fatal(err)
				}
			}
			other := make(chan error)
			go func() { other <- l.steps(t.Context(), txs[0], "DELETE FROM entries WHERE id = 6") }()
			if err := errors.Join(l.steps(t.Context(), txs[1], "DELETE FROM entries WHERE id = 1"), <-other); err == nil || tool.AsError(err).Code != tool.Busy {
				t.Errorf("%s: got %v, want busy", table, err)
			}
			for _, tx := range txs {
				if doubt := tx.rollback(); (doubt != nil) != wantDoubt {
					t.Errorf("%s: got the doubt %v", table, doubt)
				}
			}
		}
	})

	t.Run("a warning that is not listed leaves doubt", func(t *testing.T) {
		ask(t, "SET GLOBAL max_error_count = 0")
		defer ask(t, "SET GLOBAL max_error_count = DEFAULT")
		if openLedger(t, sqltext.MySQL, dsn).begin(t.Context(), "INSERT INTO plain VALUES (8)").rollback() == nil {
			t.Error("got no doubt")
		}
	})

	t.Run("a lost connection leaves doubt", func(t *testing.T) {
		tx := openLedger(t, sqltext.MySQL, dsn).begin(t.Context(), "INSERT INTO plain VALUES (9)")
		server.Stop(t)
		if tx.rollback() == nil {
			t.Error("got no doubt")
		}
	})
}

// steps runs statements until one fails, or is REFUSE.
func (l ledger) steps(ctx context.Context, tx *transaction, script string) error {
	for text := range strings.SplitSeq(script, "; ") {
		if text == "REFUSE" {
			return errors.New("a step refused")
		}
		if _, err := tx.session.Query(ctx, l.query(text)); err != nil {
			return err
		}
	}
	return nil
}
