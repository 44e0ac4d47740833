package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// declared is a query whose :t is an argument with format: date-time, and whose :own is a bind that reads no argument.
func (f *fixture) declared(text, values string) sql.Query {
	q := f.query(text, values)
	q.Statement.SetOrigins(func(name string) sqltext.Origin { return sqltext.Origin{Instant: name == "t", Own: name == "own"} })
	return q
}

// change runs a statement in a write that is rolled back, and returns what a query then finds.
func (f *fixture) change(db *sql.DB, q sql.Query, then string) (string, error) {
	s := f.write(db)
	defer s.Close()
	if _, err := s.Query(f.Context(), q); err != nil {
		return "", err
	}
	rows, err := s.Query(f.Context(), f.query(then, ""))
	return cells(rows), err
}

func TestAnOffsetIsTheSameInstant(t *testing.T) {
	const noon = `"2026-01-01T14:00:00+02:00"`
	onEachDialect(t, func(f *fixture) {
		f.exec(`CREATE TABLE events (id integer PRIMARY KEY, at ` + f.on(sqltext.Postgres, "timestamp", f.on(sqltext.MySQL, "datetime(6)", "datetime")) + `, note varchar(40));
			INSERT INTO events VALUES (1, '2026-01-01 11:00:00', NULL), (2, '2026-01-01 12:00:00', NULL), (3, '2026-01-01 13:00:00.5', NULL)`)
		if f.dialect == sqltext.Postgres {
			f.exec("ALTER DATABASE " + f.name + " SET TimeZone = 'Asia/Kolkata'")
		}
		db := f.open(sql.ReadWrite)
		for where, want := range map[string]string{
			"at = :x": "2", "events.at >= :x": "2 3", ":x > events.at": "1", "at <> :x": "1 3", "at IN (:list)": "2 3", "at NOT IN (:list)": "1",
			"at IN (:x, :y)": "2 3", "at BETWEEN :x AND :y": "2 3", "at NOT BETWEEN :x AND :y": "1", "(at, id) > (:x, 2)": "3",
			":x IS NULL OR at > :x": "3", "at <= coalesce(:x, at)": "1 2",
		} {
			f.want(db, "SELECT id FROM events WHERE "+where+" ORDER BY id", `{"x":`+noon+`,"y":"2026-01-01t08:00:00.5-05:00","list":[`+noon+`,"2026-01-01T13:00:00.5Z"]}`, want)
		}
		if rows, err := f.once(db, f.declared("SELECT id FROM events GROUP BY id HAVING max(at) = :t", `{"t":`+noon+`}`)); err != nil || cells(rows) != "2" {
			f.Errorf("beside no column: got %s, %v", cells(rows), err)
		}
		for _, text := range []string{
			"INSERT INTO events VALUES (4, :t, :note)",
			"INSERT INTO events (note, id, at) VALUES (NULL, 5, NULL), (:note, 4, :t)",
			"UPDATE events SET note = coalesce(:note, note), id = 4, at = coalesce(:t, at) WHERE id = 1",
			"INSERT INTO events (id, at, note) SELECT 4, :t, :note",
		} {
			// A text keeps what was sent, and the time has the form that the database's own times have.
			got, err := f.change(db, f.declared(text, `{"t":`+noon+`,"note":`+noon+`}`), "SELECT at, note FROM events WHERE id = 4 AND at = '2026-01-01 12:00:00'")
			if want := `"2026-01-01T12:00:00Z"|` + noon; err != nil || got != want {
				f.Errorf("%s: got %s, %v; want %s", text, got, err, want)
			}
		}
		if got, err := f.change(db, f.declared("UPDATE events SET note = :t", `{"t":`+noon+`}`), "SELECT note FROM events WHERE id = 1"); got != noon {
			f.Errorf("a date-time in a column of text: got %s, %v", got, err)
		}
	})
}

func TestAColumnIsNotTakenForItsNamesakeInAnotherTable(t *testing.T) {
	const noon = `"2026-01-01T14:00:00+02:00"`
	for _, f := range []*fixture{newMySQL(t), newSQLite(t)} {
		f.exec(`CREATE TABLE events (id integer, at datetime, code varchar(9), note varchar(40)); CREATE TABLE notes (id varchar(9), at varchar(40), code integer);
			INSERT INTO events VALUES (7, '2026-01-01 12:00:00', 'abc', NULL); INSERT INTO notes VALUES ('n', '2026-01-01T14:00:00+02:00', 1)`)
		db := f.open(sql.ReadWrite)
		for rest, want := range map[string]string{
			"events, notes WHERE events.code = :zero": "0", "events e JOIN notes AS n ON 1 = 1 WHERE :zero = e.code": "0",
			"events WHERE code IN (:zero) AND EXISTS (SELECT 1 FROM notes)":                      "0",
			"events e JOIN notes AS n ON n.at = :x AND e.at = :x":                                "1",
			"notes WHERE (at = :x) AND EXISTS (SELECT at, id FROM events WHERE at = :x)":         "1",
			"(SELECT at FROM events) AS e WHERE e.at = :x":                                       "1",
			"events WHERE id = 0 UNION SELECT count(*) FROM notes WHERE at = :x ORDER BY 1 DESC": "1 0",
		} {
			f.want(db, "SELECT count(*) FROM "+rest, `{"zero":0,"x":`+noon+`}`, want)
		}
		for text, then := range map[string]string{
			"INSERT INTO notes (id, at) SELECT 'new', :t FROM events":  "SELECT at FROM notes WHERE id = 'new'",
			"UPDATE notes SET at = :t, code = (SELECT id FROM events)": "SELECT at FROM notes",
			"UPDATE events SET at = :t, note = :t":                     "SELECT note FROM events WHERE at = '2026-01-01 12:00:00'",
		} {
			if got, err := f.change(db, f.declared(text, `{"t":`+noon+`}`), then); err != nil || got != noon {
				t.Errorf("%s, %s: got %s, %v; want %s", f.dialect, text, got, err, noon)
			}
		}
	}
}

func TestSQLiteFindsATimeThatItReturned(t *testing.T) {
	f := newSQLite(t)
	f.exec(`CREATE TABLE events (at DATETIME, written TEXT); CREATE INDEX by_time ON events (at);
		INSERT INTO events (at) VALUES ('2026-01-01 12:00:00'), ('2026-01-01T12:00:00Z'), ('2026-01-01T14:00:00.000+02:00'), ('2026-01-02 02:00+14:00'),
			('2026-01-01 12:00:00.000 +00:00'), ('2026-01-01 13:00:00 +0100 CET m=+0.5'), ('2026-01-01T11:59:59.9Z'), ('soon'), (NULL);
		UPDATE events SET written = at`)
	db := f.open(sql.ReadOnly)
	f.want(db, "SELECT DISTINCT at FROM events WHERE rowid = 1", "", `"2026-01-01T12:00:00Z"`)
	for where, want := range map[string]string{"at = :t": "6", "at < :t": "1", "written = :t": "6", "at IN (:t)": "6", "datetime(at) = datetime(:t)": "5",
		"NOT at = :t": "2", "NOT (events.at >= :t)": "1", "at BETWEEN :t AND :t": "6", "at NOT BETWEEN :t AND :t": "2", "at <> :t": "2", "0 = (at > :t)": "7"} {
		if rows, err := f.once(db, f.declared("SELECT count(*) FROM events WHERE "+where, `{"t":"2026-01-01T12:00:00Z"}`)); err != nil || cells(rows) != want {
			t.Errorf("%s: got %s, %v; want %s", where, cells(rows), err, want)
		}
	}
	f.want(db, "SELECT count(*) FROM events WHERE written = :x", `{"x":"2026-01-01T12:00:00Z"}`, "1")
}

// abs() overflows on each row of another week, so it shows which rows were read.
func TestSQLiteStillFindsATimeByItsIndex(t *testing.T) {
	f := newSQLite(t)
	f.exec(`CREATE TABLE events (at DATETIME, n INTEGER); CREATE INDEX by_time ON events (at);
		INSERT INTO events VALUES ('2025-12-20 12:00:00', -9223372036854775808), ('2025-12-31T23:00:00-13:00', 1), ('2026-01-20 12:00:00', -9223372036854775808)`)
	db := f.open(sql.ReadOnly)
	for _, where := range []string{"at = :x", "e.at >= :x AND e.at <= :x", "at BETWEEN :x AND :x"} {
		f.want(db, "SELECT n FROM events e WHERE abs(n) > 0 AND "+where, `{"x":"2026-01-01T12:00:00Z"}`, "1")
	}
}

func TestATextNeverEqualsANumberByItsStart(t *testing.T) {
	for _, f := range []*fixture{newMySQL(t), newSQLite(t)} {
		f.exec("INSERT INTO customers VALUES (0, '7 up', 0), (7, '7', 0)")
		db := f.open(sql.ReadOnly)
		table := f.on(sqltext.MySQL, f.name+".customers", "customers")
		for _, c := range [][3]string{
			{"name = :x", "0", ""}, {"name = :x", "false", ""}, {"name = :x", "7", "7"}, {"name IN (:x)", "[0,7]", "7"},
			{":x = name", "0", ""}, {":x IS NULL OR c.name = :x", "7", "7"}, {"id = :x", `"7"`, "7"},
			{"id = :x OR name = :x", `"Cogs"`, "3"}, {"id = :x OR name = :x", "0", "0"}, {"id <> :x AND name = :x", `"7 up"`, "0"},
			{"id IN (:x) OR name IN (:x)", `["Cogs","1"]`, "1 3"},
		} {
			f.want(db, "SELECT id FROM "+table+" c WHERE "+c[0]+" ORDER BY id", `{"x":`+c[1]+"}", c[2])
		}
		for where, x := range map[string]string{"id = :x": `"7 up"`, "cents = :x": `"none"`, "id IN (:x)": `["1","7x"]`} {
			rows, err := f.once(db, f.query("SELECT id FROM customers WHERE id <> 1 AND "+where, `{"x":`+x+"}"))
			if len(rows.Rows) > 0 || f.dialect == sqltext.MySQL && codeOf(err) != tool.InvalidArguments {
				t.Errorf("%s, %s with %s: got %s, %v", f.dialect, where, x, cells(rows), err)
			}
		}
		if f.dialect == sqltext.MySQL {
			f.exec("ALTER TABLE orders ADD code integer")
			f.want(db, "SELECT count(*) FROM orders WHERE code = :x", `{"x":1}`, "0")
			f.exec("ALTER TABLE orders MODIFY code text")
			f.want(db, "SELECT count(*) FROM orders WHERE code = :x", `{"x":"a"}`, "0")
		}
	}
}

func TestAListIsAnArrayWhereTheServerWantsOne(t *testing.T) {
	f := newPostgres(t)
	f.exec(`CREATE TYPE mood AS ENUM ('ok', 'not ok'); CREATE DOMAIN moment AS timestamp; CREATE DOMAIN names AS text[];
		CREATE TABLE lists (tags text[], grid integer[][], moods mood[], times moment[], docs jsonb[], own names, doc jsonb, boxes box[])`)
	db := f.open(sql.ReadWrite)
	for _, c := range [][3]string{
		{"id = ANY(:x)", "[1,9007199254740993]", "1 9007199254740993"},
		{"id = ANY(:x)", "[]", ""},
		{"id <> ALL(:x)", `[1,"2"]`, "3 9007199254740993"},
		{":x IS NULL OR id = ANY(:x)", "null", "1 2 3 9007199254740993"},
		{"name = ANY(:x)", `["Bolt \"B\", \\Ltd","NULL",null]`, "2"},
		{"ARRAY[name] && :x", `["Cogs"]`, "3"},
		{"id IN (SELECT unnest(:x::bigint[]))", "[2]", "2"},
		{"id = ANY(:x)", `"{1,2}"`, "1 2"},
	} {
		f.want(db, "SELECT id FROM customers WHERE "+c[0]+" ORDER BY id", `{"x":`+c[1]+"}", c[2])
	}
	for column, list := range map[string]string{
		"tags": `["a,\"b\\}","","NULL",null]`, "grid": "[[1,2],[3,null]]", "moods": `["not ok"]`, "docs": `[{"a":1},[2]]`,
		"own": `["a"]`, "doc": `["a",[1]]`, "boxes": `["(1,1),(0,0)","(2,2),(0,0)"]`, "times": `["2026-01-01T14:00:00+02:00"]`,
	} {
		got, err := f.change(db, f.query("INSERT INTO lists ("+column+") VALUES (:x)", `{"x":`+list+"}"), "SELECT "+column+" FROM lists")
		if want := strings.Replace(list, "14:00:00+02:00", "12:00:00Z", 1); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", column, got, err, want)
		}
	}
}

func TestABinaryIDCanBeSentBack(t *testing.T) {
	const digits = "00ff45e7e89b12d3a456426614174000"
	onEachDialect(t, func(f *fixture) {
		f.exec(fmt.Sprintf("CREATE TABLE things (id %s PRIMARY KEY, name varchar(40)); INSERT INTO things VALUES (%s, 'A')",
			f.on(sqltext.Postgres, "bytea", f.on(sqltext.MySQL, "binary(16)", "blob")), f.on(sqltext.Postgres, `'\x`+digits+"'", "x'"+digits+"'")))
		db := f.open(sql.ReadWrite)
		rows, err := f.once(db, f.query("SELECT id FROM things", ""))
		shown := string(value.ForModel(rows.Rows))
		if err != nil || shown != `[{"id":"\\x`+digits+`"}]` {
			f.Fatalf("got %s, %v", shown, err)
		}
		id := shown[len(`[{"id":`) : len(shown)-len("}]")]
		values := `{"id":` + id + `,"ids":[` + id + `],"a":"\\x41"}`
		for where, want := range map[string]string{"id = :id": `"A"`, "id IN (:ids)": `"A"`, "id NOT IN (:ids)": "", "id > :id": "", "name = :a": ""} {
			f.want(db, "SELECT name FROM things WHERE "+where, values, want)
		}
		got, err := f.change(db, f.query("UPDATE things SET name = :a, id = :id WHERE id = :id", values), "SELECT * FROM things")
		if want := "bytes(" + digits + `)|"\\x41"`; err != nil || got != want {
			f.Errorf("got %s, %v; want %s", got, err, want)
		}
	})
}

func TestOnlyAnArgumentAtFaultIsBlamed(t *testing.T) {
	const all, servers = "postgres mysql sqlite", "postgres mysql"
	const caller, notCaller = tool.InvalidArguments, tool.Internal
	onEachDialect(t, func(f *fixture) {
		f.exec(`CREATE TABLE stock (id integer PRIMARY KEY, code varchar(3), name varchar(40), units smallint, day date);
			INSERT INTO stock VALUES (1, 'a', 'not a number', 0, NULL)`)
		if f.dialect == sqltext.SQLite {
			f.exec("CREATE VIRTUAL TABLE pages USING fts5(body); CREATE TABLE tight (n INTEGER, m INTEGER) STRICT")
		}
		db := f.open(sql.ReadWrite)
		for _, c := range []struct {
			on, text, x string
			want        tool.Code
		}{
			{"postgres", "SELECT name::integer FROM stock", "null", notCaller},
			{"postgres", "SELECT name::integer FROM stock WHERE code = :x LIMIT :one", `"a"`, notCaller},
			{"postgres", "SELECT 1 / units FROM stock WHERE id > :x", "0", notCaller},
			{"postgres", "SELECT :x / units FROM stock", "5", notCaller},
			{"postgres", "SELECT name::json FROM stock WHERE name LIKE '%' || :x || '%' LIMIT :one", `"a"`, notCaller},
			{"postgres", `SELECT convert_from('\xff', 'UTF8'), concat(:x)`, `"a"`, notCaller},
			{"postgres", "SELECT 1 FROM stock WHERE code = :x AND id = :own", `"a"`, notCaller},
			{servers, "UPDATE stock SET code = name WHERE code = :x", `"a"`, notCaller},
			{servers, "UPDATE stock SET day = :x, units = 99999 + units", `"2026-01-01"`, notCaller},
			{servers, "UPDATE stock SET id = :x, code = :own", "2", notCaller},
			{servers, "UPDATE stock SET id = :x, day = :own", "2", notCaller},
			{servers, "UPDATE stock SET units = :x, id = 1 / units", "0", notCaller},
			{"mysql", "UPDATE stock SET code = :x, units = name", `"b"`, notCaller},
			{"sqlite", "SELECT name ->> '$.a' FROM stock WHERE code = :x AND name LIKE concat('%', :x, '%') LIMIT :one", `"a"`, notCaller},
			{"sqlite", "INSERT INTO tight (n, m) SELECT :x, name FROM stock", "1", notCaller},

			{"postgres", "SELECT 1 FROM stock WHERE id = :x", `"abc"`, caller},
			{"postgres", "SELECT 1 FROM stock WHERE id = ANY(:x)", `["1","abc"]`, caller},
			{"postgres", "SELECT 1 FROM stock WHERE id = ANY(:x)", `[[1],2]`, caller},
			{"postgres", "SELECT 1 FROM stock WHERE name = :x", `"\u0000"`, caller},
			{"postgres", "SELECT 1 FROM stock WHERE '1'::jsonb = :x", `"{"`, caller},
			{"postgres", "SELECT 1 FROM stock WHERE name ~ :x", `"("`, caller},
			{"postgres", "SELECT 1 FROM stock WHERE id = 1 / :x", "0", caller},
			{"postgres", "SELECT to_date(:x, 'YYYY-MM')", `"2026-xy"`, caller},
			{"postgres", "SELECT 1 LIMIT :x", "-1", caller},
			{servers, "UPDATE stock SET code = :x", `"too long"`, caller},
			{servers, "UPDATE stock SET units = units + :x", "99999", caller},
			{servers, "UPDATE stock SET day = :x", `"soon"`, caller},
			{servers, "UPDATE stock SET units = 1 / :x", "0", caller},
			{"postgres", "UPDATE stock SET units = 1 WHERE day = :x", `"2026-02-30"`, caller},
			{"mysql", "SELECT 1 FROM stock WHERE CONVERT(name USING latin1) = :x", `"😀"`, caller},
			{all, "INSERT INTO stock (id) VALUES (:x)", `"abc"`, caller},
			{"sqlite", "INSERT INTO tight (n) VALUES (:x)", `"abc"`, caller},
			{"sqlite", "SELECT json(:x)", `"{"`, caller},
			{"sqlite", "SELECT 1 FROM pages WHERE pages MATCH :x", `"a AND"`, caller},
		} {
			if !strings.Contains(c.on, string(f.dialect)) {
				continue
			}
			_, err := f.change(db, f.declared(c.text, `{"x":`+c.x+`,"one":1,"own":"a claim"}`), "SELECT 1")
			if refusal := refusalOf(err); !refusal.In("22") || codeOf(err) != c.want {
				f.Errorf("%s with %s: got %s for %+v, want %s", c.text, c.x, codeOf(err), refusal, c.want)
			}
		}
	})
}
