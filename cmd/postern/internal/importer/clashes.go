package importer

import (
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern-mcp/postern/internal/value"
)

// Documents are seldom checked against their APIs, and so have keywords that no value can meet together.
// Each clash names those to give up, among the parts that one value must fit.
var clashes = []func(parts []value.Object) []string{typeClash, boundsClash, closedClash, patternClash, constantsClash}

// callable loosens, at every depth, what no value fits.
func (c *converter) callable(schema value.Object) value.Object {
	for _, clash := range clashes {
		parts := flattened(schema)
		keywords := clash(parts)
		if keywords == nil {
			continue
		}
		c.loosen("its schema contradicts itself, so `%s` is not checked", strings.Join(keywords, "` or `"))
		schema = value.Object{}
		for _, part := range parts {
			schema = both(schema, part.Without(keywords...))
		}
	}
	loosened, walked := c.loosened, value.Object{}
	for _, field := range schema {
		switch field.Name {
		case "items", "additionalProperties", "prefixItems", "allOf", "anyOf", "oneOf":
			field.Value = c.eachCallable(field.Value)
		case "properties", "patternProperties":
			named := slices.Clone(field.Value.(value.Object))
			for i := range named {
				named[i].Value = c.eachCallable(named[i].Value)
			}
			field.Value = named
		}
		walked = append(walked, field)
	}
	if choices, ok := walked.Get("oneOf").(value.List); ok && (c.loosened > loosened || overlap(choices)) {
		c.loosen("its `oneOf` has choices that overlap, so it is not checked that only one fits")
		walked = both(walked.Without("oneOf"), value.Object{{Name: "anyOf", Value: choices}})
	}
	return effective(walked)
}

func (c *converter) eachCallable(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Object:
		return c.callable(v)
	case value.List:
		each := make(value.List, len(v))
		for i, schema := range v {
			each[i] = c.eachCallable(schema)
		}
		return each
	default:
		return v
	}
}

// flattened lists a schema and the parts of its allOf.
func flattened(schema value.Object) []value.Object {
	parts := []value.Object{schema.Without("allOf")}
	for _, part := range schemasAt(schema, "allOf") {
		parts = append(parts, flattened(part)...)
	}
	return parts
}

func schemasAt(schema value.Object, keywords ...string) (all []value.Object) {
	for _, keyword := range keywords {
		list, _ := schema.Get(keyword).(value.List)
		for _, item := range list {
			part, _ := item.(value.Object)
			all = append(all, part)
		}
	}
	return all
}

func admitsType(schema value.Object, name string) bool {
	types := typesOf(schema)
	return types == nil || slices.Contains(types, name) || (name == "integer" && slices.Contains(types, "number"))
}

func typeClash(parts []value.Object) []string {
	for _, name := range typeNames {
		admits := func(schema value.Object) bool { return admitsType(schema, name) }
		if !slices.ContainsFunc(parts, func(part value.Object) bool {
			choices := schemasAt(part, "anyOf", "oneOf")
			return !admits(part) || (choices != nil && !slices.ContainsFunc(choices, admits))
		}) {
			return nil
		}
	}
	return []string{"type"}
}

var boundPairs = [][]string{
	{"minimum", "maximum"}, {"exclusiveMinimum", "maximum"}, {"minimum", "exclusiveMaximum"}, {"exclusiveMinimum", "exclusiveMaximum"},
	{"minLength", "maxLength"}, {"minItems", "maxItems"}, {"minProperties", "maxProperties"},
}

func boundsClash(parts []value.Object) (keywords []string) {
	for _, pair := range boundPairs {
		exclusive := strings.Contains(pair[0]+pair[1], "exclusive")
		for _, least := range numbersAt(parts, pair[0]) {
			if slices.ContainsFunc(numbersAt(parts, pair[1]), func(most *apd.Decimal) bool {
				return least.Cmp(most) > 0 || (exclusive && least.Cmp(most) == 0)
			}) {
				keywords = append(keywords, pair...)
				break
			}
		}
	}
	return keywords
}

func numbersAt(parts []value.Object, keyword string) (all []*apd.Decimal) {
	for _, part := range parts {
		if n, _, err := apd.NewFromString(value.Text(part.Get(keyword))); err == nil {
			all = append(all, n)
		}
	}
	return all
}

// closedClash finds an object that takes no other properties, though it requires one or another part describes one.
func closedClash(parts []value.Object) []string {
	var names []string
	for _, part := range parts {
		for _, schema := range append(schemasAt(part, "anyOf", "oneOf"), part) {
			names = append(names, Texts(schema.Get("required"))...)
			for _, property := range propertiesOf(schema) {
				names = append(names, property.Name)
			}
		}
	}
	for _, part := range parts {
		if part.Get("additionalProperties") == value.Bool(false) && !hasAny(part, "patternProperties") &&
			slices.ContainsFunc(names, func(name string) bool { return !hasAny(propertiesOf(part), name) }) {
			return []string{"additionalProperties"}
		}
	}
	return nil
}

func propertiesOf(schema value.Object) value.Object {
	properties, _ := schema.Get("properties").(value.Object)
	return properties
}

// patternClash finds a pattern that was written between JavaScript's slashes, outside its anchors.
func patternClash(parts []value.Object) []string {
	for _, part := range parts {
		pattern := value.Text(part.Get("pattern"))
		if strings.HasPrefix(pattern, "/^") || (strings.HasPrefix(pattern, "/") && strings.HasSuffix(strings.TrimRight(pattern, "gimsu"), "$/")) {
			return []string{"pattern"}
		}
	}
	return nil
}

// constantsClash finds an enum of which no value passes the rest of the schema.
func constantsClash(parts []value.Object) []string {
	const mostTries = 20
	var constants value.List
	var others []string
	whole := value.Object{}
	for _, part := range parts {
		listed, _ := part.Get("enum").(value.List)
		if only, fixed := part.Lookup("const"); fixed {
			listed = value.List{only}
		}
		if constants, whole = append(constants, listed...), both(whole, part); len(listed) > 0 && len(constants) > len(listed) {
			others = append(others, slices.DeleteFunc([]string{"enum", "const"}, func(keyword string) bool { return !hasAny(part, keyword) })...)
		}
		for _, field := range part {
			if field.Name == "pattern" || field.Name == "format" || slices.Contains(numeric, field.Name) {
				others = append(others, field.Name)
			}
		}
	}
	constants = slices.DeleteFunc(constants, isNull)
	switch typed := func(v value.Value) bool {
		return !slices.ContainsFunc(parts, func(part value.Object) bool { return !admitsType(part, typeOf(v)) })
	}; {
	case len(constants) == 0:
		return nil
	case !slices.ContainsFunc(constants, typed):
		return []string{"type"}
	case others == nil || slices.ContainsFunc(constants[:min(len(constants), mostTries)], func(v value.Value) bool { return accepted(whole.With("default", v)) }):
		return nil
	}
	slices.Sort(others)
	return slices.Compact(others)
}

func typeOf(v value.Value) string {
	switch v := v.(type) {
	case value.String:
		return "string"
	case value.Bool:
		return "boolean"
	case value.Number:
		if _, whole := v.Whole(); whole {
			return "integer"
		}
		return "number"
	case value.List:
		return "array"
	case value.Object:
		return "object"
	default:
		return "null"
	}
}

// overlap reports whether one choice takes every value of another, which a oneOf then refuses.
func overlap(choices value.List) bool {
	for i, a := range choices {
		for j, b := range choices {
			if i != j && (covers(a, b) || (takesNull(a) && takesNull(b))) {
				return true
			}
		}
	}
	return false
}

func takesNull(choice value.Value) bool {
	schema, _ := choice.(value.Object)
	return offersNull(schema)
}

// covers reports whether a asks nothing of the values that b describes, beyond what b does.
func covers(wide, narrow value.Value) bool {
	a, _ := wide.(value.Object)
	b, _ := narrow.(value.Object)
	return !slices.ContainsFunc(a, func(f value.Field) bool {
		switch f.Name {
		case "description":
			return false
		case "type":
			return typesOf(b) == nil || slices.ContainsFunc(typesOf(b), func(name string) bool { return !admitsType(a, name) })
		case "required":
			return slices.ContainsFunc(Texts(f.Value), func(name string) bool { return !slices.Contains(Texts(b.Get("required")), name) })
		case "properties":
			return slices.ContainsFunc(propertiesOf(b), func(p value.Field) bool {
				own, shared := propertiesOf(a).Lookup(p.Name)
				return (shared && !covers(own, p.Value)) || (!shared && hasAny(a, "additionalProperties"))
			})
		default:
			return !value.Equal(f.Value, b.Get(f.Name))
		}
	})
}
