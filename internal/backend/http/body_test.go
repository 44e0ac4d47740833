package http

import (
	"testing"
	"unicode/utf8"
)

var bodyCases = []struct {
	raw, contentType, want string
	isText                 bool
}{
	{"café", "", "café", true},
	{"\uFEFF{}", "application/json", "{}", true},
	{"\uFEFFcafé", "text/plain; charset=iso-8859-1", "café", true},
	{"caf\xe9", `text/plain; charset="ISO-8859-1"`, "café", true},
	{"\x93\xfa\x96\x7b", "text/csv; charset=shift_jis", "日本", true},
	{"\xff\xfe{\x00}\x00", "application/json", "{}", true},
	{"\x00{\x00}", "application/json; charset=utf-16be", "{}", true},
	{"café", "text/plain; charset=unheard-of", "café", true},
	{"caf\xe9", "application/problem+json", "caf\uFFFD", true},
	{"\x89PNG\r\n", "image/png", "", false},
	{"a\x00b", "text/plain", "", false},
}

func TestDecode(t *testing.T) {
	for _, c := range bodyCases {
		if got, isText := decode([]byte(c.raw), c.contentType); isText != c.isText || (isText && string(got) != c.want) {
			t.Errorf("%q as %s: got %q and %t, want %q and %t", c.raw, c.contentType, got, isText, c.want, c.isText)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range bodyCases {
		f.Add([]byte(c.raw), c.contentType)
	}
	f.Fuzz(func(t *testing.T, raw []byte, contentType string) {
		if text, isText := decode(raw, contentType); isText && !utf8.Valid(text) {
			t.Fatalf("got %q, which is not UTF-8", text)
		}
	})
}
