package effect_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/tool"
)

func TestSQLSucceedsOnlyIfAChangeRan(t *testing.T) {
	const (
		look    = `{sql: "SELECT count(*) AS n FROM products WHERE id IN (1) AND lower('a') = 'a'"}`
		skipped = `{sql: "INSERT INTO orders VALUES (1, 10)", when: "false"}`
		buys    = `{sql: "SELECT buy(1) AS n"}`
		ordered = `{"n":1}`
	)
	for name, c := range map[string]struct{ on, steps, want string }{
		"a query, and a skipped change":   {everywhere, look + "," + skipped, rejected},
		"a skipped change, and a query":   {everywhere, skipped + "," + look, rejected},
		"one change of two":               {everywhere, skipped + `, {sql: "INSERT INTO orders VALUES (1, 10)"}`, oneRow},
		"a query that locks":              {onServers, `{sql: "SELECT id FROM products FOR UPDATE"},` + skipped, rejected},
		"a function that only reads":      {onServers, `{sql: "SELECT twice(1)"},` + skipped, rejected},
		"a volatile function of its own":  {"postgres", `{sql: "SELECT gen_random_uuid(), random()"},` + skipped, rejected},
		"a function alone":                {onServers, buys, ordered},
		"a function, then a query":        {onServers, buys + "," + look, ordered},
		"a function, and a skipped note":  {onServers, buys + "," + skipped, ordered},
		"a function that is wanted":       {onServers, look + `, {sql: "SELECT buy(1) AS n", when: "true"}`, ordered},
		"a skipped function":              {onServers, look + `, {sql: "SELECT buy(1)", when: "false"}`, rejected},
		"a skipped function, and a query": {onServers, `{sql: "SELECT buy(1)", when: "false"},` + look, rejected},
		"a function that is called safe":  {onServers, `{sql: "SELECT buy(1)", safe: true},` + skipped, rejected},
	} {
		on(t, c.on, name, func(s *shop) {
			s.load("steps: ["+c.steps+"]", nil).wantRun(engine.Input{}, c.want)
			s.wantOrders(c.want != rejected)
		})
	}
}

// wantOrders checks for one order with its receipt, or for neither.
func (s *shop) wantOrders(one bool) {
	s.Helper()
	want := map[bool]int{true: 1}[one]
	s.want("SELECT count(*) FROM orders", want)
	s.want("SELECT count(*) FROM receipts", want)
}

func TestAFunctionSucceedsOnlyIfAChangeRan(t *testing.T) {
	const done = `{"done":true}`
	for name, c := range map[string]struct{ on, statement, want string }{
		"a query":    {everywhere, "SELECT max(id) FROM products", rejected},
		"a change":   {everywhere, "INSERT INTO orders VALUES (1, 10)", done},
		"a function": {onServers, "SELECT buy(id) FROM products WHERE id = 1", done},
	} {
		on(t, c.on, name, func(s *shop) {
			s.load("go: f", tool.SQLFunc(func(_ context.Context, db tool.DB, _ struct{}) (map[string]bool, error) {
				_, err := db.Exec(c.statement, nil)
				return map[string]bool{"done": true}, err
			})).wantRun(engine.Input{}, c.want)
			s.wantOrders(c.want != rejected)
		})
	}
}

func TestChangesInAWithClauseAreCounted(t *testing.T) {
	// U(…) raises by one the prices that its condition picks.
	expand := strings.NewReplacer("U(", "(UPDATE products SET price = price + 1 WHERE ").Replace
	for name, c := range map[string]struct {
		statement, keys, want string
		raised, orders        int
	}{
		"one":                   {"WITH u AS U(id = 1 RETURNING id) SELECT id FROM u", "", `{"id":1}`, 1, 0},
		"none":                  {"WITH u AS U(id = 9 RETURNING id) SELECT id FROM u", "", rejected, 0, 0},
		"many":                  {"WITH u AS U(true RETURNING id) SELECT id FROM u", "", rejected, 0, 0},
		"none, counted":         {"WITH u AS U(id = 9 RETURNING id) SELECT count(*) FROM u", "", rejected, 0, 0},
		"many, counted":         {"WITH u AS U(true RETURNING id) SELECT count(*) FROM u", "", rejected, 0, 0},
		"many, unread":          {"WITH u AS U(true) SELECT 1 WHERE false", "", rejected, 0, 0},
		"one, unread":           {"WITH u AS U(id = 1 -- one\n) SELECT 1 WHERE false; -- end", "", oneRow, 1, 0},
		"if_none":               {"WITH u AS U(id = 9 RETURNING id) SELECT count(*) FROM u", "if_none: None.", "failed not_found", 0, 0},
		"rows, and their order": {`WITH RECURSIVE "U" (n) AS MATERIALIZED U(id <= :most RETURNING id) (SELECT n, n FROM "U") ORDER BY 1 DESC`, `bind: {most: "2"}, rows: 2, returns: {at: "{'rows': steps.last.rows, 'changed': steps.last.changed}", fields: [rows, changed]}`, `{"rows":[{"n":2,"n_2":2},{"n":1,"n_2":1}],"changed":2}`, 2, 0},
		"two parts":             {"WITH a AS U(id = 1), q AS (SELECT 2 AS id), b AS (WITH i AS (SELECT 1) INSERT INTO orders SELECT id FROM q) SELECT 1 AS ok", "", `{"ok":1}`, 1, 1},
		"one part misses":       {"WITH a AS U(id = 9), b AS U(id = 2) SELECT 1", "", rejected, 0, 0},
		"one part may miss":     {"WITH a AS U(id = 9), b AS U(id = 2) SELECT 1 AS ok", "rows: {min: 0, max: 1}", `{"ok":1}`, 1, 0},
		"under an INSERT":       {"WITH u AS U(id = 1 RETURNING id) INSERT INTO orders SELECT id FROM u", "", oneRow, 1, 1},
		"with its RETURNING":    {"WITH u AS U(id = 1 RETURNING id) INSERT INTO orders SELECT id FROM u RETURNING product", "", `{"product":1}`, 1, 1},
		"none under an INSERT":  {"WITH u AS U(id = 9) INSERT INTO orders VALUES (1, 1)", "", rejected, 0, 0},
		"many under an INSERT":  {"WITH u AS U(true) INSERT INTO orders VALUES (1, 1)", "", rejected, 0, 0},
		"an INSERT of none":     {"WITH u AS U(id = 1) INSERT INTO orders SELECT 1 WHERE false", "", rejected, 0, 0},
		"a head and its lines":  {"WITH u AS U(id = 1 RETURNING id) INSERT INTO orders SELECT id, n FROM u, generate_series(1, 3) n", "rows: 3", `{"rows_changed":3}`, 1, 3},
	} {
		on(t, "postgres", name, func(s *shop) {
			s.load("sql: "+strconv.Quote(expand(c.statement))+", "+c.keys, nil).wantRun(engine.Input{}, c.want)
			s.want("SELECT sum(price) - 60 FROM products", c.raised)
			s.want("SELECT count(*) FROM orders", c.orders)
		})
	}
}

func TestAFunctionsValuesAreItsOwn(t *testing.T) {
	on(t, everywhere, "a time is an instant", func(s *shop) {
		s.exec("CREATE TABLE events (at timestamp); INSERT INTO events VALUES ('2026-01-01 12:00:00')")
		s.load("go: f", tool.SQLFunc(func(_ context.Context, db tool.DB, _ struct{}) (map[string]int64, error) {
			noon := time.Date(2026, 1, 1, 14, 0, 0, 0, time.FixedZone("", 2*60*60))
			n, err := db.Exec("INSERT INTO orders SELECT 1, 1 FROM events GROUP BY at HAVING max(at) = :noon", map[string]any{"noon": noon})
			return map[string]int64{"n": n}, err
		})).wantRun(engine.Input{}, `{"n":1}`)
	})
	on(t, everywhere, "no argument is blamed", func(s *shop) {
		s.load("go: f", tool.SQLFunc(func(_ context.Context, db tool.DB, _ struct{}) (int64, error) {
			return db.Exec("INSERT INTO products (id) VALUES (:id)", map[string]any{"id": "abc"})
		})).wantRun(engine.Input{}, "failed internal")
	})
}
