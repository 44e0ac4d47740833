package expr_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
)

func TestAnArgumentAloneReadsAsItDoesInAProgram(t *testing.T) {
	eval := func(text string, vars value.Object) string {
		e, err := newScope().Expr(text)
		if err != nil {
			t.Fatal(err)
		}
		v, err := e.Eval(t.Context(), vars)
		return fmt.Sprintf("%s, absent %t, failed %t", value.JSON(v), errors.Is(err, expr.ErrAbsent), err != nil)
	}
	for _, text := range []string{
		`{}`, `{"args":null}`, `{"args":{}}`, `{"args":{"n":null,"note":null,"tags":null}}`,
		`{"args":{"n":-0,"note":12.50,"tags":[]}}`, `{"args":{"n":100000000000000000000,"note":{"b":[1.0,null],"a":""},"tags":["b"]}}`,
	} {
		parsed, err := value.Parse([]byte(text), value.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"args.n", "args.note", "args.tags"} {
			if got, want := eval(name, parsed.(value.Object)), eval("["+name+"][0]", parsed.(value.Object)); got != want {
				t.Errorf("%s of %s: got %s, want %s", name, text, got, want)
			}
		}
	}
}
