package sql_test

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

const anID = "123e4567-e89b-12d3-a456-426614174000"

func TestPostgresTypes(t *testing.T) {
	f := newPostgres(t)
	f.exec(`CREATE TYPE mood AS ENUM ('ok', 'not ok'); CREATE DOMAIN cents AS integer;
		ALTER DATABASE ` + f.name + ` SET DateStyle = 'German'; ALTER DATABASE ` + f.name + ` SET TimeZone = 'Asia/Kolkata';
		ALTER DATABASE ` + f.name + ` SET bytea_output = 'escape'; ALTER DATABASE ` + f.name + ` SET extra_float_digits = -3;
		ALTER DATABASE ` + f.name + ` SET standard_conforming_strings = off;`)
	db := f.open(sql.ReadOnly)
	deep := strings.Repeat("[", 65) + strings.Repeat("]", 65)
	for _, c := range [][2]string{
		{"'" + anID + "'::uuid, ARRAY['" + anID + "'::uuid]", `"` + anID + `"|["` + anID + `"]`},
		{"1234567890123456789012345678.0123456789::numeric(38,10)", "1234567890123456789012345678.0123456789"},
		{"9223372036854775807, true, NULL, '', '\\'", `9223372036854775807|true|null|""|"\\"`},
		{"'NaN'::numeric, '-Infinity'::float8, 0.1::float4, 0.1::float8 + 0.2, 1e100::float8", `"NaN"|"-Infinity"|0.1|0.30000000000000004|1e+100`},
		{"'2024-01-02 03:04:05.5+02'::timestamptz, '1900-01-01 00:00Z'::timestamptz", `"2024-01-02T01:04:05.5Z"|"1900-01-01T00:00:00Z"`},
		{"'2024-01-02 03:04:05'::timestamp, '2024-01-02'::date, 'infinity'::timestamptz", `"2024-01-02T03:04:05Z"|"2024-01-02"|"infinity"`},
		{`'{"b":9007199254740993,"a":[1.10]}'::json, '[null]'::jsonb, '` + deep + `'::jsonb`, `{"b":9007199254740993,"a":[1.10]}|[null]|"` + deep + `"`},
		{`'{"a":1,"a":"cut \ud83d","n":4.9E-324}'::json`, "{\"a\":\"cut \uFFFD\",\"n\":4.9E-324}"},
		{`'\x00ff'::bytea`, "bytes(00ff)"},
		{`'{{1,NULL},{3,4}}'::int[], '{}'::int[], '[0:1]={1,2}'::int[], ARRAY[5::cents]`, "[[1,null],[3,4]]|[]|[1,2]|[5]"},
		{`ARRAY['NULL', NULL, '', 'a,"b\}'], '{ok,"not ok"}'::mood[], ARRAY['{"a":1}'::jsonb]`, `["NULL",null,"","a,\"b\\}"]|["ok","not ok"]|[{"a":1}]`},
		{`'1 day'::interval, '(1,2)'::point, ARRAY['(1,1),(0,0)'::box, '(2,2),(0,0)']`, `"1 day"|"(1,2)"|["(1,1),(0,0)","(2,2),(0,0)"]`},
	} {
		f.want(db, "SELECT "+c[0], "", c[1])
	}
}

func TestPostgresTypesParametersAsLiterals(t *testing.T) {
	f := newPostgres(t)
	db := f.open(sql.ReadOnly)
	for _, c := range [][3]string{
		{"date '2024-01-31' - :x", `{"x":30}`, `"2024-01-01"`},
		{"current_date > current_date - :x", `{}`, "null"},
		{"now() > now() - :x, current_date + :x", `{}`, "null|null"},
		{"'" + anID + "'::uuid = :x OR 'a' = :x", `{"x":"` + anID + `"}`, "true"},
		{"'" + anID + "'::uuid IN (:x)", `{"x":["` + anID + `"]}`, "true"},
		{"json_build_object('a', :x, 'b', :y, 'c', :z)", `{"x":"s","y":9007199254740993}`, `{"a":"s","b":9007199254740993,"c":null}`},
		{`'{"a":1,"b":2}'::jsonb @> :x`, `{"x":{"a":1}}`, "true"},
		{"date '2024-01-31' = :x IS NULL, :x IS DISTINCT FROM date '2024-01-31'", `{"x":"2024-01-31"}`, "false|false"},
		{"DISTINCT left(name, :x) FROM customers ORDER BY left(name, :x)", `{"x":1}`, `"A" "B" "C"`},
	} {
		f.want(db, "SELECT "+c[0], c[1], c[2])
	}

	// Preparing again must not cost a transaction its earlier work.
	s := f.write(f.open(sql.ReadWrite))
	if _, err := s.Query(t.Context(), f.query("INSERT INTO orders VALUES (1, 1)", "")); err != nil {
		t.Fatal(err)
	}
	rows, err := s.Query(t.Context(), f.query("SELECT concat(:x, id) FROM orders FOR UPDATE", `{"x":"#"}`))
	if got := cells(rows); err != nil || got != `"#1"` {
		t.Errorf(`got %s, %v; want "#1"`, got, err)
	}
}

func TestSQLiteTypes(t *testing.T) {
	f := newSQLite(t)
	f.exec(`CREATE TABLE kinds (doc JSON, flag boolean, day DATE, at DATETIME, data BLOB, digits TEXT);
		INSERT INTO kinds VALUES ('{"n":9007199254740993}', 1, '2024-01-02', '2024-01-02 03:04:05+02:00', x'00ff', '7'),
			('{oops', 2, 'soon', 1700000000, NULL, '12345678901234567890123');
		CREATE VIRTUAL TABLE pages USING fts5(body); INSERT INTO pages VALUES ('late fees')`)
	db := f.open(sql.ProvenReadOnly)
	const want = `{"n":9007199254740993}|true|"2024-01-02"|"2024-01-02T01:04:05Z"|bytes(00ff)|"7" "{oops"|2|"soon"|1700000000|null|"12345678901234567890123"`
	f.want(db, "SELECT * FROM kinds", "", want)
	f.want(db, "SELECT * FROM (SELECT * FROM kinds LIMIT 5) LIMIT 5", "", want)
	f.want(db, "SELECT 9223372036854775807, 0.1, 9e999", "", `9223372036854775807|0.1|"Infinity"`)
	f.want(db, "SELECT :x, :y", `{"x":12345678901234567890123,"y":0.1234567890123456789}`, `"12345678901234567890123"|"0.1234567890123456789"`)
	f.want(db, "SELECT count(*) FROM kinds WHERE digits IN (:x)", `{"x":[7,12345678901234567890123]}`, "2")
	f.want(db, "SELECT body FROM pages WHERE pages MATCH :x", `{"x":"fees"}`, `"late fees"`)
	if _, err := f.once(db, f.query("SELECT postern_resume(x'00')", "")); err == nil {
		t.Error("a catalog's SQL used Postern's own function")
	}
	f.want(db, "SELECT name FROM pragma_table_info('orders')", "", `"id" "customer"`)
}
