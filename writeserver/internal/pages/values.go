package pages

import (
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/text/legible"
	"github.com/postern-mcp/postern/internal/value"
)

// node is a value as a template shows it.
type node struct {
	// Name is that of the field which holds it, if one does.
	Name string
	// Kind is object, list, text, number or word.
	Kind     string
	Text     string
	Children []node
	// Ambiguous is set for a text that would pass for a value of another type.
	Ambiguous bool
}

func nodeOf(v value.Value) node {
	switch v := v.(type) {
	case value.Object:
		children := make([]node, len(v))
		for i, field := range v {
			children[i] = nodeOf(field.Value)
			children[i].Name = field.Name
		}
		return branch("object", children, "no fields")
	case value.List:
		children := make([]node, len(v))
		for i, item := range v {
			children[i] = nodeOf(item)
		}
		return branch("list", children, "no items")
	case value.String:
		if v == "" {
			return node{Kind: "word", Text: "empty text"}
		}
		return node{Kind: "text", Text: string(v), Ambiguous: jsontext.Value(v).IsValid(value.Lenient)}
	case value.Number:
		return node{Kind: "number", Text: string(v)}
	default:
		return node{Kind: "word", Text: string(value.JSON(v))}
	}
}

func branch(kind string, children []node, ifEmpty string) node {
	if len(children) == 0 {
		return node{Kind: "word", Text: ifEmpty}
	}
	return node{Kind: kind, Children: children}
}

// nodeOfJSON reads a part of a record, which passed the limits of its day. What cannot be read shows as its text.
func nodeOfJSON(text []byte) node {
	v, err := value.Parse(text, value.Limits{Nesting: 256, NumberLength: math.MaxInt32, Exponent: math.MaxInt16})
	if err != nil {
		v = value.String(text)
	}
	return nodeOf(v)
}

// Hides reports whether any character in the value had to be made visible.
func (n node) Hides() bool {
	return legible.Hides(n.Name) || legible.Hides(n.Text) || slices.ContainsFunc(n.Children, node.Hides)
}
