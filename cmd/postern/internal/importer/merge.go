package importer

import (
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
)

// families are the keywords whose meaning depends on those beside them.
var families = [][]string{
	{"additionalProperties", "unevaluatedProperties", "properties", "patternProperties"},
	{"items", "prefixItems"},
	{"contains", "minContains", "maxContains"},
	{"if", "then", "else"},
}

// both returns a schema that asks for all that a and b do: one flat schema
// where that means the same, since models and clients read it best.
func both(a, b value.Object) value.Object {
	if merged, ok := merge(a, b); ok {
		return merged
	}
	for _, keyword := range []string{"type", "description", "default"} {
		if v := b.Get(keyword); v != nil && !hasAny(a, keyword) {
			a = a.With(keyword, v)
		}
	}
	parts, _ := a.Get("allOf").(value.List)
	return a.With("allOf", append(slices.Clone(parts), append(value.Object{}, b.Without("description", "default")...)))
}

func merge(a, b value.Object) (value.Object, bool) {
	for i, family := range families {
		// Lists of named properties only add up.
		binding := i > 0 || hasAny(a, family[:2]...) || hasAny(b, family[:2]...)
		if binding && hasAny(a, family...) && hasAny(b, family...) {
			return nil, false
		}
	}
	for _, field := range b {
		own, shared := a.Lookup(field.Name)
		switch {
		case !shared:
			a = a.With(field.Name, field.Value)
		case field.Name == "description" || field.Name == "default" || value.Equal(own, field.Value):
		case field.Name == "required":
			a = a.With(field.Name, distinct(value.Strings(append(Texts(own), Texts(field.Value)...))))
		case field.Name == "enum" && len(common(own, field.Value)) > 0:
			a = a.With(field.Name, common(own, field.Value))
		case field.Name == "properties":
			a = a.With(field.Name, mergeProperties(own, field.Value))
		default:
			return nil, false
		}
	}
	return a, true
}

func common(a, b value.Value) value.List {
	first, _ := a.(value.List)
	second, _ := b.(value.List)
	return slices.DeleteFunc(slices.Clone(first), func(v value.Value) bool {
		return !slices.ContainsFunc(second, func(other value.Value) bool { return value.Equal(v, other) })
	})
}

func mergeProperties(a, b value.Value) value.Object {
	merged, _ := a.(value.Object)
	more, _ := b.(value.Object)
	for _, property := range more {
		own, _ := merged.Get(property.Name).(value.Object)
		other, _ := property.Value.(value.Object)
		merged = merged.With(property.Name, append(value.Object{}, both(own, other)...))
	}
	return merged
}

// effective drops the keywords that a validator would ignore, since the catalog refuses them.
func effective(schema value.Object) value.Object {
	return slices.DeleteFunc(append(value.Object{}, schema...), func(f value.Field) bool { return !args.AllowsKeyword(schema, f.Name) })
}
