package expr_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
)

var templates = []struct{ text, json, message string }{
	{`plain {text} $5`, `"plain {text} $5"`, `plain {text} $5`},
	{`${x.price}`, `12.50`, `12.50`},
	{`${args.tags}`, `["b","a"]`, `["b","a"]`},
	{`${args.name}:${x.odd}`, `"Zoë:9007199254740993"`, `Zoë:9007199254740993`},
	{`No ${x.missing.id}.`, `null`, `No (none).`},
	{`No ${x.none}.`, `null`, `No (none).`},
	{`$${args.n} ${"$"}${args.n}`, `"${args.n} $3"`, `${args.n} $3`},
	{`${{"a": {"b": 1}}.a.b}}`, `"1}"`, `1}`},
	{`${"}\"" + '{'}`, `"}\"{"`, `}"{`},
	{`${r"\" + '''it's }'''}`, `"\\it's }"`, `\it's }`},
}

func TestTemplate(t *testing.T) {
	for _, test := range templates {
		template, err := newScope().Template(test.text)
		if err != nil {
			t.Errorf("%s: %v", test.text, err)
			continue
		}
		if v, err := template.Optional(t.Context(), variables(t)); err != nil || string(value.JSON(v)) != test.json {
			t.Errorf("%s: got %s, %v, want %s", test.text, value.JSON(v), err, test.json)
		}
		if got := template.Message(t.Context(), variables(t)); got != test.message {
			t.Errorf("%s: got the message %s, want %s", test.text, got, test.message)
		}
	}
	for _, text := range []string{"${args.n", "${}", `${"}`, "${args.m}"} {
		if _, err := newScope().Template(text); err == nil {
			t.Errorf("%s compiled", text)
		}
	}
}

func TestMessageIsBoundedAndKeepsValuesAsText(t *testing.T) {
	template, err := newScope().Template("No ${x}; ${1 / 0}.")
	if err != nil {
		t.Fatal(err)
	}
	got := template.Message(t.Context(), value.Object{{Name: "x", Value: value.String(strings.Repeat("${args.n}", 9999))}})
	if len(got) > 520 || !strings.HasPrefix(got, "No ${args.n}") || !strings.HasSuffix(got, "; (none).") {
		t.Errorf("got %d bytes: %.600s", len(got), got)
	}
}

func TestMapLeavesOutWhatIsAbsent(t *testing.T) {
	tree := expr.Map{
		{Name: "null", Tree: expr.Path{"x", "none"}},
		{Name: "under", Tree: expr.Path{"x", "price", "cents"}},
		{Name: "price", Tree: expr.Path{"x", "price"}},
		{Name: "nested", Tree: expr.Map{{Name: "off", Tree: expr.Constant{Value: value.Bool(false)}}}},
	}
	got, err := tree.Object(t.Context(), variables(t))
	if want := `{"price":12.50,"nested":{"off":false}}`; err != nil || string(value.JSON(got)) != want {
		t.Errorf("got %s, %v, want %s", value.JSON(got), err, want)
	}
}

func FuzzTemplate(f *testing.F) {
	for _, test := range templates {
		f.Add(test.text)
	}
	for row := range strings.Lines(evaluations) {
		text, _, _ := strings.Cut(row, " => ")
		f.Add("${" + text + "}")
	}
	f.Add(`${merge(x.object, {"a": [caller.email, steps.?skipped.row.orValue(1)]})} ${true ? caller.?email : steps.?skipped.row.id}`)
	scope, vars := newScope(), variables(f)
	f.Fuzz(func(t *testing.T, text string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if template, err := scope.Template(text); err == nil {
			template.Message(ctx, vars)
			request, err := scope.For(expr.Spelled).Template(text)
			if err != nil {
				t.Fatalf("in a request: %v", err)
			}
			_, _ = request.Optional(ctx, vars) // It may refuse, and must not panic.
		}
		escaped, err := scope.Template(strings.ReplaceAll(text, "${", "$${"))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := escaped.Optional(t.Context(), vars); got != value.String(text) {
			t.Errorf("escaped, got %q, want %q", got, text)
		}
	})
}

func FuzzFormatKeepsDigits(f *testing.F) {
	f.Add("%.2f of %d%%, ")
	f.Add("%.200f %e %")
	const digits = "9007199254740993.5"
	e, err := expr.NewScope(expr.Fields{"text": expr.String, "n": expr.Any}).Expr(`("%s " + text).format([n, n, n])`)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := e.Eval(t.Context(), value.Texts("text", text).With("n", value.Number(digits)))
		if err == nil && !strings.HasPrefix(value.Text(got), digits+" ") {
			t.Errorf("got %q", got)
		}
	})
}
