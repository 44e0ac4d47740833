package catalog

import (
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/legible"
)

// refuseHiddenInTool checks all of a tool or a step but the requests, which only a
// backend reads. SQL is checked, since a statement can select a text of its own.
func refuseHiddenInTool(n *yamldoc.Node) {
	if !n.IsMapping() {
		return
	}
	for _, entry := range n.Entries() {
		switch entry.Name {
		case "http", "mcp", "file":
		case "preview", "settle", "undo":
			refuseHiddenInTool(entry.Value)
		case "steps":
			for _, step := range entry.Value.Items() {
				refuseHiddenInTool(step)
			}
		default:
			refuseHidden(entry.Value)
		}
	}
}

// refuseHidden checks every key and text under the nodes.
func refuseHidden(nodes ...*yamldoc.Node) {
	for _, n := range nodes {
		for part := range n.All() {
			if at := legible.Concealed(part.RawText()); at >= 0 {
				hidden, _ := utf8.DecodeRuneInString(part.RawText()[at:])
				part.At(at).Breaks(rule.HiddenCharacters,
					"this text holds %U, which a model reads and a reviewer cannot see; remove it, or type the text again", hidden)
			}
		}
	}
}
