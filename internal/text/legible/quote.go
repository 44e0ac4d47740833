package legible

import (
	"fmt"
	"regexp"
	"strings"
)

// misleading finds what could hide text where a host takes it for Markdown: a tag, an entity or a
// link's address. It also finds padding, which could push text to the start of a wrapped line.
var misleading = regexp.MustCompile(`<[A-Za-z!/?]|&(#|[A-Za-z0-9]+;)|\]\(| {9,}`)

var (
	escapes    = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	codePoints = strings.NewReplacer("U+", `\u{`, " ", "}")
)

// Quote is Runs for a place that has no markup. It returns one line, in quotes, with \n for a line
// break and \u{202E} for a character that would not show.
func Quote(text string) string {
	const isolate, endIsolate = "\u2067", "\u2069"
	var quoted strings.Builder
	for _, run := range Runs(text) {
		switch run.Kind {
		case lineBreak:
			quoted.WriteString(`\n`)
		case hidden:
			quoted.WriteString(codePoints.Replace(run.Text + " "))
		case rightToLeft:
			quoted.WriteString(isolate + escapes.Replace(run.Text) + endIsolate)
		default:
			quoted.WriteString(escapes.Replace(run.Text))
		}
	}
	return `"` + misleading.ReplaceAllStringFunc(quoted.String(), disarm) + `"`
}

func disarm(found string) string {
	sign := fmt.Sprintf(`\u{%04X}`, found[0])
	switch found[0] {
	case ' ':
		return strings.Repeat(sign, len(found))
	case ']':
		return `]\u{0028}`
	default:
		return sign + found[1:]
	}
}
