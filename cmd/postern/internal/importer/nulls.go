package importer

import (
	"slices"

	"github.com/postern-mcp/postern/internal/value"
)

// offersNull reports whether a source's schema says, in any of the usual ways, that null is a value.
// Its other keywords often forget that, as in {type: string, enum: [low, high], nullable: true}.
func offersNull(from value.Object) bool {
	choices, _ := from.Get("enum").(value.List)
	return from.Get("nullable") == value.Bool(true) || from.Get("x-nullable") == value.Bool(true) ||
		slices.Contains(typesOf(from), "null") || slices.ContainsFunc(choices, isNull)
}

func isNull(v value.Value) bool { return v == nil }

var onlyNull = value.Object{{Name: "type", Value: value.String("null")}}

// withNull returns a schema that takes null as well.
func (c *converter) withNull(schema value.Object) value.Object {
	if hasAny(schema, "allOf", "anyOf", "oneOf", "not", "if", "const") {
		rest := schema.Without("description", "default")
		words := slices.DeleteFunc(slices.Clone(schema), func(f value.Field) bool { return hasAny(rest, f.Name) })
		choices, _ := rest.Get("anyOf").(value.List)
		if len(rest) > 1 || choices == nil {
			choices = value.List{rest}
		}
		return append(value.Object{{Name: "anyOf", Value: distinct(append(slices.Clone(choices), onlyNull))}}, words...)
	}
	if choices, listed := schema.Get("enum").(value.List); listed {
		schema = schema.With("enum", distinct(append(slices.Clone(choices), nil)))
	}
	// A null is passed on only where a schema admits less than everything.
	types := typesOf(schema)
	switch {
	case types != nil || hasAny(schema, "enum"):
	case hasAny(schema, "properties", "additionalProperties"):
		types = []string{"object"}
	case hasAny(schema, "items"):
		types = []string{"array"}
	default:
		c.remark("a null is not sent for a value that has no type; give it one, such as [string, \"null\"]")
	}
	if types != nil && !slices.Contains(types, "null") {
		schema = schema.With("type", typeValue(append(types, "null")))
	}
	return schema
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
