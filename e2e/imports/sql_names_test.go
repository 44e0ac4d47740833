package imports

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

var oddPieces = []string{
	`"`, "'", "`", `\`, " ", "  ", ":", ":id", "::", "$1", "?", "$$", "%s", "--", "/*", "#", ";", ",", ".", "-", "[", "]", "{", "}", "(", "*", "&", "- ", ": ",
	"select", "ORDER", "limit", "cursor", "null", "Name", "id", "1", "é", "Ü", "表", "${args.id}", "\u200b", "\n",
}

// oddName ends in a number, so that no two are alike and none ends in a space, which MySQL refuses.
func oddName(random *rand.Rand, number int) string {
	var name strings.Builder
	for range 1 + random.IntN(4) {
		name.WriteString(oddPieces[random.IntN(len(oddPieces))])
	}
	return fmt.Sprint(name.String(), number)
}

// Whatever its names, a table is either read by its own tools under the new login, or left out aloud.
func TestOddNamesAndCommentsStayText(t *testing.T) {
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
		literal := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
		if dialect == harness.MySQL {
			quote = func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
			literal = func(text string) string { return "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(text) + "'" }
		}
		writable := func(name string) bool {
			return !strings.ContainsAny(name, "\u200b\n") && (dialect == harness.PostgreSQL || !strings.Contains(name, "${"))
		}
		type oddTable struct{ name, key, column, comment string }
		tables := []oddTable{{"select", "limit", "ORDER", "null"}, {`${a}\`, "a-b", "${b}", "${c}"}}
		for random := rand.New(rand.NewPCG(7, 0)); len(tables) < 24; {
			tables = append(tables, oddTable{oddName(random, len(tables)), oddName(random, 1), oddName(random, 2), oddName(random, 3)})
		}
		var schema strings.Builder
		for i, o := range tables {
			fmt.Fprintf(&schema, "CREATE TABLE %[1]s (%[2]s integer PRIMARY KEY, %[3]s varchar(9), number integer); CREATE INDEX i%[4]d ON %[1]s (%[3]s);\n"+
				"INSERT INTO %[1]s VALUES (1, 'one', %[4]d), (2, 'two', %[4]d);\n", quote(o.name), quote(o.key), quote(o.column), i)
			if form := map[harness.Dialect]string{harness.PostgreSQL: "COMMENT ON TABLE %s IS %s;\n", harness.MySQL: "ALTER TABLE %s COMMENT %s;\n"}[dialect]; form != "" {
				fmt.Fprintf(&schema, form, quote(o.name), literal(o.comment))
			}
		}
		db := harness.NewDatabase(t, dialect, schema.String())
		a := newAuthor(t, db, db.Administrator())
		notes := a.draft("--all").Stderr
		a.postern("check").Succeeded(t)

		reached := map[int]int{}
		for name, tool := range a.tools() {
			var row map[string]json.RawMessage
			harness.Must(t, json.Unmarshal([]byte(secondRow(a, name, tool)), &row))
			var number int
			harness.Must(t, json.Unmarshal(row["number"], &number))
			o := tables[number]
			reached[number]++
			if writable(o.key) != (row[o.key] != nil) || writable(o.column) != (string(row[o.column]) == `"two"`) && writable(o.key) {
				t.Errorf("%q: got the row %s", o, row)
			}
			if !writable(o.key) || !writable(o.column) {
				wantText(t, notes, "note: "+name+": ")
			}
			if dialect != harness.SQLite {
				wantText(t, tool.Get("description").Text(), strings.Join(strings.Fields(strings.ReplaceAll(o.comment, "\u200b", "")), " "))
			}
		}
		leftOut := 0
		for i, o := range tables {
			want := map[bool]int{true: 2, false: 1}[writable(o.key)]
			if !writable(o.name) {
				leftOut, want = leftOut+want, 0
			}
			if reached[i] != want {
				t.Errorf("%q: got %d tools, want %d", o, reached[i], want)
			}
		}
		if got := strings.Count("\n"+notes, "\nleft out: "); got != leftOut || got == 0 {
			t.Errorf("got %d tools left out aloud, want %d:\n%s", got, leftOut, notes)
		}
	})
}

// secondRow calls a tool with each of its own arguments set to that row's value.
func secondRow(a *author, name string, tool harness.JSON) harness.JSON {
	var properties map[string]harness.JSON
	harness.Must(a.t, json.Unmarshal([]byte(tool.Get("inputSchema.properties")), &properties))
	var args []string
	for argument, schema := range properties {
		if argument != "limit" && argument != "cursor" {
			args = append(args, argument+"="+map[string]string{"integer": "2", "string": "two"}[schema.Get("type").Text()])
		}
	}
	result := a.call(name, args...)
	if items := result.Get("items").List(); len(items) > 0 {
		return items[len(items)-1]
	}
	return result
}

func TestOfFiveThousandTablesAllAreRefusedAndOneIsImported(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		// Views stand in for most of the tables on PostgreSQL, where each table takes files.
		var schema strings.Builder
		for i := range 5000 {
			if i == 0 || dialect == harness.SQLite {
				fmt.Fprintf(&schema, "CREATE TABLE t%d (id integer, name text);\n", i)
			} else {
				fmt.Fprintf(&schema, "CREATE VIEW t%d AS SELECT id, name FROM t0;\n", i)
			}
		}
		db := harness.NewDatabase(t, dialect, schema.String())
		a := newAuthor(t, db, db.Administrator())
		wantText(t, a.importSQL("--all").Failed(t), "this would have 5000; pick some")
		a.draft("--only", "find_t4999")
		a.call("find_t4999").Want(t, "total", "0")
	})
}
