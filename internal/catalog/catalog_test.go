package catalog_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/catalog"
)

const valid = "testdata/valid.yaml"

func load(t *testing.T, overrides string) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Load(catalog.Source{File: valid, Overrides: []byte(overrides)})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDeclarations(t *testing.T) {
	c := load(t, "")
	find, count, pay, wipe := c.ReadTools()[0], c.ReadTools()[1], c.WriteTools()[0], c.WriteTools()[1]
	store, _ := c.Write.Audit.ResolveStore()
	database, _ := wipe.Effect.Login.(*sqlspec.Login).DSN.ResolvePath()
	dir, _ := filepath.Abs("testdata")
	var inEffect, needed []bool
	for _, step := range pay.Steps {
		inEffect, needed = append(inEffect, step.Effect != nil), append(needed, step.Needed)
	}
	for _, test := range []struct {
		what string
		got  []any
		want string
	}{
		{"names", []any{find.Name, count.Name, pay.Name}, "billing_find count_stock billing_pay"},
		{"scopes", []any{find.Scope, count.Scope, pay.Scope}, "billing:read stock:count billing:pay"},
		{"description", []any{find.Description}, "Find invoices.\nUse when: Money is owed.\nNot for: Paying."},
		{"destructive", []any{find.Destructive, pay.Destructive, wipe.Destructive}, "false true false"},
		{"timeouts and sizes", []any{find.Timeout, count.Timeout, find.MaxBytes, pay.MaxBytes}, "3s 10s 4096 32768"},
		{"returns", []any{find.Returns.Kind, pay.Returns.Kind, find.Returns.Limit, count.Returns.Limit}, "list one {5 5} {20 100}"},
		{"binds", []any{find.Steps[0].Request.Uses()}, "[caller.email caller.claims.org]"},
		{"effect", []any{pay.Effect, inEffect, needed}, "billing.clerk [false true false true] [true false false false]"},
		{"rows", []any{*pay.Steps[3].Request.(*sqlspec.Request).Rows, *wipe.Steps[0].Request.(*sqlspec.Request).Rows}, "{{1} {1}} {{0} <nil>}"},
		{"servers", []any{c.Read.Rate, c.Write.Rate, c.Read.AccessLog, c.Write.Lease}, "{50 100} {2.5 5} true 30s"},
		{"paths", []any{store, database}, "sqlite:" + dir + "/audit.db " + dir + "/parts/stock.db"},
	} {
		if got := fmt.Sprintln(test.got...); got != test.want+"\n" {
			t.Errorf("%s: got %q, want %q", test.what, got, test.want)
		}
	}
}

func TestDigestFollowsTheDefinition(t *testing.T) {
	digest := func(overrides string) string { return load(t, overrides).WriteTools()[0].Digest }
	if digest("") != digest("services: {billing: {write: {pay: {credential: clerk}}}}") {
		t.Error("spelling out a default changed the digest")
	}
	if digest("") == digest("services: {billing: {defaults: {write: {scope: other}}}}") {
		t.Error("a new default left the digest as it was")
	}
}

// The fuzzer rarely keeps a catalog whole enough to reach its deepest keys.
func TestAnyValueInAnyPlace(t *testing.T) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(readText(t, valid)), &root); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "postern.yaml")
	for pending := slices.Clone(root.Content); len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		pending = append(pending, n.Content...)
		was := *n
		for _, wrong := range []yaml.Node{{Kind: yaml.ScalarNode}, {Kind: yaml.ScalarNode, Value: "x"}, {Kind: yaml.SequenceNode}, {Kind: yaml.MappingNode}} {
			*n, n.Anchor = wrong, was.Anchor
			text, err := yaml.Marshal(&root)
			if err != nil {
				t.Fatal(err)
			}
			// The included files are not beside the copy, so each load has a problem to report.
			_, err = catalog.Load(catalog.Source{File: save(t, file, string(text))})
			if _, ok := errors.AsType[catalog.Problems](err); !ok {
				t.Fatalf("got %v, want problems, for:\n%s", err, text)
			}
		}
		*n = was
	}
}

func manyTools(t testing.TB, count int) catalog.Source {
	var text strings.Builder
	text.WriteString("services:\n a:\n  type: sqlite\n  credentials: {c: {dsn: a.db}}\n  read:\n")
	for i := range count {
		fmt.Fprintf(&text, "   t%d: {does: D., credential: c, args: {id%[1]d: {type: integer}}, bind: {who: caller.subject}, "+
			"sql: 'SELECT :id%[1]d, :who', if_none: 'No ${args.id%[1]d}.', returns: {fields: {n: item.n + 1}}}\n", i)
	}
	return catalog.Source{File: save(t, filepath.Join(t.TempDir(), "postern.yaml"), text.String())}
}

func TestToolLimit(t *testing.T) {
	if c, err := catalog.Load(manyTools(t, 2000)); err != nil || len(c.ReadTools()) != 2000 {
		t.Errorf("2,000 tools did not load: %v", err)
	}
	_, err := catalog.Load(manyTools(t, 2001))
	if want := ":2006:4: the catalog has more than 2000 tools; split it, or raise `limits.tools`"; err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func BenchmarkLoad2000Tools(b *testing.B) {
	source := manyTools(b, 2000)
	for b.Loop() {
		if _, err := catalog.Load(source); err != nil {
			b.Fatal(err)
		}
	}
}
