package value

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

type style int

const (
	exact style = iota
	forModel
	canonical
)

// JSON encodes v as it is, for a backend or a store. Bytes become base64.
func JSON(v Value) []byte { return exact.encode(v) }

// AppendJSON is JSON at the end of out.
func AppendJSON(out []byte, v Value) []byte { return exact.append(out, v) }

// ForModel encodes v for a result: null fields are left out, long binary data is a
// size, and a number that a double would change is a string of its digits.
func ForModel(v Value) []byte { return forModel.encode(v) }

// Canonical encodes equal values as equal bytes, for hashing. Unlike RFC 8785
// it does not round numbers, since 2^53 and 2^53+1 are different payments.
func Canonical(v Value) []byte { return canonical.encode(v) }

// Size is the length of ForModel(v).
func Size(v Value) int {
	scratch, _ := scratches.Get().(*[scratchBytes]byte)
	defer scratches.Put(scratch)
	return len(forModel.append(scratch[:0], v))
}

// scratchBytes holds most texts, which then need not be grown a step at a time.
const scratchBytes = 32 << 10

var scratches = sync.Pool{New: func() any { return new([scratchBytes]byte) }}

func (s style) encode(v Value) []byte {
	scratch, _ := scratches.Get().(*[scratchBytes]byte)
	defer scratches.Put(scratch)
	text := s.append(scratch[:0], v)
	if len(text) > scratchBytes {
		return text // It has moved out of the scratch.
	}
	return slices.Clone(text)
}

func (s style) append(out []byte, v Value) []byte {
	switch v := v.(type) {
	case Bool:
		return strconv.AppendBool(out, bool(v))
	case Number:
		return s.appendNumber(out, v)
	case String:
		return appendString(out, string(v))
	case Bytes:
		if text, short := v.Shown(); short && s == forModel {
			return appendString(out, string(text))
		}
		if s == forModel {
			return s.appendObject(out, Object{{Name: "binary_bytes", Value: Int(len(v))}})
		}
		return appendString(out, base64.StdEncoding.EncodeToString(v))
	case List:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = s.append(out, item)
		}
		return append(out, ']')
	case Object:
		return s.appendObject(out, v)
	default:
		return append(out, "null"...)
	}
}

func (s style) appendNumber(out []byte, n Number) []byte {
	switch {
	case s == canonical:
		return append(out, n.canonical()...)
	case s == forModel && !n.fitsDouble():
		return appendString(out, string(n))
	default:
		return append(out, n...)
	}
}

func (s style) appendObject(out []byte, o Object) []byte {
	if s == canonical {
		o = slices.Clone(o)
		slices.SortStableFunc(o, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	}
	out = append(out, '{')
	start := len(out)
	for _, field := range o {
		if s == forModel && field.Value == nil {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = append(appendString(out, field.Name), ':')
		out = s.append(out, field.Value)
	}
	return append(out, '}')
}

func appendString(out []byte, text string) []byte {
	// The only error is invalid UTF-8, which is written as U+FFFD all the same.
	out, _ = jsontext.AppendQuote(out, text)
	return out
}
