package e2e

import (
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// music may call every tool of testdata/chinook.yaml.
var music = harness.Identity{Subject: "listener", Scopes: []string{"music:read", "music:add_to_playlist"}}

func deployChinook(t *testing.T) *harness.Deployment {
	t.Helper()
	script := readFile(t, testbed.PublicData(t, "chinook/Chinook_PostgreSql.sql"))
	// What comes before this creates a database under a fixed name.
	_, tables, found := strings.Cut(script, `\c chinook;`)
	if !found {
		t.Fatal("the Chinook script does not start as version 1.4.5 does")
	}
	db := harness.NewDatabase(t, harness.PostgreSQL, tables)
	return harness.Deploy(t, harness.Options{Database: db, Services: fixture(t, "chinook.yaml")})
}

func TestChinookListsAgreeWithPsql(t *testing.T) {
	t.Parallel()
	d := deployChinook(t)
	client := d.Read.Start(t).As(t, music)

	// Each select list spells in SQL how Postern should present its column.
	invoices := list{
		tool:    "music_find_invoices",
		fields:  []string{"invoice_id", "invoice_date", "billing_city", "billing_state", "total"},
		sums:    []string{"total"},
		selects: `invoice_id, to_char(invoice_date, 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), billing_city, billing_state, trim_scale(total)`,
		order:   "total DESC, invoice_id",
	}
	tracks := list{
		tool:    "music_find_tracks",
		fields:  []string{"track_id", "name", "composer", "milliseconds", "bytes", "unit_price"},
		sums:    []string{"milliseconds", "bytes", "unit_price"},
		selects: "track_id, name, composer, milliseconds, bytes, trim_scale(unit_price)",
		order:   "name, track_id",
	}
	for name, c := range map[string]struct {
		list            list
		arguments, from string
		rows            int
	}{
		"many pages":       {invoices, `"countries":["USA","Brazil"]`, "invoice WHERE billing_country IN ('USA', 'Brazil')", 126},
		"full last page":   {invoices, `"countries":["Germany"],"limit":7`, "invoice WHERE billing_country = 'Germany'", 28},
		"one page":         {invoices, `"countries":["Norway"]`, "invoice WHERE billing_country = 'Norway'", 7},
		"pages cut short":  {tracks, `"limit":100`, "track", 3503},
		"text with quotes": {tracks, `"text":"n't"`, "track WHERE name LIKE '%n''t%'", -1},
	} {
		t.Run(name, func(t *testing.T) {
			pages := walk(t, client, c.list.tool, c.arguments)
			if c.rows >= 0 {
				pages[0].Want(t, "total", harness.JSON(strconv.Itoa(c.rows)))
			}
			c.list.wantRows(t, d.Database, pages, c.from)
			c.list.wantTotals(t, d.Database, pages, c.from)
		})
	}

	t.Run("no rows", func(t *testing.T) {
		for _, countries := range []string{`[]`, `["USA') OR 1=1 --"]`} {
			page := client.Call("music_find_invoices", harness.JSONf(`{"countries":%s}`, countries)).Result(t)
			page.Want(t, "total", "0")
			page.Want(t, "items", "[]")
			if page.Get("hint") == "" {
				t.Errorf("want a hint in %s", page)
			}
		}
	})
}

// list pairs a tool with the psql query that should agree with it.
type list struct {
	tool           string
	fields, sums   []string
	selects, order string
}

func (l list) wantRows(t *testing.T, db *harness.Database, pages []harness.JSON, from string) {
	t.Helper()
	var got []string
	for _, page := range pages {
		items := page.Get("items").List()
		page.Want(t, "showing", harness.JSON(strconv.Itoa(len(items))))
		for _, item := range items {
			var cells []string
			for _, field := range l.fields {
				cells = append(cells, item.Get(field).Text())
			}
			got = append(got, strings.Join(cells, "|"))
		}
	}
	want := strings.Split(db.Query(t, "SELECT "+l.selects+" FROM "+from+" ORDER BY "+l.order), "\n")
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("row %d: got %s, want %s", i, got[i], want[i])
		}
	}
}

func (l list) wantTotals(t *testing.T, db *harness.Database, pages []harness.JSON, from string) {
	t.Helper()
	queries := map[string]string{"total": "count(*)"}
	for _, column := range l.sums {
		queries["sums."+column] = "sum(" + column + ")"
	}
	for path, query := range queries {
		want, _ := new(big.Rat).SetString(db.Query(t, "SELECT "+query+" FROM "+from))
		for i, page := range pages {
			if got, ok := new(big.Rat).SetString(page.Get(path).Text()); !ok || got.Cmp(want) != 0 {
				t.Fatalf("page %d: got %s %s, want %s", i+1, path, page.Get(path), want.FloatString(2))
			}
		}
	}
}

func TestOfficialClientsOnChinook(t *testing.T) {
	t.Parallel()
	d := deployChinook(t)
	read, write := d.Read.Start(t), d.Write.Start(t)
	for i, client := range officialClients {
		t.Run(client.Name, func(t *testing.T) {
			found := run(t, client, harness.Script{URL: read.URL, Token: d.Read.Token(t, music), Calls: []harness.Call{
				{Name: "music_find_tracks", Arguments: `{"text":"Coração"}`},
			}}, []string{"music_find_invoices", "music_find_tracks"})
			track := found.Results[0].Get("structuredContent.items").List()[i].Get("track_id")

			added := run(t, client, harness.Script{URL: write.URL, Token: d.Write.Token(t, music), Calls: []harness.Call{
				{Name: "music_add_to_playlist", Arguments: harness.JSONf(`{"playlist_id":2,"track_id":%s}`, track)},
				{Name: "music_add_to_playlist", Arguments: `{"playlist_id":2,"track_id":99999}`},
			}}, []string{"music_add_to_playlist", "postern_get_operation"})
			added.Results[0].Want(t, "structuredContent.result.track_id", track)
			wantText(t, added.Results[1].Get("content.0.text").Text(), "not_found", "No track 99999.")
			d.Database.Want(t, "SELECT count(*) FROM playlist_track JOIN track USING (track_id) WHERE playlist_id = 2 AND name LIKE '%Coração%'", strconv.Itoa(i+1))
		})
	}
}
