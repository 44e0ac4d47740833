package legible

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
)

func TestRunsShowWhatWouldBeHidden(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë 東京":                     "[{plain Zoë 東京}]",
		" a b ":                      "[{hidden U+0020} {plain a b} {hidden U+0020}]",
		"a\r\n\nb":                   "[{plain a} {hidden U+000D} {break \n} {break \n} {plain b}]",
		"\u2066\u00a0\u3164\u2800":   "[{hidden U+2066 U+00A0 U+3164 U+2800}]",
		"a\ufe0f\U000e0041\xff":      "[{plain a} {hidden U+FE0F U+E0041 U+FFFD}]",
		"אב גד 100 200":              "[{rtl אב גד} {plain  100 200}]",
		"e" + strings.Repeat("́", 5): "[{plain e" + strings.Repeat("́", 4) + "} {hidden U+0301}]",
	} {
		if got := fmt.Sprint(Runs(text)); got != want {
			t.Errorf("%+q gives %+q, want %+q", text, got, want)
		}
	}
}

func FuzzRunsLoseNothingAndHideNothing(f *testing.F) {
	f.Add("a\u202eb \n\tאב גד ١٢")
	f.Fuzz(func(t *testing.T, text string) {
		var whole []rune
		for _, r := range Runs(text) {
			if r.Kind != hidden {
				if r.Text != "\n" && strings.ContainsFunc(r.Text, func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) }) {
					t.Fatalf("%+q is shown as it is", r.Text)
				}
				whole = append(whole, []rune(r.Text)...)
				continue
			}
			for point := range strings.FieldsSeq(r.Text) {
				var r rune
				_, _ = fmt.Sscanf(point, "%U", &r)
				whole = append(whole, r)
			}
		}
		if got, want := string(whole), string([]rune(text)); got != want {
			t.Fatalf("got %+q, want %+q", got, want)
		}
	})
}
