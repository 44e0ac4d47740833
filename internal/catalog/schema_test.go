package catalog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(catalog.JSONSchema))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(err, compiler.AddResource("urn:catalog", document)); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("urn:catalog")
}

// The steps of a path that are not keys of the format.
const (
	anyName = "n"
	anyItem = "[]"
	// stranger is a name that the loader knows nowhere, so it answers with those that it does.
	stranger = "zzzzzz"
)

// place is what the schema says of one path in a catalog.
type place struct {
	path       []string
	keys, enum []string
}

// alternatives flattens $ref and anyOf.
func alternatives(s *jsonschema.Schema) []*jsonschema.Schema {
	if s.Ref != nil {
		return alternatives(s.Ref)
	}
	all := []*jsonschema.Schema{s}
	for _, choice := range s.AnyOf {
		all = append(all, alternatives(choice)...)
	}
	return all
}

// places lists every path that the schema describes, but for the inside of an
// argument, which package args compares with its own keywords.
func places(s *jsonschema.Schema, path []string, outer []*jsonschema.Schema) []place {
	here, below := place{path: path}, []place{}
	for _, s := range alternatives(s) {
		if slices.Contains(outer, s) || strings.HasSuffix(s.Location, "/argument") {
			continue
		}
		children := maps.Collect(maps.All(s.Properties))
		here.keys = slices.AppendSeq(here.keys, maps.Keys(children))
		if values, isMap := s.AdditionalProperties.(*jsonschema.Schema); isMap {
			children[anyName] = values
		}
		if items, isList := s.Items.(*jsonschema.Schema); isList {
			children[anyItem] = items
		}
		for name, child := range children {
			below = append(below, places(child, append(slices.Clip(path), name), append(slices.Clip(outer), s))...)
		}
		if s.Enum != nil && path[0] != "version" {
			for _, choice := range s.Enum.Values {
				here.enum = append(here.enum, fmt.Sprint(choice))
			}
		}
	}
	return append(below, here)
}

// with returns a copy of the document that has v at the path.
func with(document any, path []string, v any) any {
	if len(path) == 0 {
		return v
	}
	if path[0] == anyItem {
		var first any
		if list, _ := document.([]any); len(list) > 0 {
			first = list[0]
		}
		return []any{with(first, path[1:], v)}
	}
	members, _ := document.(map[string]any)
	copied := maps.Collect(maps.All(members))
	copied[path[0]] = with(members[path[0]], path[1:], v)
	return copied
}

// surroundings are the catalogs in which the loader is asked about a place:
// one for each thing that decides which keys it takes there.
func (p place) surroundings() []any {
	service := func(keys string) any {
		var document any
		_ = yaml.Unmarshal([]byte(`{services: {n: {credentials: {n: {}}, `+keys+`}}}`), &document)
		return document
	}
	has := func(key string) bool { return slices.Contains(p.path, key) }
	switch inService := has("services") && len(p.path) > 1; {
	case has("tests"):
		return []any{with(service(`type: http, read: {n: {http: {}}}`), []string{"tests", anyItem, "calls", anyItem, "tool"}, "n_n")}
	case !inService:
		return []any{map[string]any{}}
	case has("http"), has("mcp"):
		kind := map[bool]string{true: "http", false: "mcp"}[has("http")]
		return []any{service(`type: ` + kind + `, read: {n: {}}, write: {n: {}}`)}
	case has("rows"):
		statement := append(slices.Clone(p.path[:slices.Index(p.path, "rows")]), "sql")
		return []any{with(service(`type: sqlite, read: {n: {}}, write: {n: {}}`), statement, "DELETE FROM t")}
	case has("steps") && has("code"):
		check := append(slices.Clone(p.path[:slices.Index(p.path, "code")]), "fail_if")
		return []any{with(service(`type: sqlite, read: {n: {}}, write: {n: {}}`), check, "true")}
	case has("defaults"):
		return []any{service(`type: sqlite, read: {n: {}}, write: {n: {}}`)}
	case has("read"), has("write"):
		return []any{service(`type: sqlite`)}
	}
	all := []any{service(`type: postgres`), service(`type: files`), service(`type: mcp`), service(`type: mcp, command: [x]`), service(`type: http`)}
	if at := slices.Index(p.path, "tls"); at >= 0 {
		all = append(all, with(all[4], append(slices.Clone(p.path[:at]), "none"), true))
	}
	return all
}

// askLoader returns the keys and the values that the loader says it knows at the place.
func (p place) askLoader(t *testing.T, file string) (keys, enum []string) {
	ask := func(document any, start string) (known []string) {
		text, _ := json.Marshal(document)
		_, err := catalog.Load(catalog.Source{File: save(t, file, string(text))})
		problems, _ := errors.AsType[catalog.Problems](err)
		for _, problem := range problems {
			if strings.HasPrefix(problem.Message, start) {
				known = append(known, strings.Fields(problem.Choices)...)
			}
		}
		return known
	}
	for _, document := range p.surroundings() {
		enum = append(enum, ask(with(document, p.path, stranger), "`"+stranger+"` is not known")...)
		document = with(document, append(slices.Clip(p.path), stranger), true)
		keys = append(keys, ask(document, "unknown key `"+stranger)...)
		// Each of these makes a mapping one of another kind.
		for _, key := range []string{"env", "fail_if"} {
			if slices.Contains(p.keys, key) && len(p.keys) > 2 {
				keys = append(keys, ask(with(document, append(slices.Clip(p.path), key), "x"), "unknown key `"+stranger)...)
			}
		}
	}
	return keys, enum
}

func TestSchemaHasJustTheLoadersKeys(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "postern.yaml")
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	all := places(compileSchema(t), nil, nil)
	if len(all) < 500 {
		t.Fatalf("the walk found only %d places", len(all))
	}
	for _, p := range all {
		keys, enum := p.askLoader(t, file)
		if !slices.Equal(set(keys), set(p.keys)) {
			t.Errorf("postern.schema.json at %s has the keys\n%v, and the loader takes\n%v", strings.Join(p.path, "."), set(p.keys), set(keys))
		}
		if !slices.Equal(set(enum), set(p.enum)) {
			t.Errorf("postern.schema.json at %s has the values\n%v, and the loader takes\n%v", strings.Join(p.path, "."), set(p.enum), set(enum))
		}
	}
}

func TestSchemaIsClosedAndDescribed(t *testing.T) {
	var visit func(at string, node any)
	visit = func(at string, node any) {
		if list, isList := node.([]any); isList {
			for i, item := range list {
				visit(fmt.Sprint(at, "/", i), item)
			}
		}
		members, _ := node.(map[string]any)
		for name, member := range members {
			properties, _ := member.(map[string]any)
			if name != "properties" {
				visit(at+"/"+name, member)
				continue
			}
			if patterns, _ := members["patternProperties"].(map[string]any); members["additionalProperties"] != false || patterns["^<<$"] != true {
				t.Errorf("%s must refuse other keys, and allow <<", at)
			}
			for key, property := range properties {
				if described, _ := property.(map[string]any); described["description"] == nil {
					t.Errorf("%s has no description of %s", at, key)
				}
				visit(at+"/"+key, property)
			}
		}
	}
	var document any
	if err := json.Unmarshal([]byte(catalog.JSONSchema), &document); err != nil {
		t.Fatal(err)
	}
	visit("#", document)
}

func validate(schema *jsonschema.Schema, text string) error {
	var problems yamldoc.Problems
	document := yamldoc.Parse("postern.yaml", []byte(text), &problems).Value()
	instance, err := jsonschema.UnmarshalJSON(strings.NewReader(string(value.JSON(document))))
	if err != nil {
		return err
	}
	return schema.Validate(instance)
}

func TestValidCatalogsFitTheSchema(t *testing.T) {
	t.Parallel()
	schema, dir, checked := compileSchema(t), t.TempDir(), 0
	check := func(place, text string) {
		if checked++; validate(schema, text) != nil {
			t.Errorf("%s: %v", place, validate(schema, text))
		}
	}
	save(t, filepath.Join(dir, "services/stock.yaml"), readText(t, "testdata/parts/stock.yaml"))
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git"):
			return fs.SkipDir
		case strings.HasSuffix(path, ".yaml"):
			// Some catalogs leave a server's section to whoever starts them.
			if _, err := catalog.Load(catalog.Source{File: path, Overrides: []byte("write: null")}); err == nil {
				check(path, readText(t, path))
			}
		case strings.HasSuffix(path, ".md"):
			for _, block := range yamlBlock.FindAllStringSubmatch(readText(t, path), -1) {
				if isCatalog, err := loadExample(t, filepath.Join(dir, "postern.yaml"), block[1]); isCatalog && err == nil {
					check(path, block[1])
				}
			}
		}
		return nil
	})
	if err != nil || checked < 40 {
		t.Fatalf("checked %d catalogs: %v", checked, err)
	}
}

func TestSchemaMarksSlips(t *testing.T) {
	schema := compileSchema(t)
	for _, slip := range []struct{ text, right, wrong string }{
		{"%s: {}", "x-anchors", "anchors"},
		{"read: {url: {%s: READ_URL}}", "env", "environment"},
		{"write: {lease: %s}", "30s", "30"},
		{"limits: {reply_bytes: %s}", "1MiB", "1MB"},
		{"services: {a: {type: %s}}", "postgres", "postgresql"},
		{"services: {a: {%s: {b: {confirm: true}}}}", "write", "read"},
		{"services: {a: {write: {b: {confirm: %s}}}}", "user", "users"},
		{"services: {a: {read: {b: {%s: x}}}}", "use_when", "usewhen"},
		{"services: {a: {read: {b: {args: {c: {%s: 1}}}}}}", "maximum", "max"},
		{"services: {a: {read: {b: {args: {c: {items: {%s: true}}}}}}}", "uniqueItems", "optional"},
		// An editor may see a merge key as it is written.
		{`services: {a: {read: {b: {"%s": {does: x}}}}}`, "<<", "<"},
	} {
		if err := validate(schema, fmt.Sprintf(slip.text, slip.right)); err != nil {
			t.Errorf("%s with %s: %v", slip.text, slip.right, err)
		}
		if validate(schema, fmt.Sprintf(slip.text, slip.wrong)) == nil {
			t.Errorf("%s with %s is not marked", slip.text, slip.wrong)
		}
	}
}
