package importer

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// Resolver returns what a $ref points to. Its error completes "the $ref …".
type Resolver func(ref string) (value.Value, error)

var (
	errExternal = errors.New("is outside the document")
	errDangling = errors.New("points to nothing")
)

// Within resolves the references that stay inside a document, and follows no other.
func Within(document value.Value) Resolver {
	known := members{}
	return func(ref string) (value.Value, error) {
		fragment, local := strings.CutPrefix(ref, "#")
		if !local {
			return nil, errExternal
		}
		text, err := url.PathUnescape(fragment)
		if err != nil || !jsontext.Pointer(text).IsValid() {
			return nil, errDangling
		}
		found := document
		for token := range jsontext.Pointer(text).Tokens() {
			object, _ := found.(value.Object)
			list, _ := found.(value.List)
			if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(list) {
				found = list[i]
			} else if found = known.get(object, token); found == nil {
				return nil, errDangling
			}
		}
		return found, nil
	}
}

// members indexes each large object, by its first field. A document may name thousands of schemas, and refer to each.
type members map[*value.Field]map[string]value.Value

func (m members) get(object value.Object, name string) value.Value {
	const few = 32
	if len(object) <= few {
		return object.Get(name)
	}
	index := m[&object[0]]
	if index == nil {
		index = map[string]value.Value{}
		for _, field := range slices.Backward(object) {
			index[field.Name] = field.Value
		}
		m[&object[0]] = index
	}
	return index[name]
}

func (r Resolver) follow(ref value.Value) (value.Value, error) {
	if r == nil {
		return nil, errDangling
	}
	return r(value.Text(ref))
}

// mostParts bounds the schemas that one object may be put together from.
const mostParts = 200

// entangling are the keywords by which one property's value depends on another's.
var entangling = []string{
	"oneOf", "anyOf", "not", "if", "enum", "const", "minProperties", "maxProperties",
	"dependencies", "dependentRequired", "dependentSchemas",
}

// Properties takes an object's schema apart, into a parameter for each property
// that a request may hold. It gives false if they would not say all that the
// schema does, as for a oneOf, a list or a free-form map. The whole is then best
// made one parameter.
func Properties(schema value.Value, in string, resolve Resolver) ([]Param, bool) {
	var params []Param
	places, required := map[string]int{}, []string{}
	add := func(name string, schema value.Value) {
		if i, twice := places[name]; twice {
			params[i].Schema = value.Object{{Name: "allOf", Value: value.List{params[i].Schema, schema}}}
			return
		}
		places[name] = len(params)
		params = append(params, Param{Name: name, In: in, Schema: schema, Resolve: resolve})
	}
	parts, ok := partsOf(schema, resolve)
	for _, part := range parts {
		types := typesOf(part)
		if (len(types) > 0 && !slices.Contains(types, "object")) || hasAny(part, entangling...) {
			return nil, false
		}
		properties, _ := part.Get("properties").(value.Object)
		for _, property := range properties {
			add(property.Name, property.Value)
		}
		required = append(required, Texts(part.Get("required"))...)
	}
	if !ok || (len(params) == 0 && TakesOthers(schema, resolve)) {
		return nil, false
	}
	for _, name := range required {
		if _, described := places[name]; !described {
			add(name, nil)
		}
		params[places[name]].Required = true
	}
	return slices.DeleteFunc(params, func(p Param) bool { return isReadOnly(p.Schema, resolve) }), true
}

// TakesOthers reports whether an object's schema invites properties besides those that it names.
func TakesOthers(schema value.Value, resolve Resolver) bool {
	parts, _ := partsOf(schema, resolve)
	return slices.ContainsFunc(parts, func(part value.Object) bool {
		others := part.Get("additionalProperties")
		return (others != nil && others != value.Bool(false)) || hasAny(part, "patternProperties")
	})
}

// partsOf lists a schema and all that its $ref and allOf add to it.
func partsOf(schema value.Value, resolve Resolver) (parts []value.Object, complete bool) {
	followed := map[string]bool{}
	for queue := (value.List{schema}); len(queue) > 0; queue = queue[1:] {
		if len(parts)+len(queue) > mostParts {
			return parts, false
		}
		part, _ := queue[0].(value.Object)
		more, _ := part.Get("allOf").(value.List)
		parts, queue = append(parts, part), append(queue, more...)
		if ref := part.Get("$ref"); ref != nil && !followed[value.Text(ref)] {
			followed[value.Text(ref)] = true
			target, err := resolve.follow(ref)
			if err != nil {
				return parts, false
			}
			queue = append(queue, target)
		}
	}
	return parts, true
}

// isReadOnly holds for a property that only replies have.
func isReadOnly(schema value.Value, resolve Resolver) bool {
	parts, _ := partsOf(schema, resolve)
	return slices.ContainsFunc(parts, func(part value.Object) bool { return part.Get("readOnly") == value.Bool(true) })
}

func hasAny(schema value.Object, keywords ...string) bool {
	return slices.ContainsFunc(schema, func(f value.Field) bool { return slices.Contains(keywords, f.Name) })
}

func typesOf(schema value.Object) []string {
	if name, single := schema.Get("type").(value.String); single {
		return []string{string(name)}
	}
	return Texts(schema.Get("type"))
}

// Texts returns the strings of a list.
func Texts(v value.Value) []string {
	var found []string
	list, _ := v.(value.List)
	for _, item := range list {
		if text, ok := item.(value.String); ok {
			found = append(found, string(text))
		}
	}
	return found
}
