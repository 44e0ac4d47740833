package notify

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// shownRunes is how much of one value a chat shows, which keeps a message within every chat's limit.
const shownRunes = 500

// chatText puts each value in a code span, where markup means nothing.
func chatText(m Message) string {
	lines := []string{inert(m.Text)}
	for _, f := range shown(m.Fields) {
		lines = append(lines, fmt.Sprintf("%s: `%s`", f.Name, f.Value))
	}
	if m.Link != "" {
		lines = append(lines, m.Link)
	}
	return strings.Join(lines, "\n")
}

// shown returns the fields that have something to show, made inert.
func shown(fields []Field) (inertFields []Field) {
	for _, f := range fields {
		if value := inert(f.Value); value != "" {
			inertFields = append(inertFields, Field{f.Name, value})
		}
	}
	return inertFields
}

// Chat tools share no way to escape, and some find mentions and links even in a code span.
// So the characters that make them give way to look-alikes. In a card, {{ starts a function.
var (
	markup    = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "&", "＆", "`", "ˋ", `\`, "＼", "](", "] (", "//", "/∕", "{{", "{｛")
	domainDot = regexp.MustCompile(`[.。．｡](\pL)`)
)

// inert returns text as one short line that holds no mention and no link.
func inert(text string) string {
	line := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	line = domainDot.ReplaceAllString(markup.Replace(strings.TrimSpace(line)), "[.]$1")
	if runes := []rune(line); len(runes) > shownRunes {
		return string(runes[:shownRunes]) + "…"
	}
	return line
}
