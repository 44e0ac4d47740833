package http

import (
	"net/http"
	"testing"
	"time"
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

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	const absent = -1
	for _, c := range []struct {
		retryAfter, date string
		want             int
	}{
		{"7", "", 7}, {"0.2", "", 1}, {"-5", "", 0}, {"1e99", "", 604800},
		{at(time.Minute), "", 60}, {at(-time.Minute), "", 0}, {at(time.Hour + time.Minute), at(time.Hour), 60},
		{"", "", absent}, {"soon", "", absent}, {"NaN", "", absent},
	} {
		got, ok := retryAfter(http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}, now)
		if !ok {
			got = absent
		}
		if got != c.want {
			t.Errorf("%q: got %d, want %d", c.retryAfter, got, c.want)
		}
	}
}
