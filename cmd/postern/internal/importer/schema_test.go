package importer

import (
	"bytes"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/value"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may still choose another.
	m.Run()
}

func param(t testing.TB, schema string) Param {
	t.Helper()
	parsed, err := value.Parse([]byte(schema), value.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return Param{Name: "a", Schema: parsed, Resolve: Within(parsed), Required: true}
}

var conversions = []struct{ name, from, want, note string }{
	{"true", `true`, `{}`, ""},
	{"an array gains items", `{"type":"array","example":[1],"x-go":1}`, `{"type":"array","items":{}}`, ""},
	{"a draft 4 bound", `{"type":"number","minimum":0,"exclusiveMinimum":true}`, `{"type":"number","exclusiveMinimum":0}`, ""},
	{"keywords of another type", `{"type":"integer","format":"date","maxLength":3}`, `{"type":"integer"}`, ""},
	{"a null that cannot be sent", `{"anyOf":[{"type":"string"},{"type":"null"}]}`, `{"type":"string"}`, ""},
	{"a null inside", `{"items":{"type":"string","nullable":true}}`, `{"items":{"type":["string","null"]}}`, ""},
	{"the size of an integer", `{"type":"integer","format":"int32"}`, `{"type":"integer","format":"int32"}`, ""},
	{"the size of an integer in a text", `{"type":"string","format":"int64"}`, `{"type":"string"}`, ""},
	{"a bound in quotes", `{"type":"integer","minimum":"1"}`, `{"type":"integer","minimum":1}`, ""},
	{"a bound in words", `{"type":"string","maxLength":"ten"}`, `{"type":"string"}`, "`maxLength` is not a number"},
	{"a tuple", `{"items":[{"type":"string"}],"additionalItems":false}`, `{"prefixItems":[{"type":"string"}],"maxItems":1}`, ""},
	{"a wrong default", `{"type":"integer","default":"x"}`, `{"type":"integer"}`, "default does not fit"},
	{"an escape of JavaScript", `{"pattern":"^[\\u0041-\\u0394]\\\\u0041"}`, `{"pattern":"^[\\x41-Δ]\\\\u0041"}`, ""},
	{"a look-ahead", `{"type":"string","pattern":"^(?!x)"}`, `{"type":"string"}`, "RE2"},
	{"a hidden choice", `{"enum":["a","b\u200b","a"]}`, `{"enum":["a"]}`, "hidden"},
	{"an outside reference", `{"$ref":"other.json"}`, `{}`, "outside the document"},
	{"only a loop", `{"$ref":"#"}`, `{}`, "no value fits"},
	{"an invalid bound", `{"type":"string","minLength":-1}`, `{"type":"string"}`, "not valid"},
	{"a loosened not", `{"not":{"pattern":"(?=x)"}}`, `{}`, "`not` is not checked"},
	{"a narrowed not", `{"not":{"prefixItems":[false]}}`, `{}`, "`not` is not checked"},
	{"a loosened oneOf", `{"oneOf":[{"pattern":"(?=x)"},{"minLength":1}]}`, `{"anyOf":[{},{"minLength":1}]}`, "RE2"},
	{"an enum of another type", `{"type":"string","enum":[1,"b",true]}`, `{"type":"string","enum":["1","b","true"]}`, "another type"},
	{"an enum in quotes", `{"type":"integer","enum":["1"]}`, `{"type":"integer","enum":[1]}`, "another type"},
	{"an enum of no such type", `{"type":"integer","enum":["one"]}`, `{"enum":["one"]}`, "`type` is not checked"},
	{"a const of another type", `{"type":"string","const":1}`, `{"const":1}`, "`type` is not checked"},
	{"an enum beside its items", `{"type":"array","enum":["a"],"items":{"type":"string"}}`, `{"type":"array","items":{"type":"string","enum":["a"]}}`, "of its items"},
	{"an enum past its bounds", `{"enum":["abc"],"maxLength":2}`, `{"enum":["abc"]}`, "`maxLength` is not checked"},
	{"an enum within its bounds", `{"enum":["abc","a"],"maxLength":2}`, `{"maxLength":2,"enum":["abc","a"]}`, ""},
	{"enums with nothing in common", `{"type":"string","allOf":[{"enum":["a"]},{"enum":["b"]}]}`, `{"type":"string"}`, "`enum` is not checked"},
	{"two types", `{"items":{"allOf":[{"type":"string"},{"type":"integer"}]}}`, `{"items":{}}`, "`type` is not checked"},
	{"a type that no choice has", `{"type":"object","oneOf":[{"type":"string"},{"type":"integer"}]}`, `{"oneOf":[{"type":"string"},{"type":"integer"}]}`, "`type`"},
	{"crossed bounds", `{"type":"integer","minimum":1,"maximum":0}`, `{"type":"integer"}`, "`minimum` or `maximum`"},
	{"a pattern in slashes", `{"type":"string","pattern":"/^a$/i"}`, `{"type":"string"}`, "`pattern` is not checked"},
	{"choices that overlap", `{"oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`, `{"anyOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`, "overlap"},
	{"choices that differ", `{"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"oneOf":[{"required":["a"]},{"required":["b"]}]}`, ""},
	{
		"a closed part", `{"allOf":[{"properties":{"a":{}},"additionalProperties":false},{"properties":{"b":{}},"required":["b"]}]}`,
		`{"properties":{"a":{},"b":{}},"required":["b"]}`, "`additionalProperties` is not checked",
	},
	{"a property of replies", `{"properties":{"id":{"readOnly":true},"b":true},"required":["id"]}`, `{"properties":{"b":{}}}`, ""},
	{
		"parts that add up", `{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`,
		`{"properties":{"a":{},"b":{}},"required":["a","b"]}`, "",
	},
	{
		"a tree", `{"properties":{"kids":{"items":{"$ref":"#"}}}}`,
		`{"properties":{"kids":{"items":{"properties":{"kids":{"items":{"properties":{"kids":{"not":{}}}}}}}}}}`, "contains itself",
	},
}

func TestSchemasBecomeArguments(t *testing.T) {
	for _, c := range conversions {
		t.Run(c.name, func(t *testing.T) {
			schema, changed := convert(param(t, c.from))
			notes := changed.notes
			if got := string(value.JSON(schema)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if got := strings.Join(notes, "; "); !strings.Contains(got, c.note) || (c.note == "") != (got == "") {
				t.Errorf("got the notes %q, want %q", got, c.note)
			}
		})
	}
}

// bomb has 10^30 leaves, once its references are written out.
func bomb(required string) string {
	var levels []string
	for level := range 30 {
		var properties []string
		for i := range 10 {
			properties = append(properties, fmt.Sprintf(`"p%d":{"$ref":"#/$defs/%d"}`, i, level+1))
		}
		levels = append(levels, fmt.Sprintf(`"%d":{"type":"object","required":[%s],"properties":{%s}}`, level, required, strings.Join(properties, ",")))
	}
	return `{"$ref":"#/$defs/0","$defs":{` + strings.Join(levels, ",") + `,"30":{"type":"string"}}}`
}

func TestHugeSchemasAreBounded(t *testing.T) {
	for required, want := range map[string]string{``: "to keep it small", `"p0","p1"`: "only its type is checked"} {
		schema, changed := convert(param(t, bomb(required)))
		notes := changed.notes
		if size := len(value.JSON(schema)); size > 8<<10 || schema.Get("type") != value.String("object") || !strings.Contains(notes[0], want) {
			t.Errorf("got %d bytes and the notes %q, want a small object and %q", size, notes, want)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, c := range conversions {
		f.Add(c.from)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := value.Parse([]byte(text), value.DefaultLimits())
		if err != nil {
			return
		}
		params, _ := Properties(parsed, "body", Within(parsed))
		for _, p := range append(params, param(t, text)) {
			schema, _ := convert(p)
			if (schema == nil && p.Required) || !accepted(append(value.Object{}, schema...)) || hides(schema) || len(value.JSON(schema)) > 40<<10 {
				t.Errorf("got %s", value.JSON(schema))
			}
		}
	})
}

// drawn fills each @ of a shape with a smaller one.
func drawn(t *rapid.T, depth int, leaves, shapes []string) string {
	if depth == 0 || rapid.IntRange(0, 4).Draw(t, "leaf") == 0 {
		return rapid.SampledFrom(leaves).Draw(t, "leaves")
	}
	shape := rapid.SampledFrom(shapes).Draw(t, "shapes")
	for range strings.Count(shape, "@") {
		shape = strings.Replace(shape, "@", drawn(t, depth-1, leaves, shapes), 1)
	}
	return shape
}

func validator(t *rapid.T, schema []byte) func(string) bool {
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:test", document); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("urn:test")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) bool {
		v, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
		return compiled.Validate(v) == nil
	}
}

func TestWhatPassesIsValidAtTheSource(t *testing.T) {
	leaves := []string{`true`, `false`, `{"type":"string"}`, `{"type":["integer","null"],"minimum":1}`, `{"enum":[0,"x"]}`, `{"required":["b"]}`}
	shapes := []string{
		`{"type":"object","properties":{"a":@,"b":@},"required":["a"]}`, `{"properties":{"a":@},"additionalProperties":@}`,
		`{"properties":{"b":{"$ref":"#"}},"allOf":[@]}`, `{"items":{"$ref":"#"},"allOf":[@]}`, `{"type":"array","items":@,"minItems":1}`,
		`{"prefixItems":[@],"items":@}`, `{"allOf":[@,@]}`, `{"anyOf":[@,@]}`, `{"not":@}`, `{"if":@,"then":@,"else":@}`,
	}
	passed := 0
	rapid.Check(t, func(r *rapid.T) {
		source := drawn(r, 3, leaves, shapes)
		p := param(t, source)
		p.Required, p.SendsNull = false, true
		schema, changed := convert(p)
		notes := changed.notes
		if schema == nil || strings.Contains(strings.Join(notes, " "), "checked") {
			return
		}
		imported, original := validator(r, value.JSON(schema)), validator(r, []byte(source))
		for range 30 {
			v := drawn(r, 3, []string{`0`, `1`, `"x"`, `null`, `{}`, `[]`}, []string{`{"a":@}`, `{"b":@}`, `{"a":@,"b":@}`, `[@]`, `[@,@]`})
			got, want := imported(v), original(v)
			if got {
				passed++
			}
			if got != want && (got || len(notes) == 0) {
				r.Fatalf("%s passes %s: %v, and %s: %v", v, source, want, value.JSON(schema), got)
			}
		}
	})
	if passed == 0 {
		t.Error("no value passed any schema")
	}
}

func TestAWritesNullIsExplained(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"string","nullable":true,"description":"The day"}`: "The day. " + nullAdvice,
		`{"anyOf":[{"type":"string"},{"type":"null"}]}`:             nullAdvice,
		`{"type":"string"}`: "",
		`{}`:                "",
	} {
		p := param(t, schema)
		p.Required, p.SendsNull = false, true
		argument, _ := new(Draft).Add(p)
		if got := value.Text(argument.Schema.Get("description")); got != want {
			t.Errorf("%s: got %q, want %q", schema, got, want)
		}
	}
}
