package postgres

import (
	"bytes"

	"github.com/postern-mcp/postern/internal/value"
)

// maxDimensions is PostgreSQL's own limit.
const maxDimensions = 6

// decodeArray reads an array as the server prints it: {{1,NULL},{"a b",c}}.
func decodeArray(text []byte, delimiter byte, element decoder) value.Value {
	r := arrayReader{rest: text, delimiter: delimiter, element: element}
	if bytes.HasPrefix(text, []byte("[")) { // Bounds that do not start at 1: [0:1]={a,b}.
		_, r.rest, _ = bytes.Cut(text, []byte("="))
	}
	if list, ok := r.list(1); ok && len(r.rest) == 0 {
		return list
	}
	return value.String(text)
}

type arrayReader struct {
	rest      []byte
	delimiter byte
	element   decoder
}

func (r *arrayReader) at(c byte) bool { return len(r.rest) > 0 && r.rest[0] == c }

func (r *arrayReader) take(c byte) bool {
	if !r.at(c) {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *arrayReader) list(dimension int) (value.Value, bool) {
	if dimension > maxDimensions || !r.take('{') {
		return nil, false
	}
	list := value.List{}
	for !r.take('}') {
		if len(list) > 0 && !r.take(r.delimiter) {
			return nil, false
		}
		item, ok := r.item(dimension)
		if !ok {
			return nil, false
		}
		list = append(list, item)
	}
	return list, true
}

func (r *arrayReader) item(dimension int) (value.Value, bool) {
	switch {
	case r.at('{'):
		return r.list(dimension + 1)
	case r.take('"'):
		return r.quoted()
	default:
		return r.bare()
	}
}

func (r *arrayReader) quoted() (value.Value, bool) {
	var text []byte
	for !r.take('"') {
		r.take('\\')
		if len(r.rest) == 0 {
			return nil, false
		}
		text, r.rest = append(text, r.rest[0]), r.rest[1:]
	}
	return r.element(text), true
}

func (r *arrayReader) bare() (value.Value, bool) {
	end := bytes.IndexAny(r.rest, string([]byte{r.delimiter, '}'}))
	if end <= 0 {
		return nil, false
	}
	text := r.rest[:end]
	r.rest = r.rest[end:]
	if string(text) == "NULL" {
		return nil, true
	}
	return r.element(text), true
}
