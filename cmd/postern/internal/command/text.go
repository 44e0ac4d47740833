package command

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

// indented lays valid JSON out for a person, with every digit kept.
func indented(compact jsontext.Value) string {
	text := compact.Clone()
	_ = text.Indent(jsontext.WithIndent("  "))
	return string(text)
}

// plainLines is terminal.Plain for a text of several lines.
func plainLines(text, indent string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = indent + terminal.Plain(line)
	}
	return strings.Join(lines, "\n")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
