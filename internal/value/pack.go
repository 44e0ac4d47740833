package value

import "encoding/base64"

// Pack returns v in a form that JSON holds without loss: each text and each Bytes is a text with a letter before it.
func Pack(v Value) Value {
	return MapLeaves(v, func(leaf Value) Value {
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
	return MapLeaves(packed, func(leaf Value) Value {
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
