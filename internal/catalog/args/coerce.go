package args

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// coerce returns v, which lies inside depth containers, in the form that the
// schema asks for. What has no reading is left as it is, for validation to
// refuse. A fault is a limit that the coerced value would pass.
func (f *form) coerce(v value.Value, depth int, within value.Limits) (value.Value, *fault) {
	if f == nil {
		return v, nil
	}
	switch v := v.(type) {
	case value.String:
		return f.coerceText(v, depth, within)
	case value.Number:
		return f.coerceNumber(v, within)
	case value.List:
		return f.coerceList(v, depth, within)
	case value.Object:
		return f.coerceObject(v, depth, within)
	default:
		return v, nil
	}
}

// coerceText reads text as JSON where text itself has no place.
func (f *form) coerceText(text value.String, depth int, within value.Limits) (value.Value, *fault) {
	if f.admits(texts) {
		return text, nil
	}
	read, err := value.Parse([]byte(text), within)
	if refused, ok := errors.AsType[*value.ParseError](err); ok {
		if f.admits(kindsOfText(text)) && (refused.OverLimit || len(refused.Path) > 0) {
			return nil, &fault{at: refused.Path, complaint: refused.Reason}
		}
		return text, nil
	}
	if read == nil || !f.admits(kindOf(read)) {
		return text, nil
	}
	if depth+depthOf(read) > within.Nesting {
		return nil, &fault{complaint: fmt.Sprintf("is nested more than %d deep", within.Nesting)}
	}
	return f.coerce(read, depth, within)
}

func (f *form) coerceNumber(n value.Number, within value.Limits) (value.Value, *fault) {
	if f.admits(fractions) || !f.admits(integers) {
		return n, nil
	}
	whole, ok := n.Whole()
	if !ok {
		return n, nil
	}
	if len(whole) > within.NumberLength {
		return nil, &fault{complaint: fmt.Sprintf("has a number of more than %d characters", within.NumberLength)}
	}
	return whole, nil
}

func (f *form) coerceList(list value.List, depth int, within value.Limits) (value.Value, *fault) {
	coerced := make(value.List, len(list))
	for i, item := range list {
		var refused *fault
		if coerced[i], refused = f.item(i).coerce(item, depth+1, within); refused != nil {
			return nil, refused.under(strconv.Itoa(i))
		}
	}
	return coerced, nil
}

func (f *form) coerceObject(object value.Object, depth int, within value.Limits) (value.Value, *fault) {
	coerced := make(value.Object, 0, len(object))
	for _, field := range object {
		// A null stands for an absent property. If that is required, validation says so.
		if field.Value == nil && !f.fields[field.Name].admits(nulls) {
			continue
		}
		v, refused := f.field(field.Name).coerce(field.Value, depth+1, within)
		if refused != nil {
			return nil, refused.under(field.Name)
		}
		coerced = append(coerced, value.Field{Name: field.Name, Value: v})
	}
	return coerced, nil
}

func kindOf(v value.Value) kinds {
	switch v := v.(type) {
	case value.Bool:
		return booleans
	case value.Number:
		if _, whole := v.Whole(); whole {
			return integers
		}
		return fractions
	case value.String:
		return texts
	case value.List:
		return arrays
	case value.Object:
		return objects
	default:
		return nulls
	}
}

// kindsOfText tells from its first character what JSON text was meant to be.
func kindsOfText(text value.String) kinds {
	switch jsontext.Value(text).Kind() {
	case '[':
		return arrays
	case '{':
		return objects
	default:
		return integers | fractions
	}
}

func depthOf(v value.Value) int {
	deepest := 0
	switch v := v.(type) {
	case value.List:
		for _, item := range v {
			deepest = max(deepest, depthOf(item))
		}
	case value.Object:
		for _, field := range v {
			deepest = max(deepest, depthOf(field.Value))
		}
	default:
		return 0
	}
	return deepest + 1
}
