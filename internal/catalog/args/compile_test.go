package args_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

var everything = args.Added{Paging: &args.Paging{Default: 20, Max: 50}, Write: true}

// declare reads {"name": schema, …}. A name that ends in ? is optional, and in ! sensitive.
func declare(t testing.TB, text string) []args.Declared {
	t.Helper()
	loose := value.DefaultLimits()
	loose.Exponent = 1 << 30
	parsed, err := value.Parse([]byte(text), loose)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var declared []args.Declared
	for _, field := range parsed.(value.Object) {
		declared = append(declared, args.Declared{
			Name:      strings.TrimRight(field.Name, "?!"),
			Schema:    field.Value.(value.Object),
			Optional:  strings.Contains(field.Name, "?"),
			Sensitive: strings.Contains(field.Name, "!"),
		})
	}
	return declared
}

func compile(t testing.TB, text string, added args.Added) *args.Schema {
	t.Helper()
	schema, problems := args.Compile(declare(t, text), added, value.DefaultLimits())
	if len(problems) > 0 {
		t.Fatalf("%s: %v", text, problems)
	}
	return schema
}

func TestCompileRefuses(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ declared, keyword, want string }{
		{`{"a":{"maximun":1}}`, "maximun", "did you mean maximum?"},
		{`{"a":{"items":{"anyOf":[{"properties":{"b":{"maxlength":1}}}]}}}`, "items", "items.anyOf.0.properties.b.maxlength is not"},
		{`{"a":{"sensitiv":true}}`, "sensitiv", "did you mean sensitive?"},
		{`{"a":{"properties":{"b":{"sensitive":true}}}}`, "properties", "set sensitive on the whole argument"},
		{`{"a":{"items":{"optional":true}}}`, "items", "set optional on the whole argument"},
		{`{"a":{"$schema":"http://json-schema.org/draft-04/schema#"}}`, "$schema", "is not a JSON Schema keyword"},
		{`{"a":{"type":"strng","maxLength":1}}`, "type", "did you mean string?"},
		{`{"a":{"type":"string","format":"int64"}}`, "format", "only the type number"},
		{`{"a":{"format":"datetime"}}`, "format", "did you mean date-time?"},
		{`{"a":{"type":"string","maximum":9}}`, "maximum", "constrains only the type number"},
		{`{"a":{"then":{"const":1}}}`, "then", "no effect without if"},
		{`{"a":{"minimum":"1"}}`, "minimum", `minimum must be a number, and was "1"`},
		{`{"a":{"required":true}}`, "required", "required must be an array"},
		{`{"a":{"items":[{"type":"string"}]}}`, "items", "items must be"},
		{`{"a":{"pattern":"(?=x)"}}`, "pattern", "RE2"},
		{`{"a":{"maximum":1e-9999999}}`, "maximum", "exponent beyond 308"},
		{fmt.Sprintf(`{"a":{"$ref":%q}}`, "file://"+filepath.ToSlash(file)), "$ref", "nothing is ever loaded"},
		{`{"a":{"$ref":"#/$defs/gone"}}`, "$ref", "no schema inside this argument"},
		{`{"a":{"$ref":"#/examples/0","examples":[{"maximun":1}]}}`, "$ref", "no schema inside this argument"},
		{`{"a":{"items":{"$ref":"#"}}}`, "items", "contain itself"},
		{`{"a":{"type":"integer","minimum":1,"default":0}}`, "default", "default must be at least 1, and was 0"},
		{`{"a":{"type":"integer","default":"5"}}`, "default", "default must be an integer"},
		{`{"a":{"properties":{"b c/d":{"type":"integer","default":true}}}}`, "properties", "default must be an integer"},
		{`{"a!":{"default":"x"}}`, "default", "would be published"},
		{`{"a b":{}}`, "", "clients reject"},
		{`{"` + strings.Repeat("a", 65) + `":{}}`, "", "clients reject"},
		{`{"a":{},"a?":{}}`, "", "declared twice"},
		{`{"limit":{}}`, "", "the gateway keeps"},
		{`{"after":{}}`, "", "the gateway keeps"},
	} {
		schema, got := args.Compile(declare(t, c.declared), everything, value.DefaultLimits())
		if schema != nil || len(got) != 1 || got[0].Keyword != c.keyword ||
			!strings.Contains(got[0].Message, c.want) || !strings.Contains(got[0].Message, "; ") {
			t.Errorf("%s: got %q, want one problem at %q with %q", c.declared, got, c.keyword, c.want)
		}
	}
}

func TestCompileReportsEveryArgument(t *testing.T) {
	_, got := args.Compile(declare(t, `{"a":{"tpye":1},"b":{},"c":{"minimum":true}}`), args.Added{}, value.DefaultLimits())
	if len(got) != 2 || got[0].Argument != "a" || got[1].Argument != "c" {
		t.Errorf("got %q, want a problem for a and for c", got)
	}
}

func TestNamesAreFreeWhereTheGatewayAddsNothing(t *testing.T) {
	got := string(compile(t, `{"limit?":{},"after?":{"properties":{"optional":{}}}}`, args.Added{}).InputSchema())
	if want := `{"type":"object","properties":{"limit":{},"after":{"properties":{"optional":{}}}},"additionalProperties":false}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInputSchema(t *testing.T) {
	schema := compile(t, `{
		"z":{"type":"integer","maximum":9007199254740993},
		"list":{"type":"array","default":[]},
		"code!":{"$ref":"#/$defs/c","$defs":{"c":{"pattern":"^<"}}}}`, everything)
	want := `{"type":"object","properties":{"z":{"type":"integer","maximum":9007199254740993},` +
		`"list":{"type":"array","default":[],"items":{}},` +
		`"code":{"$ref":"#/properties/code/$defs/c","$defs":{"c":{"pattern":"^<"}}},` +
		`"limit":{"type":"integer","minimum":1,"maximum":50,"default":20,"description":"The most items to show in one page."},` +
		`"cursor":{"type":"string","description":"To get the next page: the last result's next_cursor, with the other arguments unchanged."},` +
		`"idempotency_key":{"type":"string","description":"New for each action, the same for a retry. Finds a lost reply."},` +
		`"repeat_of":{"type":"string","description":"The operation_id that the user wants done again. Never for a retry."},` +
		`"after":{"type":"string","description":"The idempotency_key of a write that must succeed first."}},` +
		`"required":["z","code"],"additionalProperties":false}`
	if got := string(schema.InputSchema()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAWritesOwnArgumentsAreSmall(t *testing.T) {
	if got := len(compile(t, `{}`, args.Added{Write: true}).InputSchema()) - len(compile(t, `{}`, args.Added{}).InputSchema()); got > 400 {
		t.Errorf("they take %d bytes, want at most 400", got)
	}
}

func TestAProofIsRequiredInTheSchemaAndLeftToItsGate(t *testing.T) {
	for _, optional := range []bool{false, true} {
		schema := compile(t, `{}`, args.Added{Provers: []string{"shop_verify"}, ProofOptional: optional})
		if got := string(schema.InputSchema()); strings.Contains(got, `"required":["proof"]`) == optional {
			t.Errorf("with an optional proof %t, got %s", optional, got)
		}
		if _, err := schema.Parse([]byte(`{}`), &tool.Call{}); err != nil {
			t.Errorf("a call with no proof got %v", err)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`{"anyOf":[{"$ref":"#/$defs/a"},{"type":"null"}],"$defs":{"a":{"type":"array","items":{"minimum":1}}},"default":[1]}`, `["1"]`)
	f.Add(`{"type":"object","patternProperties":{"^a":{"enum":[1,"x"]}},"propertyNames":{"maxLength":2}}`, `{"abc":2}`)
	f.Fuzz(func(t *testing.T, text, sent string) {
		parsed, _ := value.Parse([]byte(text), value.DefaultLimits())
		object, _ := parsed.(value.Object)
		schema, problems := args.Compile([]args.Declared{{Name: "a", Schema: object}}, args.Added{}, value.DefaultLimits())
		if (schema == nil) != (len(problems) > 0) {
			t.Fatalf("got %v and %q, want one of them", schema, problems)
		}
		if schema != nil {
			checkParse(t, schema, `{"a":`+sent+`}`)
		}
	})
}
