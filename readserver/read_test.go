package readserver_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
)

// Orders cost ten times their id. Notes are of uneven size, and the seventh is far over max_bytes.
const shopSchema = `
CREATE TABLE orders AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10500) SELECT i AS id, i * 10 AS cents FROM n;
CREATE TABLE notes AS SELECT id, printf('%.*c', CASE id WHEN 7 THEN 50000 ELSE id * 37 % 150 + 1 END, '"') AS note FROM orders WHERE id <= 23;`

func start(t *testing.T, r *rig.Rig) http.Handler {
	t.Helper()
	server, err := readserver.New(t.Context(), readserver.Options{Catalog: r.Catalog, Overrides: r.ReadSections(), Logger: r.Logger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server.Handler()
}

func shopRig(t *testing.T, more string) *rig.Rig {
	t.Helper()
	catalog, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	r := rig.New(t, more+string(catalog))
	r.SQLite(t, "shop.db", shopSchema)
	return r
}

func shop(t *testing.T) (*rig.Rig, *rig.Client) {
	t.Helper()
	r := shopRig(t, "")
	return r, r.Client(t, start(t, r), login.Grant{Subject: "reader-1", Audience: rig.ReadURL, Scopes: []string{"shop:read"}})
}

func TestListsGiveTotalsAndSums(t *testing.T) {
	_, c := shop(t)
	whole := c.Call(t.Context(), "shop_orders", `{"upto":2}`)
	if want := `{"total":2,"sums":{"cents":30},"showing":2,"items":[{"id":1,"cents":10},{"id":2,"cents":20}]}`; whole.Text != want {
		t.Errorf("got %s, want %s", whole.Text, want)
	}
	c.Call(t.Context(), "shop_orders", `{}`).Want(t, "total", "10500", "sums.cents", "551302500", "showing", "20",
		"hint", "For more, repeat the call with cursor set to next_cursor. Lower upto from 1000000.")
	c.Call(t.Context(), "shop_ids", `{"limit":1}`).Want(t, "total", "", "total_at_least", "10000", "showing", "1")
	empty := c.Call(t.Context(), "shop_orders", `{"upto":0}`).Want(t, "total", "0", "sums.cents", "0", "items", "[]")
	if empty.Get("hint") == "" {
		t.Errorf("an empty list has no hint: %s", empty.Text)
	}
}

func TestNoCutSkipsAnItem(t *testing.T) {
	_, c := shop(t)
	for _, tool := range []string{"shop_notes", "shop_notes_in_memory", "shop_notes_by_key", "shop_notes_by_number"} {
		for _, limits := range [][]int{{1}, {5}, {23}, {100}, {4, 9, 2}} {
			var ids []string
			for page, cursor := 0, ""; page == 0 || cursor != ""; page++ {
				got := c.Call(t.Context(), tool, fmt.Sprintf(`{"limit":%d,"cursor":%q}`, limits[page%len(limits)], cursor)).Want(t, "error", "")
				if len(got.Text) > 600 || page > 30 {
					t.Fatalf("%s, page %d, has %d bytes: %s", tool, page, len(got.Text), got.Text)
				}
				for i := 0; got.Get(fmt.Sprintf("items.%d", i)) != ""; i++ {
					ids = append(ids, got.Get(fmt.Sprintf("items.%d.id", i)))
				}
				if got.Get("items.0.id") == "7" {
					got.Want(t, "cut", `[{"field":"note","bytes":50000}]`)
				}
				cursor = got.Get("next_cursor")
			}
			var want []string
			for id := range 23 {
				want = append(want, strconv.Itoa(id+1))
			}
			if !slices.Equal(ids, want) {
				t.Errorf("%s with limits %v gave %v", tool, limits, ids)
			}
		}
	}
}

func TestACursorBelongsToItsCall(t *testing.T) {
	_, c := shop(t)
	cursor := c.Call(t.Context(), "shop_orders", `{"upto":50}`).Get("next_cursor")
	c.Call(t.Context(), "shop_orders", fmt.Sprintf(`{"upto":"50","cursor":%q}`, cursor)).Want(t, "items.0.id", "21", "total", "50")
	for tool, arguments := range map[string]string{
		"shop_orders": fmt.Sprintf(`{"upto":51,"cursor":%q}`, cursor),
		"shop_ids":    fmt.Sprintf(`{"cursor":%q}`, cursor),
		"shop_notes":  `{"cursor":"2"}`,
	} {
		c.Call(t.Context(), tool, arguments).Want(t, "error.code", "invalid_arguments")
	}
}

func TestOne(t *testing.T) {
	_, c := shop(t)
	c.Call(t.Context(), "shop_note", `{"from":1,"to":1}`).Want(t, "id", "1", "hint", "theirs", "_hint", "")
	c.Call(t.Context(), "shop_note", `{"from":1,"to":3}`).Want(t, "id", "1", "hint", "theirs", "_hint", "Several items matched, and this is only the first.")
	c.Call(t.Context(), "shop_note", `{"from":99,"to":99}`).Want(t, "error.code", "not_found")
	if cut := c.Call(t.Context(), "shop_note", `{"from":7,"to":7}`).Want(t, "id", "7", "cut.0.field", "note"); len(cut.Text) > 600 {
		t.Errorf("got %d bytes, want at most 600", len(cut.Text))
	}
}

func TestSteps(t *testing.T) {
	_, c := shop(t)
	for arguments, want := range map[string]string{
		`{"id":3}`:                `{"order":3,"by":{"who":"reader-1"}}`,
		`{"id":3,"verbose":true}`: `{"order":3,"next":40,"by":{"who":"reader-1"}}`,
	} {
		if got := c.Call(t.Context(), "shop_summary", arguments).Text; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	c.Call(t.Context(), "shop_summary", `{"id":0}`).Want(t, "error.code", "not_found", "error.message", "No order 0.")
	c.Call(t.Context(), "shop_summary", `{"id":51}`).Want(t, "error.code", "rejected", "error.message", "Order 51 is too dear at 510.")
	c.Call(t.Context(), "shop_summary", `{"id":13}`).Want(t, "error.code", "forbidden", "error.message", "That one is private.")
}

func TestFailuresLeakNothingAndAreLogged(t *testing.T) {
	r, c := shop(t)
	got := c.Call(t.Context(), "shop_broken", `{}`).Want(t, "error.code", "internal")
	if strings.Contains(got.Text, "secret_column") {
		t.Errorf("the model saw the database's error: %s", got.Text)
	}
	if logs := r.Logs(); !strings.Contains(logs, "secret_column") || !strings.Contains(logs, got.Get("error.reference")) {
		t.Error("the reference does not find the cause in the log")
	}
	c.Call(t.Context(), "shop_endless", `{}`).Want(t, "error.code", "timeout")
}

func TestGrantsAloneGiveScopes(t *testing.T) {
	r := shopRig(t, `auth: {grants: [{if: caller.claims.missing == 1, scopes: [shop:read]}, {if: '"sales" in caller.groups', scopes: [shop:read]}]}`+"\n")
	handler := start(t, r)
	member := r.Client(t, handler, login.Grant{Subject: "a", Audience: rig.ReadURL, Groups: []string{"sales"}})
	member.Call(t.Context(), "shop_orders", `{"upto":1}`).Want(t, "total", "1")
	asker := r.Client(t, handler, login.Grant{Subject: "b", Audience: rig.ReadURL, Scopes: []string{"shop:read"}})
	if got := asker.Call(t.Context(), "shop_orders", `{}`); got.HTTPStatus != http.StatusForbidden {
		t.Errorf("a scope that no rule grants gave %d %s", got.HTTPStatus, got.Text)
	}
}

func TestEveryMissingSettingIsReportedAtOnce(t *testing.T) {
	r := rig.New(t, `services:
  a: {type: postgres, credentials: {r: {dsn: {env: UNSET_A}}}, read: {x: {does: X., credential: r, sql: SELECT 1}}}
  b: {type: postgres, credentials: {r: {dsn: {file: unset_b}}}, read: {x: {does: X., credential: r, sql: SELECT 1}}}`)
	_, err := readserver.New(t.Context(), readserver.Options{Catalog: r.Catalog, Overrides: r.ReadSections(), Logger: r.Logger})
	for _, want := range []string{"postern.yaml:2:46: ", "UNSET_A", "postern.yaml:3:46: ", "unset_b"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}
