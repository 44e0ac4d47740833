package gofunc

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// Field is a struct's field, under its name in JSON.
type Field struct {
	Name string
	Type reflect.Type
}

// Fields lists the fields of a struct that encoding/json fills.
func Fields(t reflect.Type) []Field {
	var fields []Field
	var whole [][]int // the fields that promote none of their own
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		within := func(outer []int) bool { return len(f.Index) > len(outer) && slices.Equal(f.Index[:len(outer)], outer) }
		if slices.ContainsFunc(whole, within) || (f.Anonymous && name == "" && Indirect(f.Type).Kind() == reflect.Struct) {
			continue
		}
		if whole = append(whole, f.Index); f.IsExported() && tag != "-" {
			fields = append(fields, Field{Name: cmp.Or(name, f.Name), Type: f.Type})
		}
	}
	return fields
}

// FieldType returns the type of the struct's field with just that name, or nil.
func FieldType(t reflect.Type, name string) reflect.Type {
	for _, field := range Fields(t) {
		if field.Name == name {
			return field.Type
		}
	}
	return nil
}

// Indirect is what a pointer type leads to.
func Indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// MayBeNil reports whether the type can show that it has no value.
func MayBeNil(t reflect.Type) bool {
	return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, t.Kind())
}

// TakesAnyJSON reports whether the type is `any`, or reads JSON by itself.
func TakesAnyJSON(t reflect.Type) bool {
	return t.Kind() == reflect.Interface || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// named returns v less the members that no field of t is named exactly for.
// encoding/json ignores case, so an unchecked "Cents" would otherwise replace
// the "cents" that the schema and the gates have seen.
func named(v value.Value, t reflect.Type) value.Value {
	if t = Indirect(t); TakesAnyJSON(t) {
		return v
	}
	list, isList := v.(value.List)
	object, isObject := v.(value.Object)
	switch kind := t.Kind(); {
	case isList && (kind == reflect.Slice || kind == reflect.Array):
		kept := make(value.List, len(list))
		for i, item := range list {
			kept[i] = named(item, t.Elem())
		}
		return kept
	case isObject && kind == reflect.Map:
		kept := make(value.Object, len(object))
		for i, member := range object {
			kept[i] = value.Field{Name: member.Name, Value: named(member.Value, t.Elem())}
		}
		return kept
	case isObject && kind == reflect.Struct:
		kept := value.Object{}
		for _, field := range Fields(t) {
			if member, found := object.Lookup(field.Name); found {
				kept = append(kept, value.Field{Name: field.Name, Value: named(member, field.Type)})
			}
		}
		return kept
	default:
		return v
	}
}
