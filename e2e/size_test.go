package e2e

import (
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestAMillionRowsAnswerInUnder20KB(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		db := harness.NewDatabase(t, dialect, `
			CREATE TABLE readings (id integer PRIMARY KEY, level integer);
			INSERT INTO readings
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000) SELECT i, i % 7 FROM n`)
		const sql = "sql: 'SELECT id, level FROM readings ORDER BY id'"
		client := serveReads(t, db, map[string]string{"plain": sql, "summed": sql + ", returns: {sums: [level]}"})

		for tool, totals := range map[string]map[string]harness.JSON{
			"db_plain":  {"total_at_least": "10000", "total": ""},
			"db_summed": {"total": "1000000", "sums.level": harness.JSON(db.Query(t, "SELECT sum(level) FROM readings"))},
		} {
			reply := client.Call(tool, `{}`)
			if size := len(reply.Body); size >= 20_000 {
				t.Errorf("%s: the whole reply has %d bytes", tool, size)
			}
			page := reply.Result(t)
			page.Want(t, "showing", "20")
			for path, want := range totals {
				page.Want(t, path, want)
			}
			client.Call(tool, harness.JSONf(`{"cursor":%s}`, page.Get("next_cursor"))).Result(t).Want(t, "items.0.id", "21")
		}
	})
}

func TestAHugeCellIsCut(t *testing.T) {
	const maxBytes = 32 << 10
	fiveMegabytes := map[harness.Dialect]string{
		harness.PostgreSQL: "repeat('é', 2500000)",
		harness.SQLite:     "replace(hex(zeroblob(1250000)), '0', 'é')",
	}
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		db := harness.NewDatabase(t, dialect, `
			CREATE TABLE notes (id integer, body text);
			INSERT INTO notes VALUES (1, 'before'), (2, `+fiveMegabytes[dialect]+`), (3, 'after')`)
		client := serveReads(t, db, map[string]string{
			"one":  "sql: 'SELECT id, body FROM notes WHERE id = 2', returns: {kind: one}",
			"list": "sql: 'SELECT id, body FROM notes ORDER BY id'",
		})

		one := client.Call("db_one", `{}`).Result(t)
		one.Want(t, "id", "2")
		wantText(t, string(one.Get("cut")), "body")
		if len(one) > maxBytes || one.Get("hint") == "" {
			t.Errorf("got %d bytes and the hint %q", len(one), one.Get("hint"))
		}

		var ids, cuts string
		for _, page := range walk(t, client, "db_list", `"limit":20`) {
			if len(page) > maxBytes {
				t.Errorf("got a page of %d bytes", len(page))
			}
			page.Want(t, "total", "3")
			cuts += string(page.Get("cut"))
			for _, id := range page.Get("items").Column("id") {
				ids += id
			}
		}
		wantText(t, cuts, "body")
		if ids != "123" {
			t.Errorf("got the rows %s, want 123", ids)
		}
	})
}
