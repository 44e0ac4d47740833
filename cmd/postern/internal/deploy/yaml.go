package deploy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// toYAML keeps the order of keys and the spelling of numbers. A collection of plain values takes one line.
func toYAML(n *yamldoc.Node) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.RawText()}
	switch {
	case n.IsText():
		return text(n.RawText())
	case n.IsMapping():
		out.Kind = yaml.MappingNode
		for _, e := range n.Entries() {
			out.Content = append(out.Content, text(e.Name), toYAML(e.Value))
		}
	case n.IsList():
		out.Kind = yaml.SequenceNode
		for _, item := range n.Items() {
			out.Content = append(out.Content, toYAML(item))
		}
	case n.IsEmpty():
		out.Value = "null"
	}
	if out.Kind != yaml.ScalarNode && len(out.Content) <= 4 && !slices.ContainsFunc(out.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode }) {
		out.Style = yaml.FlowStyle
	}
	return out
}

// text is quoted wherever YAML 1.1, which Helm and kubectl read, would take it for something else.
func text(s string) *yaml.Node {
	n := encoded(s)
	n.Tag, n.Value = "!!str", s
	return n
}

// encoded is for Go values that are sure to encode.
func encoded(v any) *yaml.Node {
	n := &yaml.Node{}
	_ = n.Encode(v)
	return n
}

func format(n *yaml.Node) (string, error) {
	out, err := yaml.Dump(n, yaml.WithIndent(2), yaml.WithLineWidth(-1))
	return string(out), err
}

// same reports whether two values say the same, however they are laid out.
func same(a, b *yamldoc.Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.IsMapping() && b.IsMapping():
		return len(a.Entries()) == len(b.Entries()) && !slices.ContainsFunc(a.Entries(), func(e yamldoc.Entry) bool { return !same(e.Value, b.Get(e.Name)) })
	case a.IsList() && b.IsList():
		return slices.EqualFunc(a.Items(), b.Items(), same)
	case a.IsMapping() || b.IsMapping() || a.IsList() || b.IsList():
		return false
	default:
		return (a.IsEmpty() && b.IsEmpty()) || (a.IsText() == b.IsText() && a.RawText() == b.RawText())
	}
}

// comment keeps anyone's text on one line.
func comment(s string) string { return strings.Join(strings.Fields(s), " ") }
