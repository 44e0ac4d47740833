package docs_test

import (
	"flag"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/manual"
	"github.com/postern-mcp/postern/internal/value"
)

var update = flag.Bool("update", false, "rewrite reference/keys.md from the catalog's schema")

func TestTheKeysPageMatchesTheSchema(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("../internal/catalog/postern.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	schema, err := value.Parse(source, value.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	page := keysPage{definitions: object(schema, "definitions")}
	page.add("top level", object(schema))
	manual.Check(t, "reference/keys.md", *update, func(string) string { return page.String() })
}

// keysPage has a section for each definition that has keys, in the order of first mention.
type keysPage struct {
	definitions value.Object
	sections    []*section
}

type section struct {
	title string
	rows  []row
}

type row struct{ key, kind, meaning string }

// object follows names down from v. It is nil where there is no object.
func object(v value.Value, names ...string) value.Object {
	o, _ := v.(value.Object)
	for _, name := range names {
		o, _ = o.Get(name).(value.Object)
	}
	return o
}

// list reads a keyword that takes one value or several.
func list(v value.Value) value.List {
	if several, ok := v.(value.List); ok || v == nil {
		return several
	}
	return value.List{v}
}

func (p *keysPage) add(title string, schema value.Object) {
	if !slices.ContainsFunc(p.sections, func(s *section) bool { return s.title == title }) {
		s := &section{title: title}
		p.sections = append(p.sections, s)
		s.rows = p.rows("", schema)
	}
}

// rows lists a schema's keys, and under dotted names those of the objects written inside it.
func (p *keysPage) rows(at string, schema value.Object) (rows []row) {
	if schema == nil {
		return nil
	}
	for _, field := range object(schema, "properties") {
		key, inner := strings.TrimPrefix(at+"."+field.Name, "."), object(field.Value)
		rows = append(rows, row{key, p.kind(inner), manual.Cell(value.Text(inner.Get("description")))})
		rows = append(rows, p.rows(key, inner)...)
	}
	for _, choice := range list(schema.Get("anyOf")) {
		rows = append(rows, p.rows(at, object(choice))...)
	}
	return slices.Concat(rows, p.rows(at+"[]", object(schema, "items")), p.rows(at+".NAME", object(schema, "additionalProperties")))
}

var wordBreak = regexp.MustCompile(`([a-z])_|([a-z])([A-Z])`)

// kind says in a few words what a key takes.
func (p *keysPage) kind(schema value.Object) string {
	if ref := schema.Get("$ref"); ref != nil {
		name := path.Base(value.Text(ref))
		title := strings.ToLower(wordBreak.ReplaceAllString(name, "$1$2 $3"))
		if object(p.definitions, name, "properties") == nil {
			return title
		}
		p.add(title, object(p.definitions, name))
		return link(title)
	}
	var kinds []string
	for _, choice := range append(list(schema.Get("const")), list(schema.Get("enum"))...) {
		kinds = append(kinds, "`"+value.Text(choice)+"`")
	}
	if kinds != nil {
		return strings.Join(slices.Compact(kinds), ", ")
	}
	for _, choice := range list(schema.Get("anyOf")) {
		kinds = append(kinds, p.kind(object(choice)))
	}
	for _, name := range list(schema.Get("type")) {
		switch name := value.Text(name); {
		case name == "null":
		case name == "string":
			kinds = append(kinds, "text")
		case name == "array" && object(schema, "items") != nil:
			kinds = append(kinds, "list of "+p.kind(object(schema, "items")))
		case name == "array":
			kinds = append(kinds, "list")
		case name == "object" && object(schema, "additionalProperties") != nil:
			kinds = append(kinds, "map of "+p.kind(object(schema, "additionalProperties")))
		default:
			kinds = append(kinds, name)
		}
	}
	if kinds == nil {
		return "any"
	}
	return strings.Join(kinds, " or ")
}

func link(title string) string { return fmt.Sprintf("[%s](#%s)", title, anchor(title, nil)) }

func (p *keysPage) String() string {
	var contents []string
	var body strings.Builder
	for i, s := range p.sections {
		contents = append(contents, link(s.title))
		fmt.Fprintf(&body, "\n## %s\n\n", s.title)
		rows := s.rows
		for _, earlier := range p.sections[:i] {
			var shared []string
			own := slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
				if slices.Contains(earlier.rows, r) {
					shared = append(shared, "`"+r.key+"`")
					return true
				}
				return false
			})
			// A few rows are quicker to read again than to look up.
			if len(shared) >= 5 && len(own) > 0 {
				fmt.Fprintf(&body, "As in %s: %s.\n\n", link(earlier.title), strings.Join(shared, ", "))
				rows = own
			}
		}
		body.WriteString("| key | takes | meaning |\n| --- | --- | --- |\n")
		for _, r := range rows {
			fmt.Fprintf(&body, "| `%s` | %s | %s |\n", r.key, r.kind, r.meaning)
		}
	}
	return strings.Join(contents, " · ") + "\n" + body.String()
}
