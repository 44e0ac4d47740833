package importer

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

const lineWidth = 120

// page writes YAML as a person would: on one line what fits there, and long
// prose folded. An encoder chooses its style without knowing the line's length.
type page struct{ strings.Builder }

func (p *page) line(depth int, text string) { p.WriteString(strings.Repeat("  ", depth) + text + "\n") }

func (p *page) comment(depth int, text string) {
	for _, line := range wrap(Plain(text, longestDescription), lineWidth-2*depth-2) {
		p.line(depth, "# "+line)
	}
}

// block writes each field on a line of its own.
func (p *page) block(depth int, fields value.Object) {
	for _, field := range fields {
		p.entry(depth, scalar(field.Name, true)+":", field.Value)
	}
}

// item writes an item of a list, with each field on a line of its own.
func (p *page) item(depth int, fields value.Object) {
	var item page
	item.block(depth+1, fields)
	p.WriteString(strings.Repeat("  ", depth) + "- " + strings.TrimLeft(item.String(), " "))
}

// entry writes a value after its lead, which is a key or a dash.
func (p *page) entry(depth int, lead string, v value.Value) {
	short := inline(v, false)
	fits := 2*depth+len(lead)+1+len(short) <= lineWidth
	object, _ := v.(value.Object)
	list, _ := v.(value.List)
	text, _ := v.(value.String)
	switch {
	case fits:
		p.line(depth, lead+" "+short)
	case len(object) > 0 && lead == "-":
		p.item(depth, object)
	case len(object) > 0:
		p.line(depth, lead)
		p.block(depth+1, object)
	case len(list) > 0:
		p.line(depth, lead)
		for _, item := range list {
			p.entry(depth+1, "-", item)
		}
	case isProse(string(text)):
		p.line(depth, lead+" >-")
		for _, line := range wrap(string(text), lineWidth-2*depth-2) {
			p.line(depth+1, line)
		}
	default:
		p.line(depth, lead+" "+short)
	}
}

// isProse holds for a text that folding gives back unchanged.
func isProse(text string) bool { return strings.Contains(text, " ") && Plain(text, len(text)) == text }

func wrap(text string, width int) []string {
	var lines []string
	for word := range strings.SplitSeq(text, " ") {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func inline(v value.Value, inFlow bool) string {
	var parts []string
	switch v := v.(type) {
	case value.Object:
		for _, field := range v {
			parts = append(parts, scalar(field.Name, true)+": "+inline(field.Value, true))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case value.List:
		for _, item := range v {
			parts = append(parts, inline(item, true))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case value.String:
		return scalar(string(v), inFlow)
	default:
		return string(value.JSON(v))
	}
}

var (
	bare = regexp.MustCompile(`^[\pL/$_]`)
	// typed is the words that some version of YAML takes for other than text.
	typed = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n|_[\d_.].*)$`)
)

func scalar(text string, inFlow bool) string {
	visible := !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	breaks := strings.Contains(text+" ", ": ") || strings.Contains(text, " #") || strings.HasSuffix(text, " ") ||
		(inFlow && strings.ContainsAny(text, ",[]{}?:"))
	switch {
	case visible && !breaks && bare.MatchString(text) && !typed.MatchString(text):
		return text
	case visible && strings.ContainsAny(text, `"\`):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	default:
		return strconv.Quote(text) // YAML has each of Go's escapes.
	}
}
