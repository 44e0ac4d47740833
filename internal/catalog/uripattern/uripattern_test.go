package uripattern_test

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/catalog/uripattern"
	"github.com/postern-mcp/postern/internal/value"
)

func parse(t *testing.T, text string) *uripattern.Pattern {
	t.Helper()
	p, err := uripattern.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestMatch(t *testing.T) {
	for _, c := range []struct{ pattern, uri, want string }{
		{"a://b", "a://b", `{}`},
		{"a://b.c", "a://bxc", ""},
		{"a://b/{x}", "a://b/c%20d+e", `{"x":"c d+e"}`},
		{"a://b/{x}", "a://b/%252e%252e", `{"x":"%2e%2e"}`},
		{"a://b/{x}", "a://b/c%2Fd", `{"x":"c/d"}`},
		{"a://b/{x}", "a://b/Café", `{"x":"Café"}`},
		{"a://b/{x}", "a://b/c/d", ""},
		{"a://b/{x}", "a://b/c?d", ""},
		{"a://b/{x}", "a://b/", ""},
		{"a://b/{x}", "a://b/100%", ""},
		{"a://b/{x}", "a://b/%ff", ""},
		{"a://b/{x}", "a://b/" + strings.Repeat("c", uripattern.LongestURI), ""},
		{"a://{x}.md", "a://v1.md.md", `{"x":"v1.md"}`},
		{"a://{x}/{+y}", "a://b/c/d%20e", `{"x":"b","y":"c/d e"}`},
		{"a://{+x}@{y}", "a://b/c@d@e", `{"x":"b/c@d","y":"e"}`},
		{"a://b?x={x}&y={y}", "a://b?x=1%262&y=3", `{"x":"1&2","y":"3"}`},
	} {
		got := ""
		if values, ok := parse(t, c.pattern).Match(c.uri); ok {
			got = string(value.JSON(values))
		}
		if got != c.want {
			t.Errorf("%s on %.40s: got %.80s, want %s", c.pattern, c.uri, got, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"policies/{x}":                      "scheme",
		"{x}://b":                           "scheme",
		"A://b":                             "lower-case",
		"a://b c":                           "percent-encode",
		"a://{x":                            "close each",
		"a://b{?x}":                         "not a variable",
		"a://{x-y}":                         "not a variable",
		"a://${args.x}":                     "not expressions",
		"a://{x}/{x}":                       "twice",
		"a://{x}-{y}":                       "put a / between",
		"a://{+x}/{+y}":                     "keep the + on one",
		"a://" + strings.Repeat("b", 9<<10): "shorten",
	} {
		if _, err := uripattern.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnyValuesComeBackAsTheyWent(t *testing.T) {
	p := parse(t, "a://{x}:{y}/{z}.md")
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.StringMatching(`[%25Ff/:.md+ ]{1,8}`))
		x, y, z := text.Draw(t, "x"), text.Draw(t, "y"), text.Draw(t, "z")
		got, _ := p.Match("a://" + escape(x) + ":" + escape(y) + "/" + escape(z) + ".md")
		want := value.Object{{Name: "x", Value: value.String(x)}, {Name: "y", Value: value.String(y)}, {Name: "z", Value: value.String(z)}}
		if !value.Equal(got, want) {
			t.Fatalf("got %s, want %s", value.JSON(got), value.JSON(want))
		}
	})
}

func FuzzPattern(f *testing.F) {
	f.Add("a://b/{x}/{+y}", "a://b/c%20/d/e")
	f.Add("a:b", "a:b")
	f.Fuzz(func(t *testing.T, text, uri string) {
		p, err := uripattern.Parse(text)
		if err != nil {
			return
		}
		values, ok := p.Match(uri)
		if plain := len(p.Variables()) == 0; plain && ok != (uri == text) || ok && len(values) != len(p.Variables()) {
			t.Fatalf("%q on %q gave %s, %t", text, uri, value.JSON(values), ok)
		}
	})
}
