package catalog_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
)

// loadViews adds one line, the last, to a service with a few tools.
func loadViews(t *testing.T, line string) (*catalog.Catalog, error) {
	t.Helper()
	text := `limits: {tools: 5}
services:
  my_shop:
    type: sqlite
    credentials: {db: {dsn: shop.db}}
    defaults: {read: {credential: db, does: X., scope: usual}, write: {credential: db, does: X.}}
    read:
      order: {args: {id: {type: integer}, pin: {type: string, sensitive: true, optional: true}}, sql: "SELECT :id, :pin"}
      costs: {name: all-costs, scope: costs, sql: SELECT 1}
      log: {sql: SELECT 'a' AS t, returns: {kind: text, at: steps.last.row.t}}
    write:
      pay: {sql: DELETE FROM debts}
    ` + line
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return catalog.Load(catalog.Source{File: file})
}

func TestResourcesGetNamesAndURIs(t *testing.T) {
	c, err := loadViews(t, `resources: {first: {description: D, tool: order, args: {id: 1, limit: 3}}, any: {description: D, tool: my_shop_order, uri: "shop://{id}"}, costs: {description: D, tool: costs}}`)
	if err != nil {
		t.Fatal(err)
	}
	got := ""
	for _, r := range c.Resources() {
		got += fmt.Sprintln(r.Name, r.URI, r.Tool.Name)
	}
	if want := "my_shop_first my-shop://first my_shop_order\nmy_shop_any shop://{id} my_shop_order\nmy_shop_costs my-shop://costs all-costs\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAPromptTakesTheScopesOfItsTools(t *testing.T) {
	for keys, want := range map[string]string{
		`text: Say hello.`:                            "usual",
		`text: Use all-costs.`:                        "costs",
		`text: Use _all-costs_ and my_shop_order.`:    "costs usual",
		`text: Use all-costs and then my_shop_pay.`:   "costs",
		`text: Mind the small-costs and all-costs-2.`: "usual",
		`text: Use all-costs., scope: own`:            "own",
	} {
		c, err := loadViews(t, `prompts: {p: {description: D, `+keys+`}}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(c.Prompts()[0].Scopes, " "); got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestEachFaultOfAResourceOrAPromptIsOneProblem(t *testing.T) {
	resource := func(keys string) string { return `resources: {r: {description: D, ` + keys + `}}` }
	prompt := func(keys string) string { return `prompts: {p: {description: D, ` + keys + `}}` }
	const p = `{description: D, text: T}`
	for _, c := range []struct{ line, want string }{
		{resource(`args: {}`), "`tool`"},
		{resource(`tool: ordre`), "`order`"},
		{resource(`tool: pay`), "is a write tool"},
		{resource(`tool: costs, scope: other`), "`scope`"},
		{resource(`tool: order`), "my_shop_order needs `id`"},
		{resource(`tool: order, args: {id: one}`), "id must be an integer"},
		{resource(`tool: order, args: {id: 1, pim: x}`), "Did you mean pin?"},
		{resource(`tool: order, args: {id: 1, cursor: x}`), "picks a part"},
		{resource(`tool: log, args: {limit: 5}`), "limit"},
		{resource(`tool: order, args: {id: 1}, uri: "a://{id}"`), "also a variable"},
		{resource(`tool: order, uri: "a://{id}/{cursor}"`), "no argument `cursor`"},
		{resource(`tool: order, uri: "a://{id}/{pin}"`), "is sensitive"},
		{resource(`tool: order, uri: "orders/{id}"`), "scheme"},
		{`resources: {a: {description: D, tool: costs}, b: {description: D, tool: log, uri: "my-shop://a"}}`, "cannot be told from"},
		{`resources: {a b: {description: D, tool: costs}}`, "clients reject the name"},
		{`resources: {a: costs}`, "is a mapping"},
		{`resources: {a: {tool: costs}}`, "`description`"},
		{prompt(`args: {}`), "`text`"},
		{prompt(`text: "${args.title}", args: {name: {}}`), "title"},
		{prompt(`text: "${caller.subject}"`), "caller"},
		{prompt(`text: T, args: {n: {type: integer}}`), "`type`"},
		{prompt(`text: T, args: {n: {enum: [a], default: b}}`), "default"},
		{prompt(`text: T, scope: a b`), "one OAuth scope"},
		{fmt.Sprintf(`prompts: {a: %s, b: %[1]s, c: %[1]s, d: %[1]s, e: %[1]s, f: %[1]s, g: %[1]s}`, p), "more than 5 prompts"},
	} {
		_, err := loadViews(t, c.line)
		problems, _ := errors.AsType[catalog.Problems](err)
		if len(problems) != 1 || problems[0].Line != 13 || !strings.Contains(problems[0].Message, c.want) {
			t.Errorf("%s: got %v, want one problem on line 13 with %q", c.line, err, c.want)
		}
	}
}
