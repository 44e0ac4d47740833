package notify

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// shownRunes is how much of one value a chat shows. The structured field has all of it.
const shownRunes = 500

// chatText puts each value in a code span, where markup means nothing.
func chatText(m Message) string {
	lines := []string{inert(m.Text)}
	for _, f := range m.Fields {
		if value := inert(f.Value); value != "" {
			lines = append(lines, fmt.Sprintf("%s: `%s`", inert(f.Name), value))
		}
	}
	if m.Link != "" {
		lines = append(lines, m.Link)
	}
	return strings.Join(lines, "\n")
}

// Chat tools share no way to escape, and some find mentions and links even in
// a code span. So the characters that make them give way to look-alikes.
var (
	markup    = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "&", "＆", "`", "ˋ", `\`, "＼", "](", "] (", "//", "/∕")
	domainDot = regexp.MustCompile(`[.。．｡](\pL)`)
)

// inert returns text as one short line that holds no mention and no link.
func inert(text string) string {
	var shown []rune
	for _, r := range text {
		if len(shown) == shownRunes {
			shown = append(shown, '…')
			break
		}
		if !unicode.IsPrint(r) {
			r = ' '
		}
		shown = append(shown, r)
	}
	return domainDot.ReplaceAllString(markup.Replace(strings.TrimSpace(string(shown))), "[.]$1")
}
