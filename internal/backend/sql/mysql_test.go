package sql_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

func (f *fixture) awaitNoStatements() {
	f.Helper()
	testbed.Eventually(f, "the server to stop the statements", func() bool {
		return mariadb(f.T).Query(f, "mysql", "SELECT count(*) FROM information_schema.processlist WHERE command = 'Execute' OR info LIKE 'WITH%'") == "0"
	})
}

func TestMySQLTypes(t *testing.T) {
	f := newMySQL(t)
	db := f.open(sql.ReadOnly)
	document := `"{\"n\": 9007199254740993}"` // MariaDB's JSON is text.
	if mariadb(t).IsMySQL {
		document = `{"n":9007199254740993}`
	}
	for i, c := range []struct{ declared, stored, want string }{
		{"decimal(38,10)", "(1234567890123456789012345678.0123456789), (-0.5)", "1234567890123456789012345678.0123456789 -0.5000000000"},
		{"decimal(6,2) zerofill", "(1.5), (0)", "1.50 0.00"},
		{"bigint unsigned", "(18446744073709551615), (0)", "18446744073709551615 0"},
		{"bigint", "(-9223372036854775808), (NULL)", "-9223372036854775808 null"},
		{"float", "(0.1)", "0.1"},
		{"double", "(1e100)", "1e+100"},
		{"boolean", "(0), (1), (2)", "false true 2"},
		{"tinyint", "(1)", "1"},
		{"bit(64)", "(1), (18446744073709551615)", "1 18446744073709551615"},
		{"date", "('2024-01-02'), ('0000-00-00')", `"2024-01-02" "0000-00-00"`},
		{"datetime(6)", "('2024-01-02 03:04:05.5'), ('2024-00-00')", `"2024-01-02T03:04:05.5Z" "2024-00-00 00:00:00.000000"`},
		{"timestamp", "('2024-01-02 03:04:05')", `"2024-01-02T01:04:05Z"`},
		{"time", "('-100:00:01')", `"-100:00:01"`},
		{"year", "(2024)", "2024"},
		{"json", `('{"n": 9007199254740993}')`, document},
		{"text", `('[1]'), (''), ('😀')`, `"[1]" "" "😀"`},
		{"varchar(9) character set latin1", "('naïve')", `"naïve"`},
		{"varchar(9) collate utf8mb4_bin", "('naïve')", `"naïve"`},
		{"set('a','b')", "('a,b')", `"a,b"`},
		{"blob", "(x'00ff'), (x'01')", "bytes(00ff) bytes(01)"},
	} {
		f.exec(fmt.Sprintf("SET sql_mode = '', time_zone = '+02:00'; CREATE TABLE t%d (v %s); INSERT INTO t%[1]d VALUES %[3]s", i, c.declared, c.stored))
		f.want(db, fmt.Sprintf("SELECT v FROM t%d", i), "", c.want)
	}
	f.want(db, `SELECT JSON_UNQUOTE(JSON_EXTRACT(:doc, '$.name'))`, `{"doc":{"name":"naïve 😀"}}`, `"naïve 😀"`)
}

// A double cannot tell either row from the other.
func TestMySQLComparesExactly(t *testing.T) {
	f := newMySQL(t)
	f.exec(`CREATE TABLE near (id integer, price decimal(38,10), serial bigint unsigned, at datetime(6));
		INSERT INTO near VALUES (1, 1234567890123456789012345678.0123456789, 18446744073709551615, '2024-01-02 01:00:00.5'),
			(2, 1234567890123456789012345678.0123456788, 18446744073709551614, '2024-01-02 03:00:00.5')`)
	db := f.open(sql.ReadOnly)
	for _, c := range [][2]string{
		{"price = :x", "1234567890123456789012345678.0123456789"},
		{"price = :x", `"1234567890123456789012345678.0123456789"`},
		{"price - :x > 0", "1234567890123456789012345678.0123456788"},
		{"price IN (:x)", "[1234567890123456789012345678.0123456789, 7]"},
		{"serial = :x", "18446744073709551615"},
		{"serial = :x", `"18446744073709551615"`},
		{"serial IN (:x)", "[18446744073709551615, 18446744073709551616, -1]"},
		{"id = 1 AND price < :x", "1e100"},
		{"at = CAST(:x AS DATETIME(6))", `"2024-01-02T03:00:00.5+02:00"`},
		{"TRUE ORDER BY id LIMIT :x", "1.0"},
	} {
		f.want(db, "SELECT id FROM near WHERE "+c[0], `{"x":`+c[1]+"}", "1")
	}
	if _, err := f.once(db, f.query("SELECT :x", `{"x":0.1234567890123456789012345678901234}`)); codeOf(err) != tool.InvalidArguments {
		t.Errorf("a number that would be rounded: got %v, want invalid_arguments", err)
	}
}

func TestMySQLIgnoresTheServersHabits(t *testing.T) {
	f := newMySQL(t)
	f.dsn = fmt.Sprintf("root@tcp(%s)/%s?charset=latin1&parseTime=true&tinyInt1IsBool=true&columnsWithAlias=true&sql_select_limit=1&sql_mode=%s",
		mariadb(t).Addr(), f.name, url.QueryEscape("'ANSI,NO_BACKSLASH_ESCAPES'"))
	db := f.open(sql.ReadWrite)
	f.want(db, `SELECT "a\":x", 'b\':x', char_length(:x), DATE '2024-01-02' # :y`, `{"x":"😀"}`, `"a\":x"|"b':x"|1|"2024-01-02"`)
	f.want(db, "SELECT id FROM customers WHERE id < 3", "", "1 2")

	f.exec("CREATE TABLE strict (code varchar(2), tiny tinyint, day date, choice enum('a'), email varchar(99), CONSTRAINT one_email UNIQUE (email))")
	for _, c := range []struct{ insert, value, state, constraint string }{
		{"(code) VALUES (:x)", `"sensitive"`, "22001", ""},
		{"(tiny) VALUES (:x)", "999", "22003", ""},
		{"(day) VALUES (:x)", `"sensitive"`, "22007", ""},
		{"(choice) VALUES (:x)", `"sensitive"`, "22P02", ""},
		{"(email) VALUES (:x), (:x)", `"sensitive' for key 'other'\n"`, "23505", "one_email"},
		{"(tiny) SELECT id FROM customers, orders", "1", "42702", ""},
	} {
		s := f.write(db)
		_, err := s.Query(t.Context(), f.query("INSERT INTO strict "+c.insert, `{"x":`+c.value+"}"))
		if got := refusalOf(err); got.SQLState != c.state || got.Constraint != c.constraint || strings.Contains(err.Error(), "sensitive") {
			t.Errorf("%+v: got %+v in %v", c, got, err)
		}
		s.Close()
	}
}

func TestMySQLStopsAStatementWhosePageIsFull(t *testing.T) {
	f := newMySQL(t)
	q := f.query(f.endless()+"SELECT 1 AS n FROM numbers LIMIT 9000000000000", "")
	q.Offset, q.Limit = 5, 2
	s := f.read(f.open(sql.ReadOnly))
	if rows, err := s.Query(t.Context(), q); err != nil || cells(rows) != "1 1" || !rows.More {
		t.Errorf("got %s, more %t, %v", cells(rows), rows.More, err)
	}
	f.awaitNoStatements()
	if rows, err := s.Query(t.Context(), f.query("SELECT count(*) FROM customers", "")); err != nil || cells(rows) != "4" {
		t.Errorf("the next statement: got %s, %v", cells(rows), err)
	}
}
