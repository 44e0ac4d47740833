// Package value is the one data model between arguments, backends,
// expressions and results: JSON with exact numbers and ordered fields.
package value

import "slices"

// Value is a Bool, Number, String, Bytes, List or Object. Nil is null.
// Values are shared between goroutines, so none is changed once it is built.
type Value interface{ isValue() }

type (
	// Bool is true or false.
	Bool bool
	// Number is the text of a JSON number, so that no digit is ever lost.
	Number string
	// String is text.
	String string
	// Bytes is binary data from a backend. A model sees only the size of what is too long to be Shown.
	Bytes []byte
	// List is a JSON array.
	List []Value
	// Object is a JSON object that remembers the order of its fields.
	Object []Field
)

// Field is one member of an Object.
type Field struct {
	Name  string
	Value Value
}

func (Bool) isValue()   {}
func (Number) isValue() {}
func (String) isValue() {}
func (Bytes) isValue()  {}
func (List) isValue()   {}
func (Object) isValue() {}

// Lookup returns the named field, and whether it is there.
func (o Object) Lookup(name string) (Value, bool) {
	for _, field := range o {
		if field.Name == name {
			return field.Value, true
		}
	}
	return nil, false
}

// Get returns the named field, or null.
func (o Object) Get(name string) Value {
	v, _ := o.Lookup(name)
	return v
}

// Texts builds an object from names and their texts in turn.
func Texts(namesAndTexts ...string) Object {
	object := make(Object, 0, len(namesAndTexts)/2)
	for pair := range slices.Chunk(namesAndTexts, 2) {
		object = append(object, Field{Name: pair[0], Value: String(pair[1])})
	}
	return object
}

// With returns a copy of o in which the named field is v.
func (o Object) With(name string, v Value) Object {
	for i, field := range o {
		if field.Name == name {
			copied := slices.Clone(o)
			copied[i].Value = v
			return copied
		}
	}
	return append(slices.Clip(o), Field{Name: name, Value: v})
}

// Without returns a copy of o that lacks the named fields.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(f Field) bool { return slices.Contains(names, f.Name) })
}

// Strings returns the texts as a List.
func Strings(texts []string) List {
	list := make(List, len(texts))
	for i, text := range texts {
		list[i] = String(text)
	}
	return list
}

// Text returns v as it reads inside a sentence: a string without quotes, null
// as nothing, and anything else as JSON.
func Text(v Value) string {
	switch v := v.(type) {
	case nil:
		return ""
	case String:
		return string(v)
	case Number:
		return string(v)
	case Bytes:
		if text, short := v.Shown(); short {
			return string(text)
		}
		return string(JSON(v))
	default:
		return string(JSON(v))
	}
}

// Equal reports whether two values mean the same, whatever the order of their
// fields and the spelling of their numbers.
func Equal(a, b Value) bool {
	return Identical(a, b) || slices.Equal(Canonical(a), Canonical(b))
}

// Identical reports whether two values are also written the same. It encodes nothing.
func Identical(a, b Value) bool {
	switch a := a.(type) {
	case Object:
		b, is := b.(Object)
		return is && slices.EqualFunc(a, b, func(x, y Field) bool { return x.Name == y.Name && Identical(x.Value, y.Value) })
	case List:
		b, is := b.(List)
		return is && slices.EqualFunc(a, b, Identical)
	case Bytes:
		b, is := b.(Bytes)
		return is && slices.Equal(a, b)
	default:
		return a == b
	}
}
