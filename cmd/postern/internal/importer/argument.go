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
func convert(p Param) (value.Object, changes) {
	why := "its schema is too large"
	for _, within := range tries {
		c := converter{bounds: within, resolve: p.Resolve, fuel: 4 * within.bytes, open: map[string]int{}}
		schema, possible := c.schema(p.Schema, place{})
		if c.fuel < 0 || len(value.JSON(schema)) > within.bytes {
			continue
		}
		if !possible && !p.Required {
			return nil, changes{notes: append(c.notes, "it is left out, as no value fits its schema")}
		}
		if !possible {
			why = "no value fits its schema"
			break
		}
		if within.terse {
			c.remark("the descriptions inside a schema of over 8 KiB are left out")
		}
		if schema = c.finish(p, c.callable(schema)); accepted(schema) {
			return schema, c.changes
		}
		why = "its schema is not valid"
		break
	}
	var c converter
	c.note("%s, so only its type is checked", why)
	schema := c.finish(p, outline(p))
	return schema, c.changes
}

// outline is a parameter's type and description alone.
func outline(p Param) value.Object {
	var shell value.Object
	parts, _ := partsOf(p.Schema, p.Resolve)
	for _, part := range slices.Backward(parts) {
		for _, keyword := range []string{"type", "nullable", "description"} {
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
func (c *converter) finish(p Param, schema value.Object) value.Object {
	if !p.SendsNull {
		if offersNull(schema) || slices.ContainsFunc(schemasAt(schema, "anyOf", "oneOf"), offersNull) {
			c.remark("a null is not offered for a path, a query, a header or a form, which cannot carry one")
		}
		schema = withoutNull(schema)
	}
	description := cmp.Or(c.words(p.Description), value.Text(schema.Get("description")))
	fallback := schema.Get("default")
	schema = append(value.Object{}, schema.Without("default", "description")...)
	switch {
	case fallback == nil || isSecret(p):
	case (p.Required || p.SendsDefault) && accepted(schema.With("default", fallback)):
		schema = schema.With("default", fallback)
	case !p.Required:
		description = withDefault(description, fallback)
	default:
		c.note("its default does not fit its schema, and is left out")
	}
	if description != "" {
		schema = schema.With("description", value.String(description))
	}
	return schema
}

func withDefault(description string, fallback value.Value) string {
	return withSentence(description, "Default: "+Plain(string(value.JSON(fallback)), longestSummary)+".")
}

func accepted(schema value.Object) bool {
	_, problems := args.Compile([]args.Declared{{Name: "a", Schema: schema}}, args.Added{}, value.DefaultLimits())
	return len(problems) == 0
}
