package args

import (
	"cmp"
	"encoding/json"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern-mcp/postern/internal/value"
)

// kinds is a set of the kinds of JSON value.
type kinds uint8

const (
	nulls kinds = 1 << iota
	booleans
	integers
	fractions
	texts
	arrays
	objects
	allKinds = 1<<iota - 1
)

var kindsOfType = map[string]kinds{
	"null": nulls, "boolean": booleans, "integer": integers, "number": integers | fractions,
	"string": texts, "array": arrays, "object": objects,
}

// form is the kinds of value that a schema can accept, at every depth: all that
// coercion needs to know. It may admit more than the schema does, never less.
// A nil form admits anything.
type form struct {
	kinds kinds
	// format is the one that every text here has, if there is one.
	format      string
	fields      map[string]*form
	otherFields *form
	prefix      []*form
	otherItems  *form
}

func (f *form) admits(k kinds) bool { return f == nil || f.kinds&k != 0 }

// asksForNull reports whether null has a meaning of its own, other than "absent".
func (f *form) asksForNull() bool { return f != nil && f.kinds != allKinds && f.admits(nulls) }

func (f *form) field(name string) *form {
	if named, ok := f.fields[name]; ok {
		return named
	}
	return f.otherFields
}

func (f *form) item(i int) *form {
	if i < len(f.prefix) {
		return f.prefix[i]
	}
	return f.otherItems
}

// forms remembers each schema's form, since many references may share one.
type forms map[*jsonschema.Schema]*form

func (known forms) of(s *jsonschema.Schema) *form {
	if s == nil {
		return nil
	}
	if f, ok := known[s]; ok {
		return f
	}
	f := both(known.direct(s), known.of(s.Ref))
	for _, part := range s.AllOf {
		f = both(f, known.of(part))
	}
	for _, choices := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
		if len(choices) > 0 {
			some := &form{}
			for _, choice := range choices {
				some = either(some, known.of(choice))
			}
			f = both(f, some)
		}
	}
	known[s] = f
	return f
}

// direct returns the form that s gives by itself, without the schemas it combines.
func (known forms) direct(s *jsonschema.Schema) *form {
	f := &form{kinds: kindsOfSchema(s), fields: map[string]*form{}, otherItems: known.of(s.Items2020)}
	if s.Format != nil {
		f.format = s.Format.Name
	}
	for name, property := range s.Properties {
		f.fields[name] = known.of(property)
	}
	for _, item := range s.PrefixItems {
		f.prefix = append(f.prefix, known.of(item))
	}
	switch others := s.AdditionalProperties.(type) {
	case *jsonschema.Schema:
		f.otherFields = known.of(others)
	case bool:
		if !others {
			f.otherFields = &form{}
		}
	}
	for _, property := range s.PatternProperties {
		f.otherFields = either(f.otherFields, known.of(property))
	}
	return f
}

func kindsOfSchema(s *jsonschema.Schema) kinds {
	if s.Bool != nil && !*s.Bool {
		return 0
	}
	admitted := kinds(allKinds)
	if s.Types != nil {
		admitted = 0
		for _, name := range s.Types.ToStrings() {
			admitted |= kindsOfType[name]
		}
	}
	if s.Enum != nil {
		admitted &= kindsOfConstants(s.Enum.Values...)
	}
	if s.Const != nil {
		admitted &= kindsOfConstants(*s.Const)
	}
	return admitted
}

func kindsOfConstants(constants ...any) kinds {
	var found kinds
	for _, constant := range constants {
		switch constant := constant.(type) {
		case nil:
			found |= nulls
		case bool:
			found |= booleans
		case json.Number:
			found |= kindOf(value.Number(constant))
		case string:
			found |= texts
		case []any:
			found |= arrays
		default:
			found |= objects
		}
	}
	return found
}

// both returns the form of what a and b both admit.
func both(a, b *form) *form {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	f := &form{kinds: a.kinds & b.kinds, format: cmp.Or(a.format, b.format)}
	f.combineFields(a, b, both)
	f.combineItems(a, b, both)
	return f
}

// either returns the form of what a or b admits.
func either(a, b *form) *form {
	if a == nil || b == nil {
		return nil
	}
	// Only a side that admits the container has a say in its contents.
	sides := func(container kinds) (*form, *form, func(a, b *form) *form) {
		switch {
		case !a.admits(container):
			return b, b, first
		case !b.admits(container):
			return a, a, first
		default:
			return a, b, either
		}
	}
	f := &form{kinds: a.kinds | b.kinds}
	if a, b, _ := sides(texts); a.format == b.format {
		f.format = a.format
	}
	f.combineFields(sides(objects))
	f.combineItems(sides(arrays))
	return f
}

func first(a, _ *form) *form { return a }

func (f *form) combineFields(a, b *form, combine func(a, b *form) *form) {
	f.fields = map[string]*form{}
	for _, side := range []*form{a, b} {
		for name := range side.fields {
			if _, done := f.fields[name]; !done {
				f.fields[name] = combine(a.field(name), b.field(name))
			}
		}
	}
	f.otherFields = combine(a.otherFields, b.otherFields)
}

func (f *form) combineItems(a, b *form, combine func(a, b *form) *form) {
	for i := range max(len(a.prefix), len(b.prefix)) {
		f.prefix = append(f.prefix, combine(a.item(i), b.item(i)))
	}
	f.otherItems = combine(a.otherItems, b.otherItems)
}
