package value

import "encoding/base64"

// Pack returns v in a form that JSON holds without loss: each text and each Bytes is a text with a letter before it.
func Pack(v Value) Value {
	return mapLeaves(v, func(leaf Value) Value {
		switch leaf := leaf.(type) {
		case String:
			return "s" + leaf
		case Bytes:
			return String("b" + base64.StdEncoding.EncodeToString(leaf))
		default:
			return leaf
		}
	})
}

// Unpack takes back what Pack returned.
func Unpack(packed Value) Value {
	return mapLeaves(packed, func(leaf Value) Value {
		text, isText := leaf.(String)
		switch {
		case !isText || text == "":
			return leaf
		case text[0] == 'b':
			data, _ := base64.StdEncoding.DecodeString(string(text[1:])) // Pack wrote it.
			return Bytes(data)
		default:
			return text[1:]
		}
	})
}

func mapLeaves(v Value, change func(Value) Value) Value {
	switch v := v.(type) {
	case List:
		items := make(List, len(v))
		for i, item := range v {
			items[i] = mapLeaves(item, change)
		}
		return items
	case Object:
		fields := make(Object, len(v))
		for i, field := range v {
			fields[i] = Field{Name: field.Name, Value: mapLeaves(field.Value, change)}
		}
		return fields
	default:
		return change(v)
	}
}
