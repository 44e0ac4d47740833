package args

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// path is the names and indexes that lead into a schema or a value.
type path []string

func (p path) with(tokens ...string) path { return slices.Concat(p, tokens) }

func (p path) String() string { return strings.Join(p, ".") }

func (p path) isUnder(other path) bool {
	return len(p) >= len(other) && slices.Equal(p[:len(other)], other)
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// fragment returns the path as a $ref writes it (RFC 6901, section 6).
func (p path) fragment() string {
	tokens := []string{"#"}
	for _, token := range p {
		tokens = append(tokens, url.PathEscape(pointerEscapes.Replace(token)))
	}
	return strings.Join(tokens, "/")
}

// find returns what the path leads to inside v.
func (p path) find(v value.Value) value.Value {
	for _, token := range p {
		switch container := v.(type) {
		case value.Object:
			v = container.Get(token)
		case value.List:
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(container) {
				return nil
			}
			v = container[i]
		default:
			return nil
		}
	}
	return v
}
