package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func TestBinding(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		db := f.open(sql.ReadOnly)
		for _, c := range []struct{ where, values, want string }{
			{"id = :x", `{"x":9007199254740993}`, "9007199254740993"},
			{"id = :x", `{"x":9007199254740992}`, ""},
			{"id = :x", `{"x":9007199254740993.0}`, "9007199254740993"},
			{"id = :x", `{"x":99999999999999999999999}`, ""},
			{"id = :x", `{"x":"2"}`, "2"},
			{"cents > :x", `{"x":99.5}`, "1 2"},
			{"name = :x", `{"x":"' OR 1=1 --"}`, ""},
			{":x IS NULL OR id = :x", `{"x":2}`, "2"},
			{":x IS NULL OR id = :x", `{}`, "1 2 3 9007199254740993"},
			{":x IS NOT NULL AND id = 1", `{"x":""}`, "1"},
			{"(:x) IS NULL OR name = :x", `{"x":"Cogs"}`, "3"},
			{"name LIKE concat('%', :x, '%')", `{"x":"cm"}`, "1"},
			{"name = concat(:x, :y)", `{"x":"Ac","y":"me"}`, "1"},
			{"(cents IS NULL) = :x", `{"x":true}`, "3"},
			{"id IN (:x)", `{"x":[1,9007199254740993,2.5]}`, "1 9007199254740993"},
			{"cents IN (:x)", `{"x":[5000000000,100,null]}`, "1"},
			{"name IN (:x)", `{"x":["Bolt \"B\", \\Ltd","NULL","Cogs"]}`, "2 3"},
			{"id IN (:x)", `{"x":2}`, "2"},
			{"id IN (:x)", `{"x":[]}`, ""},
			{"id NOT IN (:x)", `{"x":[]}`, "1 2 3 9007199254740993"},
			{"id not in ( :x )", `{"x":[1,2]}`, "3 9007199254740993"},
			{"id NOT IN (:x)", `{}`, ""},
			{":x IS NULL OR id IN (:x)", `{"x":[3]}`, "3"},
			{"id IN (:x, :y)", `{"x":1,"y":3}`, "1 3"},
		} {
			f.want(db, "SELECT id FROM customers WHERE "+c.where+" ORDER BY id", c.values, c.want)
		}
		f.want(db, "SELECT :x, :y, :z", `{"x":{"a":[1]},"y":0.1}`, `"{\"a\":[1]}"|0.1|null`)
		f.want(db, "SELECT id % :m, count(*) FROM customers GROUP BY "+f.on(sqltext.MySQL, "1", "id % :m")+" ORDER BY 1", `{"m":2}`, "0|1 1|3")

		q := f.query("SELECT :x, :y", "")
		q.Values = value.Object{{Name: "x", Value: value.Bytes{0, 255}}, {Name: "y", Value: value.Bytes{}}}
		if rows, err := f.once(db, q); err != nil || cells(rows) != "bytes(00ff)|bytes()" {
			f.Errorf("bytes: got %s, %v", cells(rows), err)
		}
	})
}

func TestAnyTextIsFoundInAListThatHoldsIt(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		db, q := f.open(sql.ReadOnly), f.query("SELECT :x WHERE :x IN (:list) AND concat(:x, '!') NOT IN (:list)", "")
		rapid.Check(f.T, func(t *rapid.T) {
			text := rapid.StringOf(rapid.RuneFrom([]rune("\"'\\{},;:$? \n\tNULé😀"))).Draw(t, "text")
			q.Values = value.Object{{Name: "x", Value: value.String(text)}, {Name: "list", Value: value.Strings([]string{"a", text})}}
			rows, err := f.once(db, q)
			if got, want := cells(rows), string(value.JSON(value.String(text))); err != nil || got != want {
				t.Fatalf("got %s, %v; want %s", got, err, want)
			}
		})
	})
}

func TestPagesAddUpToTheWhole(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		db := f.open(sql.ReadOnly)
		rapid.Check(f.T, func(t *rapid.T) {
			q := f.query(rapid.SampledFrom([]string{
				numbers + "SELECT n FROM numbers ORDER BY n DESC; -- latest first",
				numbers + "SELECT n, n, 0 AS n_2 FROM numbers ORDER BY 1 DESC LIMIT 7",
				numbers + "SELECT n FROM numbers UNION ALL SELECT 0 ORDER BY 1",
				numbers + "SELECT n FROM numbers ORDER BY n DESC LIMIT :n OFFSET 0",
				f.on(sqltext.MySQL, "(SELECT 1) UNION ALL (SELECT :n)", "VALUES (1), (2), (:n)"),
			}).Draw(t, "sql"), fmt.Sprintf(`{"n":%d}`, rapid.IntRange(1, 12).Draw(t, "n")))
			whole, err := f.once(db, q)
			if err != nil {
				t.Fatal(err)
			}
			var got value.List
			q.Limit = rapid.IntRange(1, 6).Draw(t, "limit")
			for more := true; more; q.Offset = len(got) {
				page, err := f.once(db, q)
				if err != nil || len(page.Rows) == 0 || len(page.Rows) > q.Limit {
					t.Fatalf("at %d: got %s, %v", q.Offset, cells(page), err)
				}
				got, more = append(got, page.Rows...), page.More
			}
			if !value.Equal(got, whole.Rows) {
				t.Fatalf("got %s, want %s", value.JSON(got), value.JSON(whole.Rows))
			}
		})
	})
}

func TestPagingHappensInTheDatabase(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		q := f.query(f.endless()+"SELECT 1 AS n, 1 AS n, 0 AS n_2 FROM numbers", "")
		q.Offset, q.Limit = 5, 1
		rows, err := f.once(f.open(sql.ReadOnly), q)
		if got, want := string(value.JSON(rows.Rows)), `[{"n":1,"n_3":1,"n_2":0}]`; err != nil || got != want || !rows.More {
			f.Errorf("got %s, more %t, %v; want %s and more", got, rows.More, err, want)
		}
	})
}

func TestTotal(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		endless, s := f.endless(), f.read(f.open(sql.ReadOnly))
		for _, c := range []struct{ text, values, sums, want string }{
			{numbers + "SELECT n FROM numbers", `{"n":10000}`, "", "10000 false {}"},
			{endless + "SELECT n FROM numbers", "", "", "10000 true {}"},
			{f.on(sqltext.MySQL, numbers, endless) + "SELECT n FROM numbers ORDER BY n DESC", `{"n":20000}`, "", "10000 true {}"},
			{"SELECT a.id, b.id, a.cents FROM customers a, customers b", "", "cents", `16 false {"cents":1420}`},
			{numbers + "SELECT n FROM numbers", `{"n":20000}`, "n", `20000 false {"n":200010000}`},
			{"SELECT * FROM customers", "", "cents id", `4 false {"cents":355,"id":9007199254740999}`},
			{"SELECT * FROM customers ORDER BY id LIMIT 2", "", "cents", `2 false {"cents":350}`},
			{"SELECT * FROM customers WHERE id < 0", "", "cents", `0 false {"cents":0}`},
		} {
			q := f.query(c.text, c.values)
			q.Offset, q.Limit = 1, 1
			total, err := s.Total(f.Context(), q, strings.Fields(c.sums))
			if got := fmt.Sprintf("%d %t %s", total.Count, total.AtLeast, value.JSON(total.Sums)); err != nil || got != c.want {
				f.Errorf("%s: got %s, %v; want %s", c.text, got, err, c.want)
			}
		}
		if _, err := s.Total(f.Context(), f.query("SELECT id FROM customers", ""), []string{"cent"}); codeOf(err) != tool.Internal {
			f.Errorf("a sum of no column: got %v, want internal", err)
		}
	})
}

func TestReplyLimit(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		db := f.open(sql.ReadOnly, func(o *sql.Options) { o.Limits.ReplyBytes = 1000 })
		// The fourth row passes the limit on one message too.
		values := fmt.Sprintf(`{"n":5,"text":%q,"huge":%q}`, strings.Repeat("a", 400), strings.Repeat("a", 2<<20))
		q := f.query(numbers+"SELECT CASE n WHEN 4 THEN :huge ELSE :text END AS text FROM numbers", values)
		for _, c := range []struct{ offset, limit, want int }{{0, 2, 2}, {0, 9, 2}, {2, 9, 1}, {3, 9, 0}, {0, 0, 0}} {
			s := f.read(db)
			q.Offset, q.Limit = c.offset, c.limit
			rows, err := s.Query(f.Context(), q)
			if c.want == 0 {
				if codeOf(err) != tool.TooLarge {
					f.Errorf("%+v: got %v, want too_large", c, err)
				}
				continue
			}
			if err != nil || len(rows.Rows) != c.want || !rows.More {
				f.Errorf("%+v: got %d rows, more %t, %v", c, len(rows.Rows), rows.More, err)
			}
			if total, err := s.Total(f.Context(), q, nil); err != nil || total.Count != 5 {
				f.Errorf("%+v: total after a short page: got %+v, %v", c, total, err)
			}
		}
		if _, err := f.once(db, f.query(f.endless()+"SELECT NULL FROM numbers", "")); codeOf(err) != tool.TooLarge {
			f.Errorf("endless empty rows: got %v, want too_large", err)
		}
		f.want(db, "SELECT 1", "", "1")
	})
}

func TestChangesAreCountedAndNeverPaged(t *testing.T) {
	onEachDialect(t, func(f *fixture) {
		type change struct {
			text          string
			changed, rows int
		}
		changes := []change{
			{"UPDATE customers SET cents = 100 WHERE id < 4", 3, 0}, // One has that value already.
			{"SELECT 1", 0, 1},
			{"INSERT INTO orders VALUES (1, 1), (2, 1)", 2, 0},
			{"DELETE FROM orders WHERE id = 7", 0, 0},
		}
		if f.dialect != sqltext.MySQL || !mariadb(f.T).IsMySQL {
			changes = append(changes, change{"DELETE FROM orders RETURNING id", 2, 2}, change{"DELETE FROM orders RETURNING id", 0, 0})
		}
		if f.dialect != sqltext.MySQL {
			changes = append(changes, change{"CREATE TABLE notes (id integer)", 0, 0},
				change{"WITH two AS (VALUES (1), (2)) INSERT INTO notes SELECT * FROM two", 2, 0})
		}
		s := f.write(f.open(sql.ReadWrite))
		for _, c := range changes {
			q := f.query(c.text, "")
			q.Limit = 1
			got, err := s.Query(f.Context(), q)
			if err != nil || got.Changed != int64(c.changed) || len(got.Rows) != c.rows || got.More {
				f.Errorf("%+v: got %+v, %v", c, got, err)
			}
		}
		if _, err := s.Total(f.Context(), f.query("DELETE FROM orders RETURNING id", ""), nil); err == nil {
			f.Error("Total ran a change")
		}
	})
}
