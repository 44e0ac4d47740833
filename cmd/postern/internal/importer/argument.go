package importer

import (
	"cmp"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
)

const longestDescription = 2000

// bounds is one try at fitting a schema into an argument.
type bounds struct {
	bytes int
	// depth is the level past which optional objects are refused.
	depth int
	// terse drops the descriptions inside the argument.
	terse bool
}

// tries give up words, then depth, and last of all brevity. None lets in a value that the source refuses.
var tries = []bounds{
	{8 << 10, 8, false}, {8 << 10, 8, true}, {8 << 10, 4, true}, {8 << 10, 2, true}, {8 << 10, 1, true},
	{32 << 10, 1, true}, {32 << 10, 0, true},
}

// convert returns a schema that the catalog accepts, or nil to leave the
// parameter out, and how it differs from the source's.
func convert(p Param) (value.Object, []string) {
	why := "its schema is too large"
	for _, within := range tries {
		c := converter{bounds: within, resolve: p.Resolve, fuel: 4 * within.bytes, open: map[string]int{}}
		schema, possible := c.schema(p.Schema, place{})
		if c.fuel < 0 || len(value.JSON(schema)) > within.bytes {
			continue
		}
		if !possible && !p.Required {
			return nil, append(c.notes, "it is left out, as no value fits its schema")
		}
		if !possible {
			why = "no value fits its schema"
			break
		}
		if schema = finish(p, schema); accepted(schema) {
			return schema, c.notes
		}
		why = "its schema is not valid"
		break
	}
	return finish(p, outline(p)), []string{why + ", so only its type is checked"}
}

// outline is a parameter's type and description alone.
func outline(p Param) value.Object {
	var shell value.Object
	parts, _ := partsOf(p.Schema, p.Resolve)
	for _, part := range slices.Backward(parts) {
		for _, keyword := range []string{"type", "description"} {
			if v := part.Get(keyword); v != nil {
				shell = shell.With(keyword, v)
			}
		}
	}
	c := converter{bounds: tries[0], fuel: tries[0].bytes}
	schema, _ := c.schema(shell, place{})
	return schema
}

// finish settles what only a whole argument has: its null, its default and its description.
func finish(p Param, schema value.Object) value.Object {
	if !p.SendsNull {
		schema = withoutNull(schema)
	}
	description := cmp.Or(Plain(p.Description, longestDescription), value.Text(schema.Get("description")))
	fallback := schema.Get("default")
	schema = append(value.Object{}, schema.Without("default", "description")...)
	switch {
	case fallback == nil || isSecret(p):
	case (p.Required || p.SendsDefault) && accepted(schema.With("default", fallback)):
		schema = schema.With("default", fallback)
	case !p.Required:
		description = withDefault(description, fallback)
	}
	if description != "" {
		schema = schema.With("description", value.String(description))
	}
	return schema
}

func withDefault(description string, fallback value.Value) string {
	return withSentence(description, "Default: "+Plain(string(value.JSON(fallback)), longestSummary)+".")
}

func withoutNull(schema value.Object) value.Object {
	if types := slices.DeleteFunc(typesOf(schema), func(name string) bool { return name == "null" }); len(types) > 0 {
		schema = schema.With("type", typeValue(types))
	}
	for _, keyword := range []string{"enum", "anyOf", "oneOf"} {
		all, _ := schema.Get(keyword).(value.List)
		rest := slices.DeleteFunc(slices.Clone(all), func(v value.Value) bool {
			choice, _ := v.(value.Object)
			return v == nil || (keyword != "enum" && choice.Get("type") == value.String("null"))
		})
		if len(rest) == 0 || len(rest) == len(all) {
			continue
		}
		schema = schema.With(keyword, rest)
		if only, ok := rest[0].(value.Object); ok && keyword != "enum" && len(rest) == 1 {
			schema = both(schema.Without(keyword), only)
		}
	}
	return effective(schema)
}

func accepted(schema value.Object) bool {
	_, problems := args.Compile([]args.Declared{{Name: "a", Schema: schema}}, args.Added{}, value.DefaultLimits())
	return len(problems) == 0
}
