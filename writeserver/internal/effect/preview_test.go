package effect_test

import (
	"context"
	"strconv"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

const (
	price      = "SELECT price FROM products WHERE id = 1"
	orderAtIt  = `bind: {price: preview.price}, sql: "INSERT INTO orders VALUES (1, :price)"`
	raisePrice = "UPDATE products SET price = 11 WHERE id = 1"
)

func previewOf(statement string) string { return "preview: {sql: " + strconv.Quote(statement) + "}, " }

// Each of these holds product 1.
var lockingPreviews = map[string]struct{ on, statement string }{
	"no clause":     {everywhere, price},
	"a limit":       {everywhere, "SELECT price FROM products ORDER BY id LIMIT 1"},
	"for update":    {everywhere, price + " FOR UPDATE"},
	"for share":     {"postgres", "SELECT p.price FROM products p LEFT JOIN orders o ON false WHERE p.id = 1 FOR SHARE OF p"},
	"in a subquery": {onServers, "SELECT max(price) AS price FROM (" + price + " FOR UPDATE) p"},
	"share mode":    {"mysql", price + " LOCK IN SHARE MODE"},
	"a bare select": {"mysql sqlite", "SELECT (" + price + ") AS price"},
}

// priceIsFree reports whether another writer could change the price now.
func (s *shop) priceIsFree() bool {
	tx, err := s.owner.BeginTx(s.Context(), nil)
	s.must(err)
	defer tx.Rollback() //nolint:errcheck // It only looked.
	_, err = tx.ExecContext(s.Context(), map[bool]string{true: raisePrice, false: price + " FOR UPDATE NOWAIT"}[s.dialect == "sqlite"])
	return err == nil
}

func TestAPreviewsRowsAreHeldOnlyWhileItsWriteRuns(t *testing.T) {
	for name, c := range lockingPreviews {
		on(t, c.on, name, func(s *shop) {
			free := true
			w := s.load(previewOf(c.statement)+`steps: [{go: f, safe: true}, {`+orderAtIt+`}]`, tool.SQLFunc(func(_ context.Context, db tool.DB, _ struct{}) (bool, error) {
				_, err := db.Exec("SELECT 1", nil)
				free = s.priceIsFree()
				return true, err
			}))
			in := w.look()
			if !s.priceIsFree() {
				s.Error("the first run left a lock")
			}
			if w.wantRun(in, oneRow); free || !s.priceIsFree() {
				s.Errorf("the price was free during the write: %t, and after it: %t", free, s.priceIsFree())
			}
			s.want("SELECT price FROM orders", 10)
		})
	}
}

func TestAWriteDoesNotSucceedOnAnOldPrice(t *testing.T) {
	for name, c := range lockingPreviews {
		on(t, c.on, name, func(s *shop) {
			w := s.load(previewOf(c.statement)+orderAtIt, nil)
			in := w.look()
			other, err := s.owner.BeginTx(s.Context(), nil)
			s.must(err)
			_, err = other.ExecContext(s.Context(), raisePrice)
			s.must(err)
			var running sync.WaitGroup
			running.Go(func() { w.wantRun(in, stale) })
			// SQLite does not show who waits, and there the write cannot even begin first.
			if waiting := map[string]string{
				"postgres": "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
				"mysql":    "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND command = 'Execute'",
			}[s.dialect]; waiting != "" {
				testbed.Eventually(s, "the write to wait for the row", func() bool { return s.number(waiting) > 0 })
			}
			s.must(other.Commit())
			running.Wait()
			s.wantOrders(false)

			w.wantRun(w.look(), oneRow)
			s.want("SELECT price FROM orders", 11)
		})
	}
}

func TestAPreviewThatCannotLockIsStillCompared(t *testing.T) {
	for name, c := range map[string]struct{ on, statement string }{
		"a sum":        {everywhere, "SELECT sum(price) AS price FROM products"},
		"a union":      {everywhere, price + " UNION " + price},
		"no privilege": {"postgres", price},
	} {
		on(t, c.on, name, func(s *shop) {
			if name == "no privilege" {
				s.exec("CREATE ROLE " + s.name + " LOGIN; GRANT SELECT, INSERT ON products, orders, receipts TO " + s.name)
				s.dsn = postgres(s.T).DSN(s.name, s.name)
			}
			w := s.load(previewOf(c.statement)+orderAtIt, nil)
			in := w.look()
			w.wantRun(in, oneRow)
			w.wantRun(in, oneRow)
			s.exec(raisePrice)
			w.wantRun(in, stale)
			s.exec("DELETE FROM products")
			w.wantRun(in, stale)
			s.want("SELECT count(*) FROM orders", 2)
		})
	}
}

func TestAFunctionsPreviewGuardsItsWrite(t *testing.T) {
	on(t, everywhere, "for update", func(s *shop) {
		type product struct {
			Price int `json:"price"`
		}
		w := s.load("preview: {go: f}, "+orderAtIt, tool.SQLFunc(func(_ context.Context, db tool.DB, _ struct{}) (p product, err error) {
			err = db.Query(&p, price+" FOR UPDATE", nil)
			return p, err
		}))
		in := w.look()
		s.exec(raisePrice)
		w.wantRun(in, stale)
		w.wantRun(w.look(), oneRow)
		s.want("SELECT sum(price) FROM orders", 11)
	})
}

// The function writes only once the price has risen, so only in the preview's last run.
func TestAPreviewCannotChangeAnything(t *testing.T) {
	for _, clause := range []string{"", " FOR UPDATE"} {
		on(t, onServers, "with"+clause, func(s *shop) {
			w := s.load(previewOf("SELECT buy(price - 10) AS price FROM products WHERE id = 1"+clause)+orderAtIt, nil)
			preview, err := w.runner.Preview(s.Context(), w.tool, engine.Input{})
			// MySQL goes by what a function could do, and so refuses the first run.
			if refused := err != nil; refused != (s.dialect == "mysql") {
				s.Fatalf("the first run gave %v", err)
			} else if !refused {
				s.exec(raisePrice)
				w.wantRun(engine.Input{Preview: preview}, "failed internal")
			}
			s.wantOrders(false)
		})
	}
}

func TestWritesThatPreviewOneRowTakeTurns(t *testing.T) {
	on(t, everywhere, "at once", func(s *shop) {
		const writes = 16
		w := s.load(previewOf("SELECT id FROM products WHERE id = 1")+"sql: UPDATE products SET price = price + 1 WHERE id = 1", nil)
		in := w.look()
		var running sync.WaitGroup
		for range writes {
			running.Go(func() { w.wantRun(in, oneRow) })
		}
		running.Wait()
		s.want(price, 10+writes)
	})
}
