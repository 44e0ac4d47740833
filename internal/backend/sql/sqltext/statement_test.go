package sqltext

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

func mustParse(t *testing.T, d Dialect, text string) *Statement {
	t.Helper()
	s, err := Parse(d, text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return s
}

var parameterCases = []struct {
	dialect    Dialect
	text, want string
}{
	{Postgres, "SELECT :a, :b_2, :a", "a b_2 a"},
	{Postgres, "SELECT x::text, :a::int LIMIT:n", "a n"},
	{Postgres, "SELECT a[1:n], a[lo:hi], a[f(x):n], a[:2], a[: n], a[:i], a[:lo : :hi]", "i lo hi"},
	{Postgres, "SELECT ARRAY[:a, :b], ARRAY[[:c]], a[CASE WHEN x THEN :d ELSE :e END]", "a b c d e"},
	{Postgres, `SELECT ':x', 'it''s :x', E'\' :x', '\', :a, ":x", "a"":x"`, "a"},
	{Postgres, "SELECT E'a'\n'\\' :x', :a", "a"},
	{Postgres, `SELECT $$:x ; '$$, $t$ $$ :x $t$, $${"a": 1}$$, a$1, :a`, "a"},
	{Postgres, "SELECT /* :x /* ; */ :x */ :a -- :x\r, :b; -- done", "a b"},
	{Postgres, "SELECT doc ? 'k', doc @> :a, f(n := :b), json_object('k':v)", "a b"},
	{Postgres, "\uFEFFSELECT :größe\r\n;\r\n", "größe"},
	{MySQL, "SELECT `:x`, `a``:x`, `\\`, :a", "a"},
	{MySQL, `SELECT 'it\'s :x', "\" :x", "a"":x", '\\', :a, e'\':x', _utf8mb4':x'`, "a"},
	{MySQL, "SELECT :a # :x ' ;\r:x\n, :b -- :x\n, 1- -:c, 2 --\t:x\n, /* /* :x */ :d /*+ :x */ --", "a b c d"},
	{MySQL, "UPDATE t SET n := :a, m:=:b, v = @@version, doc = doc ->> '$.k', $c = 1", "a b"},
	{SQLite, "SELECT [:x], `:x`, \":x\", '\\', :a /* /* :x */, :b, doc ->> '$.k'", "a b"},
}

func TestParameters(t *testing.T) {
	for _, c := range parameterCases {
		var names []string
		for _, p := range mustParse(t, c.dialect, c.text).Parameters() {
			names = append(names, p.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestEffect(t *testing.T) {
	for text, want := range map[string]effect{
		"select 1":                    reads,
		"(SELECT 1) UNION (SELECT 2)": reads,
		"SELECT * FROM t FOR UPDATE":  reads,
		"WITH a AS (SELECT max(x) FROM t FOR NO KEY UPDATE) TABLE a":          reads,
		"SELECT replace(a, 'x', 'y'), t.into, 1 AS delete FROM t":             reads,
		"WITH replace AS (SELECT 1), merge AS (SELECT 2) SELECT 'DELETE'":     reads,
		"WITH a AS (SELECT 1) SELECT replace('a', 'b', 'c')":                  reads,
		"/* x */ insert into t values (1)":                                    changesRows,
		"INSERT OR ROLLBACK INTO t VALUES (1)":                                changesRows,
		"REPLACE INTO t VALUES (1)":                                           changesRows,
		"MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE":               changesRows,
		"WITH RECURSIVE a (n) AS (SELECT 1) UPDATE t SET n = 1":               changesRows,
		"WITH d AS (DELETE FROM t RETURNING 1) SELECT 1":                      changesRows,
		"WITH d AS MATERIALIZED (UPDATE t SET n = 1) SELECT 1":                changesRows,
		"WITH d AS (INSERT INTO t VALUES (1)) SELECT 1":                       changesRows,
		"WITH d AS (WITH e AS (SELECT 1) DELETE FROM t RETURNING 1) SELECT 1": changesRows,
		"SELECT 1 INTO t":          changesUncounted,
		"CALL pay(:id)":            changesUncounted,
		"DO $$ BEGIN NULL; END $$": changesUncounted,
		"CREATE TABLE t ()":        changesUncounted,
	} {
		s := mustParse(t, Postgres, text)
		if s.Changes() != (want != reads) || s.CountsRows() != (want == changesRows) {
			t.Errorf("%q: Changes %t, CountsRows %t; want effect %d", text, s.Changes(), s.CountsRows(), want)
		}
	}
}

// In text, ^ marks where the error points.
var refusedCases = []struct {
	dialect    Dialect
	text, want string
}{
	{Postgres, "^ -- nothing\n;", "empty"},
	{Postgres, "SELECT 1^; SELECT 2", "step of its own"},
	{Postgres, "/**/ COMMIT^; CREATE TABLE x()", "step of its own"},
	{Postgres, "/**/ ^commit", "controls the transaction"},
	{Postgres, "^SET ROLE admin", "acts on the connection"},
	{Postgres, "^COPY t TO STDOUT", "cannot run"},
	{Postgres, "^EXPLAIN ANALYZE DELETE FROM t", "cannot run"},
	{Postgres, "^SELEC 1", "start it with"},
	{Postgres, "SELECT t^.", "finish the statement"},
	{Postgres, "SELECT 1 ^AS", "finish the statement"},
	{Postgres, "SELECT ^$1", "$1 is not"},
	{Postgres, "SELECT ^:1", ":1 is not"},
	{Postgres, "SELECT ^${args.x}", "bind"},
	{Postgres, "SELECT '%^${args.x}%'", "bind"},
	{Postgres, "SELECT $q$^${args.x}$q$", "bind"},
	{Postgres, "SELECT * FROM t_^${args.x}", "bind"},
	{Postgres, "SELECT ^'a", "never closed"},
	{Postgres, `SELECT ^E'a\'`, "never closed"},
	{Postgres, `SELECT ^"a`, "never closed"},
	{Postgres, "SELECT ^$a$ b $c$", "end it with $a$"},
	{Postgres, "SELECT ^/* /* */ 1", "never closed"},
	{Postgres, "SELECT ^(1", "never closed"},
	{Postgres, "SELECT 1^) AS a, (SELECT 2", "has no ("},
	{Postgres, "SELECT 1^\x00", "NUL"},
	{MySQL, "SELECT ^?", "? is not"},
	{MySQL, `SELECT ^'a\'`, "never closed"},
	{MySQL, `SELECT ^"a`, `end it with "`},
	{MySQL, "SELECT 1 ^--1; DELETE FROM t", "only before a space"},
	{MySQL, "SELECT 1^--:n", "only before a space"},
	{MySQL, "SELECT^--#", "only before a space"},
	{MySQL, "SELECT 1 ^/*! INTO OUTFILE 'a' */", "runs what this comment holds"},
	{MySQL, "^/*!50000 DROP TABLE t */ SELECT 1", "runs what this comment holds"},
	{MySQL, "SELECT 1 ^/*M!100000 , 2 */", "runs what this comment holds"},
	{MySQL, "SELECT 1 INTO ^OUTFILE 'a'", "writes a file"},
	{MySQL, "SELECT * FROM (SELECT 1 INTO ^dumpfile 'a') t", "writes a file"},
	{MySQL, "SELECT 1 INTO ^@n", "calls share"},
	{MySQL, "SELECT ^@n := :a", "calls share"},
	{MySQL, "CALL pay(^@`out`)", "calls share"},
	{MySQL, "^CREATE TABLE t (n integer)", "commits"},
	{MySQL, "^truncate t", "commits"},
	{MySQL, "^RENAME TABLE a TO b", "commits"},
	{MySQL, "^LOCK TABLES t WRITE", "commits"},
	{MySQL, "^ANALYZE TABLE t", "commits"},
	{MySQL, "^XA START 'a'", "controls the transaction"},
	{MySQL, "^USE other", "acts on the connection"},
	{MySQL, "^LOAD DATA LOCAL INFILE 'a' INTO TABLE t", "remove it"},
	{SQLite, "SELECT ^?", "? is not"},
	{SQLite, "SELECT ^@x", "@x is not"},
	{SQLite, "SELECT ^$x", "$x is not"},
	{SQLite, "SELECT ^${args.x}", "SQL takes no"},
	{SQLite, "SELECT ^[a", "end it with ]"},
	{SQLite, "^PRAGMA query_only = 0", "acts on the connection"},
	{SQLite, "^ATTACH 'a' AS b", "acts on the connection"},
	{SQLite, "^VACUUM INTO 'a'", "cannot run"},
	{"oracle", "^SELECT 1", "not an SQL dialect"},
}

func TestRefused(t *testing.T) {
	for _, c := range refusedCases {
		_, err := Parse(c.dialect, strings.Replace(c.text, "^", "", 1))
		got, ok := errors.AsType[*Error](err)
		if !ok || got.Offset != strings.Index(c.text, "^") || !strings.Contains(got.Message, c.want) {
			t.Errorf("%q: got %#v, want %q at the mark", c.text, err, c.want)
		}
	}
}

func TestTemplates(t *testing.T) {
	parse := func(text string) *Statement { return mustParse(t, Postgres, text) }
	for _, c := range []struct {
		template Template
		want     string
	}{
		{parse("SELECT a FROM (SELECT a FROM t LIMIT 9) u; -- x").Page(3, false), "SELECT a FROM (SELECT a FROM t LIMIT 9) u LIMIT 3"},
		{parse("SELECT a FROM t LIMIT 9").Page(3, true), "SELECT * FROM (SELECT a FROM t LIMIT 9) AS postern_rows LIMIT 3 OFFSET ?"},
		{parse("SELECT 1. LIMIT 9").Page(3, false), "SELECT * FROM (SELECT 1. LIMIT 9) AS postern_rows LIMIT 3"},
		{parse("SELECT a FROM t ORDER BY :x").Sums([]string{`a"`}, nil), `SELECT count(*), sum(postern_rows."a""") FROM (SELECT a FROM t) AS postern_rows`},
		{parse("SELECT a FROM t ORDER BY a LIMIT 1").Sums(nil, nil), "SELECT count(*) FROM (SELECT a FROM t ORDER BY a LIMIT 1) AS postern_rows"},
		{parse("SELECT DISTINCT ON (a) b FROM t ORDER BY a, b").Sums(nil, nil), "SELECT count(*) FROM (SELECT DISTINCT ON (a) b FROM t ORDER BY a, b) AS postern_rows"},
	} {
		if got := strings.TrimSpace(c.template.Render(func(int) string { return "?" })); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestAChangeThatCannotBeCountedIsRefused(t *testing.T) {
	const change = "WITH d AS (DELETE FROM t RETURNING n) "
	for text, dialect := range map[string]Dialect{
		"(" + change + "SELECT 1)":                                       Postgres,
		"INSERT INTO u " + change + "SELECT n FROM d":                    Postgres,
		change + "SELECT n INTO u FROM d":                                Postgres,
		change + "MERGE INTO u USING d ON true WHEN MATCHED THEN DELETE": Postgres,
		change:                     Postgres,
		change + "SELECT 1":        MySQL,
		change + "SELECT n FROM d": SQLite,
	} {
		_, err := Parse(dialect, text)
		if got, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(text[got.Offset:], "DELETE FROM t") || !strings.Contains(got.Message, "a step of its own") {
			t.Errorf("%s: got %v, want a refusal at its DELETE", text, err)
		}
	}
}

func TestUnlocked(t *testing.T) {
	// Each lock clause is in braces.
	for _, text := range []string{
		"SELECT 1 FROM t {FOR UPDATE}", "SELECT 1 FROM t {for no key update of t, s.u skip locked} LIMIT 1",
		"SELECT 1 FROM (SELECT 1 FROM t {FOR KEY SHARE NOWAIT}) a {FOR SHARE OF a} {FOR UPDATE WAIT 5}", "SELECT 1 FROM t {LOCK IN SHARE MODE}",
		"SELECT 'FOR UPDATE', substring(a FROM 1 FOR share), substring((a) FOR share), t.lock FROM t",
	} {
		s := mustParse(t, Postgres, strings.NewReplacer("{", "", "}", "").Replace(text))
		want := strings.Fields(regexp.MustCompile(`{.*?}`).ReplaceAllString(text, " "))
		if got := strings.Fields(s.Unlocked().Text[0]); !slices.Equal(got, want) || s.Locks() != strings.Contains(text, "{") {
			t.Errorf("%s: got %q, and Locks is %t", text, got, s.Locks())
		}
	}
}

func FuzzParse(f *testing.F) {
	dialects := []Dialect{Postgres, MySQL, SQLite}
	for _, c := range slices.Concat(parameterCases, refusedCases) {
		f.Add(strings.Replace(c.text, "^", "", 1), byte(slices.Index(dialects, c.dialect)))
	}
	f.Add("WITH a (n) AS (DELETE FROM t WHERE n = :n RETURNING n) INSERT INTO u SELECT n FROM (TABLE a FOR UPDATE OF a, s.b NOWAIT) b", byte(0))
	f.Fuzz(func(t *testing.T, text string, which byte) {
		dialect := dialects[int(which)%len(dialects)]
		s, err := Parse(dialect, text)
		text = textfile.String(text) // Offsets count from after a byte order mark.
		if err != nil {
			if got, ok := errors.AsType[*Error](err); !ok || got.Offset > len(text) || !strings.Contains(got.Message, "; ") {
				t.Fatalf("got %#v, want an *Error inside the text, with a fix", err)
			}
			return
		}
		for _, p := range s.Parameters() {
			if !strings.HasPrefix(text[p.Offset:], ":"+p.Name) {
				t.Fatalf("%+v is not at its offset", p)
			}
		}
		s.Functions()
		if counting, inParts := s.CountingParts(); inParts && len(counting.Slots) != len(s.Parameters()) {
			t.Fatalf("counting loses a parameter: %q", counting.Text)
		}
		if s.Changes() {
			return // It is never paged.
		}
		// What is added to a statement must stay outside its strings and comments.
		page := mustParse(t, dialect, s.Page(1, false).Render(func(int) string { return "(NULL)" }))
		if len(page.Parameters()) > 0 || page.takesLimit {
			t.Fatalf("the page keeps a parameter or lacks its limit: %q", page.whole.Text)
		}
	})
}
