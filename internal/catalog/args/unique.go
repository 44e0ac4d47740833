package args

import (
	"encoding/json"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/postern-mcp/postern/internal/value"
)

// takeOverUniqueItems replaces the validator's own check. That hashes 1 and -1
// alike, so lists of them would each be compared with every other.
func (c *compilation) takeOverUniqueItems() {
	walk(c.Schema, nil, func(schema value.Object, at path) {
		if schema.Get("uniqueItems") != value.Bool(true) {
			return
		}
		schemaAt, err := c.compiler.Compile(resource + at.fragment())
		if err != nil {
			c.refuse(at, "the schema of %s does not compile (%v); correct it", at, err)
			return
		}
		schemaAt.UniqueItems, schemaAt.Extensions = false, append(schemaAt.Extensions, uniqueItems{})
	})
}

type uniqueItems struct{}

// Validate implements jsonschema.SchemaExt.
func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, v any) {
	items, _ := v.([]any)
	first := map[string]int{}
	for i, item := range items {
		key := string(value.Canonical(fromPlain(item)))
		if earlier, seen := first[key]; seen {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{earlier, i}})
			return
		}
		first[key] = i
	}
}

// fromPlain undoes plain, but for the order of fields.
func fromPlain(v any) value.Value {
	switch v := v.(type) {
	case bool:
		return value.Bool(v)
	case json.Number:
		return value.Number(v)
	case string:
		return value.String(v)
	case []any:
		list := make(value.List, len(v))
		for i, item := range v {
			list[i] = fromPlain(item)
		}
		return list
	case map[string]any:
		object := make(value.Object, 0, len(v))
		for name, field := range v {
			object = append(object, value.Field{Name: name, Value: fromPlain(field)})
		}
		return object
	default:
		return nil
	}
}
