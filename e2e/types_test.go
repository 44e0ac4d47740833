package e2e

import (
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestValuesAreReadableAndExact(t *testing.T) {
	const uuid = "7f1b6a52-3c0e-4d57-9a41-0b8e5d2c6f13"
	columns := map[harness.Dialect][]struct {
		declared, stored string
		want             harness.JSON
	}{
		harness.PostgreSQL: {
			{"uuid", "'" + uuid + "'", `"` + uuid + `"`},
			{"uuid[]", "'{" + uuid + "}'", `["` + uuid + `"]`},
			{"numeric(38,10)", "1234567890123456789012345678.0123456789", `"1234567890123456789012345678.0123456789"`},
			{"numeric(10,2)", "12.34", `12.34`},
			{"bigint", "9223372036854775807", `"9223372036854775807"`},
			{"timestamptz", "'2026-03-01 12:30:45.123456+02'", `"2026-03-01T10:30:45.123456Z"`},
			{"numeric", "'NaN'", `"NaN"`},
			{"float8", "'NaN'", `"NaN"`},
			{"jsonb", `'{"n": [9007199254740993]}'`, `{"n":["9007199254740993"]}`},
			{"text", "'naïve ☃'", `"naïve ☃"`},
			{"text", "NULL", ``},
		},
		harness.MySQL: {
			{"uuid", "'" + uuid + "'", `"` + uuid + `"`},
			{"decimal(38,10)", "1234567890123456789012345678.0123456789", `"1234567890123456789012345678.0123456789"`},
			{"decimal(10,2)", "12.34", `12.34`},
			{"bigint", "9223372036854775807", `"9223372036854775807"`},
			{"bigint unsigned", "18446744073709551615", `"18446744073709551615"`},
			{"datetime(6)", "'2026-03-01 10:30:45.123456'", `"2026-03-01T10:30:45.123456Z"`},
			{"boolean", "true", `true`},
			{"text", "'naïve ☃'", `"naïve ☃"`},
			{"text", "NULL", ``},
		},
		harness.SQLite: {
			{"uuid", "'" + uuid + "'", `"` + uuid + `"`},
			{"text", "'1234567890123456789012345678.0123456789'", `"1234567890123456789012345678.0123456789"`},
			{"numeric(10,2)", "12.34", `12.34`},
			{"bigint", "9223372036854775807", `"9223372036854775807"`},
			{"datetime", "'2026-03-01 10:30:45.123456'", `"2026-03-01T10:30:45.123456Z"`},
			{"real", "9e999", `"Infinity"`},
			{"json", `'{"n": [9007199254740993]}'`, `{"n":["9007199254740993"]}`},
			{"text", "'naïve ☃'", `"naïve ☃"`},
			{"text", "NULL", ``},
		},
	}
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		schema, tools := "", map[string]string{}
		table := func(i int) string { return "sample_" + string(rune('a'+i)) }
		for i, c := range columns[dialect] {
			if c.declared == "uuid" && dialect == harness.MySQL && harness.MariaDB(t).IsMySQL {
				c.declared = "char(36)"
			}
			schema += "CREATE TABLE " + table(i) + " (v " + c.declared + "); INSERT INTO " + table(i) + " VALUES (" + c.stored + ");"
			tools[table(i)] = "sql: 'SELECT 1 AS id, v FROM " + table(i) + "'"
		}
		client := serveReads(t, harness.NewDatabase(t, dialect, schema), tools)
		for i, c := range columns[dialect] {
			page := client.Call("db_"+table(i), `{}`).Result(t)
			page.Want(t, "items.0.id", "1")
			page.Want(t, "items.0.v", c.want)
		}
	})
}

func TestTextFromJSONUnquoteIsReadable(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t, harness.MySQL, `CREATE TABLE docs (doc json); INSERT INTO docs VALUES ('{"name": "naïve ☃"}')`)
	client := serveReads(t, db, map[string]string{"names": `sql: "SELECT JSON_UNQUOTE(JSON_EXTRACT(doc, '$.name')) AS v FROM docs"`})
	client.Call("db_names", `{}`).Result(t).Want(t, "items.0.v", `"naïve ☃"`)
}

func TestBinaryIsShownAsASize(t *testing.T) {
	sql := map[harness.Dialect]string{
		harness.PostgreSQL: `sql: "SELECT convert_to(repeat('x', 4321), 'UTF8') AS v"`,
		harness.MySQL:      `sql: "SELECT CAST(repeat('x', 4321) AS BINARY) AS v"`,
		harness.SQLite:     `sql: "SELECT zeroblob(4321) AS v"`,
	}
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		client := serveReads(t, harness.NewDatabase(t, dialect, ""), map[string]string{"blob": sql[dialect]})
		got := string(client.Call("db_blob", `{}`).Result(t).Get("items.0.v"))
		if wantText(t, got, "4321"); len(got) > 50 {
			t.Errorf("want a size alone, got %s", got)
		}
	})
}

// A double would round 2^53+1 to its neighbour, which is also in the table.
func TestLargeIntegersKeepTheirDigits(t *testing.T) {
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		write := s.Write.Start(t).As(t, clerk)
		for _, cents := range []string{"9007199254740992", "9007199254740993"} {
			write.Call("shop_pay", harness.JSONf(`{"order_id":1,"cents":%s,"idempotency_key":"%[1]s"}`, cents)).Result(t)
		}
		s.Database.Want(t, "SELECT cents FROM payments ORDER BY cents", "9007199254740992\n9007199254740993")

		s.Redis.Do(t, "FLUSHALL")
		replay := write.Call("shop_pay", `{"order_id":1,"cents":9007199254740993,"idempotency_key":"9007199254740993"}`).Result(t)
		replay.Want(t, "result.cents", `"9007199254740993"`)

		read := serveReads(t, s.Database, map[string]string{
			"find": `args: {n: {type: integer, description: Cents.}}, sql: "SELECT cents FROM payments WHERE cents = :n"`,
		})
		for _, read.Revision = range harness.Revisions {
			for _, arguments := range []harness.JSON{`{"n":9007199254740993}`, `{"n":"9007199254740993"}`} {
				read.Call("db_find", arguments).Result(t).Want(t, "items", `[{"cents":"9007199254740993"}]`)
			}
		}
	})
}
