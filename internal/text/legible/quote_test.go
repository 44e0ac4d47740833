package legible_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/text/legible"
)

var quoted = map[string]string{
	"":                         `""`,
	"Tom & Zoë owe 5 < 6":      `"Tom & Zoë owe 5 < 6"`,
	"x\"\n- cents: 1":          `"x\"\n- cents: 1"`,
	`\n \u{202E}`:              `"\\n \\u{202E}"`,
	"a\u202e\u200bb\r\x1b":     `"a\u{202E}\u{200B}b\u{000D}\u{001B}"`,
	"a\u2028\U000E0041 ":       `"a\u{2028}\u{E0041}\u{0020}"`,
	"a<!-- b --> &rlm; [c](d)": `"a\u{003C}!-- b --> \u{0026}rlm; [c]\u{0028}d)"`,
	"a         b":              `"a` + strings.Repeat(`\u{0020}`, 9) + `b"`,
	"1 שלום 2":                 "\"1 \u2067שלום\u2069 2\"",
}

func TestQuote(t *testing.T) {
	for text, want := range quoted {
		if got := legible.Quote(text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

// A reader who knows the escapes gets the whole text back, and so no two texts read alike.
func FuzzQuote(f *testing.F) {
	for text := range quoted {
		f.Add(text)
	}
	escape := regexp.MustCompile(`\\u\{[0-9A-F]+\}|\\.`)
	f.Fuzz(func(t *testing.T, text string) {
		shown := strings.NewReplacer("\u2067", "", "\u2069", "").Replace(legible.Quote(text))
		read := escape.ReplaceAllStringFunc(shown[1:len(shown)-1], func(found string) string {
			if point, err := strconv.ParseInt(strings.Trim(found, `\u{}`), 16, 32); err == nil {
				return string(rune(point))
			}
			return strings.Replace(found[1:], "n", "\n", 1)
		})
		if strings.Contains(shown, "\n") || legible.Hides(shown) || (utf8.ValidString(text) && read != text) {
			t.Errorf("%q is shown as %q, which reads as %q", text, shown, read)
		}
	})
}
