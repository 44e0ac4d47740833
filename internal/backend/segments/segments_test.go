package segments_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/segments"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func template(t testing.TB, text string) *expr.Template {
	t.Helper()
	compiled, err := expr.NewScope(expr.Fields{"args": expr.Any}).Template(text)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func vars(v value.Value) value.Object {
	return value.Object{{Name: "args", Value: value.Object{{Name: "v", Value: v}}}}
}

func TestBuild(t *testing.T) {
	const plain, spanning, refused = "a/${args.v}/z", "a/${segments(args.v)}/z", "refused"
	tests := []struct {
		template  string
		v         value.Value
		file, url string
	}{
		{plain, value.String("b c?#%2e"), "a/b c?#%2e/z", "a/b%20c%3F%23%252e/z"},
		{plain, value.Number("9007199254740993"), "a/9007199254740993/z", "a/9007199254740993/z"},
		{plain, value.String("v1..v2"), "a/v1..v2/z", "a/v1..v2/z"},
		{plain, value.String("b/c"), refused, "a/b%2Fc/z"},
		{plain, value.String(`b\c`), refused, "a/b%5Cc/z"},
		{plain, value.String("."), refused, refused},
		{plain, value.String(".."), refused, refused},
		{plain, value.String("../b"), refused, refused},
		{plain, value.String("..;b"), refused, refused},
		{plain, value.String("b\x00"), refused, refused},
		{plain, value.String(""), refused, refused},
		{plain, nil, refused, refused},
		{plain, value.List{value.String("b")}, refused, refused},
		{spanning, value.String("b c/d"), "a/b c/d/z", "a/b%20c/d/z"},
		{spanning, value.String("b/../c"), refused, refused},
		{spanning, value.String(`b\..\c`), refused, refused},
		{spanning, value.String("/b"), refused, refused},
		{spanning, value.String("b//c"), refused, refused},
		{spanning, nil, refused, refused},
		{plain, value.String(".env"), refused, "a/.env/z"},
		{spanning, value.String("b/.git/c"), refused, "a/b/.git/c/z"},
		{".github/a${args.v}", value.String(".md"), ".github/a.md", ".github/a.md"},
		{"a/.${args.v}", value.String(";b"), refused, "a/.%3Bb"},
	}
	for _, test := range tests {
		for i, escape := range []func(string) string{nil, url.PathEscape} {
			got, err := segments.Build(t.Context(), template(t, test.template), vars(test.v), escape)
			if err != nil {
				if e := tool.AsError(err); e.Code == tool.InvalidArguments && strings.HasPrefix(e.Message, "v ") {
					got = refused
				}
			}
			if want := []string{test.file, test.url}[i]; got != want {
				t.Errorf("%s with %q: got %q and %v, want %q", test.template, test.v, got, err, want)
			}
		}
	}
}

func FuzzAValueKeepsItsPlace(f *testing.F) {
	plain, spanning := template(f, "/a/${args.v}/z"), template(f, "/a/${segments(args.v)}/z")
	for _, seed := range []string{"b", "b/c", "..", "%2e%2e", "b?c#d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, template := range []*expr.Template{plain, spanning} {
			for _, escape := range []func(string) string{nil, url.PathEscape} {
				got, err := segments.Build(t.Context(), template, vars(value.String(text)), escape)
				if err != nil {
					continue
				}
				if path.Clean(got) != got || (template == plain && strings.Count(got, "/") != 3) {
					t.Fatalf("%q gave %q", text, got)
				}
				if u, err := url.Parse(got); escape != nil && (err != nil || u.Path != "/a/"+text+"/z") {
					t.Fatalf("%q gave the URL %q: %v", text, got, err)
				}
			}
		}
	})
}
