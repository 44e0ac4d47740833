package value

import "slices"

// Rewrite returns v with each text, number, binary id and field name put through rewrite.
// A number that it changes becomes text. What it leaves alone is not copied.
func Rewrite(v Value, rewrite func(string) string) Value {
	v, _ = rewritten(v, rewrite)
	return v
}

func rewritten(v Value, rewrite func(string) string) (_ Value, changed bool) {
	switch v := v.(type) {
	case String, Number:
		if text := rewrite(Text(v)); text != Text(v) {
			return String(text), true
		}
	case Bytes:
		if shown, short := v.Shown(); short {
			if text := rewrite(string(shown)); text != string(shown) {
				return String(text), true
			}
		}
	case List:
		if items, changed := replaced(v, func(item Value) (Value, bool) { return rewritten(item, rewrite) }); changed {
			return items, true
		}
	case Object:
		fields, changed := replaced(v, func(field Field) (Field, bool) {
			name := rewrite(field.Name)
			item, changed := rewritten(field.Value, rewrite)
			return Field{Name: name, Value: item}, changed || name != field.Name
		})
		if changed {
			return fields, true
		}
	}
	return v, false
}

// replaced copies the items at the first that changes.
func replaced[S ~[]T, T any](items S, replace func(T) (T, bool)) (_ S, copied bool) {
	for i, item := range items {
		if next, changed := replace(item); changed {
			if !copied {
				items, copied = slices.Clone(items), true
			}
			items[i] = next
		}
	}
	return items, copied
}

// MapLeaves returns a copy of v in which change has replaced all that is neither a list nor an object.
func MapLeaves(v Value, change func(Value) Value) Value {
	switch v := v.(type) {
	case List:
		items := make(List, len(v))
		for i, item := range v {
			items[i] = MapLeaves(item, change)
		}
		return items
	case Object:
		fields := make(Object, len(v))
		for i, field := range v {
			fields[i] = Field{Name: field.Name, Value: MapLeaves(field.Value, change)}
		}
		return fields
	default:
		return change(v)
	}
}
