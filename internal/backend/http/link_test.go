package http

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/value"
)

var linkCases = map[string]struct{ header, want string }{
	"none":             {``, `{}`},
	"two links":        {`<https://a.test/x?page=2&n=5>; rel="next", </x>; rel=last`, `{"next":{"url":"https://a.test/x?page=2&n=5","query":{"page":"2","n":"5"}},"last":{"url":"/x","query":{}}}`},
	"marks in the URL": {`<?f=a,b;c>; rel=next`, `{"next":{"url":"?f=a,b;c","query":{"f":"a,b;c"}}}`},
	"marks in a title": {`<a>; title="x\", <b>; rel=prev;"; rel=next`, `{"next":{"url":"a","query":{}}}`},
	"two relations":    {"<a>\t;REL = \"Next LAST\"", `{"next":{"url":"a","query":{}},"last":{"url":"a","query":{}}}`},
	"the first wins":   {`<?p=1&p=2>; rel=next; rel=prev, <b>; rel=next`, `{"next":{"url":"?p=1&p=2","query":{"p":"1"}}}`},
	"escapes":          {`<?a%5Bb%5D=x%2By+z&c=100%#d=1>; rel=next`, `{"next":{"url":"?a%5Bb%5D=x%2By+z&c=100%#d=1","query":{"a[b]":"x+y z","c":"100%"}}}`},
	"another resource": {`<a>; rel=next; anchor="/other"`, `{}`},
	"after bad ones":   {`junk; rel=prev,, <a>, <b>; crossorigin; rel=next`, `{"next":{"url":"b","query":{}}}`},
	"never closed":     {`<a; rel=next`, `{}`},
}

func TestLinks(t *testing.T) {
	for name, c := range linkCases {
		if got := string(value.JSON(parseLinks(c.header))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestALinkCarriesAnyToken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		token, title := rapid.String().Draw(t, "token"), rapid.StringOf(rapid.RuneFrom([]rune(`<>;,"\= rel`))).Draw(t, "title")
		header := fmt.Sprintf(`</a>; title=%q; rel=prev, </a?t=%s>; title=%[1]q; rel="next"`, title, url.QueryEscape(token))
		next, _ := parseLinks(header).Get("next").(value.Object)
		query, _ := next.Get("query").(value.Object)
		if got := query.Get("t"); got != value.String(token) {
			t.Fatalf("got %q from %s", got, header)
		}
	})
}

func FuzzLinks(f *testing.F) {
	for _, c := range linkCases {
		f.Add(c.header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		seen := map[string]bool{"": true}
		for _, link := range parseLinks(header) {
			target := value.Text(link.Value.(value.Object).Get("url"))
			if seen[link.Name] || len(seen) > mostFields || !strings.Contains(header, target) || strings.Contains(target, ">") {
				t.Fatalf("got the relation %q with the URL %q", link.Name, target)
			}
			seen[link.Name] = true
		}
	})
}
