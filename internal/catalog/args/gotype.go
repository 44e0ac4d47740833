package args

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/gofunc"
)

// FitsInto checks that a Go type can hold what a call may send for the named argument.
func (s *Schema) FitsInto(name string, t reflect.Type) error {
	a := s.byName[name]
	if mayLack := (a.Optional && !a.hasDefault) || a.form.asksForNull(); mayLack && !gofunc.MayBeNil(t) {
		return fmt.Errorf("`%s` may have no value, which its %s cannot show; make the field a *%[2]s", name, t)
	}
	return a.form.fitsInto(name, t)
}

func (f *form) fitsInto(name string, t reflect.Type) error {
	t = gofunc.Indirect(t)
	switch {
	case t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64:
		return fmt.Errorf("a %s would round `%s`; make the field an int64 or a json.Number", t, name)
	case f == nil || f.kinds == allKinds || gofunc.TakesAnyJSON(t):
		return nil
	}
	for _, need := range goTypes {
		if f.admits(need.kind) && kindsHeldBy(t)&need.kind == 0 {
			return fmt.Errorf("`%s` may be %s, which its %s cannot hold; make the field %s", name, need.what, t, need.fix)
		}
	}
	switch {
	case f.admits(arrays):
		return f.otherItems.fitsInto(name+"[]", t.Elem())
	case f.admits(objects):
		return f.fieldsFitInto(name, t)
	default:
		return nil
	}
}

func (f *form) fieldsFitInto(name string, t reflect.Type) error {
	for _, property := range slices.Sorted(maps.Keys(f.fields)) {
		var into reflect.Type
		if t.Kind() == reflect.Map {
			into = t.Elem()
		} else if into = gofunc.FieldType(t, property); into == nil {
			return fmt.Errorf("no field takes `%s.%s`; add one with the tag `json:%[2]q`", name, property)
		}
		if err := f.fields[property].fitsInto(name+"."+property, into); err != nil {
			return err
		}
	}
	if t.Kind() == reflect.Map {
		return f.otherFields.fitsInto(name+".*", t.Elem())
	}
	return nil
}

var goTypes = []struct {
	kind      kinds
	what, fix string
}{
	{booleans, "true or false", "a bool"},
	{fractions, "a fraction", "a json.Number"},
	{integers, "an integer", "an int64"},
	{texts, "a text", "a string"},
	{arrays, "a list", "a slice"},
	{objects, "an object", "a struct or a map"},
}

func kindsHeldBy(t reflect.Type) kinds {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[json.Number]():
		return integers | fractions
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return texts
	case t.Kind() == reflect.Bool:
		return booleans
	case zero.CanInt() || zero.CanUint():
		return integers
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return texts | arrays // A []byte reads base64.
	case t.Kind() == reflect.Slice:
		return arrays
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return objects
	default:
		return 0
	}
}
