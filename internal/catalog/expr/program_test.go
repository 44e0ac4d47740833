package expr_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
)

func TestAnExpressionKeepsItsTypesAndNotItsScope(t *testing.T) {
	const count, mostBytesEach = 500, 4 << 10
	compile := func(field expr.Type) *expr.Expr {
		e, err := expr.NewScope(expr.Fields{"row": expr.Record(expr.Fields{"name": field})}).Expr("row.name")
		if err != nil {
			t.Fatal(err)
		}
		return e
	}
	held := func() int {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return int(memory.HeapAlloc)
	}
	all := []*expr.Expr{compile(expr.Any)}
	before := held()
	for range count {
		all = append(all, compile(expr.String))
	}
	if each := (held() - before) / count; each > mostBytesEach {
		t.Errorf("each expression keeps %d bytes, want at most %d", each, mostBytesEach)
	}
	// Only a field of any type reads as null where it is absent.
	for i, e := range all {
		if _, err := e.Eval(t.Context(), value.Object{{Name: "row", Value: value.Object{}}}); errors.Is(err, expr.ErrAbsent) != (i > 0) {
			t.Fatalf("expression %d gave %v", i, err)
		}
	}
}
