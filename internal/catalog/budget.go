package catalog

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Budget bounds the calls of a tool, or a sum over them, within a window.
type Budget struct {
	// Name makes one budget of several tools' entries. It is empty for a tool's own.
	Name string
	// Sum is nil for a count of calls.
	Sum *expr.Expr
	// Counts names what is summed, however its expression is laid out.
	Counts string
	Max    value.Number
	Per    time.Duration
	// By gives the value that calls are counted under, across callers. Without it or ByAll, that is the caller.
	By *expr.Expr
	// CountsBy names By, as Counts does Sum.
	CountsBy string
	ByAll    bool

	declared *yamldoc.Node
}

const sensitiveSum = "`%s` is sensitive, and the audit chain shows what a budget counts; count `calls`, or drop `sensitive`"

func (l *loader) loadBudgets(t *Tool, n *yamldoc.Node, declared []args.Declared, scope *expr.Scope) (budgets []Budget) {
	if n != nil && n.IsEmpty() && !n.IsList() {
		n.Errorf("there is no budget here; add one, or write [] to lift the service's")
	}
	for _, item := range n.Items() {
		before := len(l.problems)
		b := loadBudget(item, declared, scope)
		if name := t.SensitivePreview.readBy(b.Sum); name != "" {
			item.Get("sum").Errorf(sensitiveSum, name)
		}
		if b.Name != "" && slices.ContainsFunc(budgets, func(other Budget) bool { return other.Name == b.Name }) {
			item.Get("name").Errorf("this tool has the budget %s already, and a call is counted once; add up the two in one `sum`, or choose another name", b.Name)
		} else if b.Name != "" && len(l.problems) == before {
			l.shareBudget(b)
		}
		budgets = append(budgets, b)
	}
	return budgets
}

func loadBudget(n *yamldoc.Node, declared []args.Declared, scope *expr.Scope) Budget {
	n = n.Only("name", "calls", "sum", "max", "per", "by")
	b := Budget{
		Name:     n.Get("name").Text(),
		Sum:      config.Compiled(n.Get("sum"), scope.Expr),
		Per:      n.Need("per", "give the window, such as 24h").Duration(time.Hour, time.Millisecond, config.Year),
		declared: n,
	}
	if name := n.Get("name"); name != nil && !config.PortableName.MatchString(b.Name) {
		name.Errorf("%q cannot name a budget; use at most 64 letters, digits, _ and -", b.Name)
	}
	switch by := n.Get("by"); {
	case by == nil || by.RawText() == "caller":
	case by.RawText() == "all":
		b.ByAll = true
	default:
		b.By = config.Compiled(by, scope.Expr)
	}
	if b.Sum != nil {
		b.Counts = b.Sum.Canonical()
	}
	if b.By != nil {
		b.CountsBy = b.By.Canonical()
	}
	for _, argument := range declared {
		if argument.Sensitive && Uses(b.Sum.Uses()).Touch("args", argument.Name) {
			n.Get("sum").Errorf(sensitiveSum, argument.Name)
		}
	}
	switch calls, sum := n.Get("calls"), n.Get("sum"); {
	case calls != nil && sum == nil && n.Get("max") == nil:
		b.Max = value.Int(calls.Int(1, 0, math.MaxInt32))
	case calls == nil && sum != nil:
		most := n.Need("max", "say how much the calls may add up to")
		b.Max, _ = most.Value().(value.Number)
		if exact, ok := b.Max.Decimal(); most != nil && (!ok || exact.Negative) {
			most.Errorf("this is not a number of zero or more; write one, without quotes")
		}
	default:
		n.Errorf("a budget counts one thing; write either `calls`, or `sum` and `max`")
	}
	return b
}

// shareBudget holds a named budget to the terms of its first entry. Only the two expressions are each tool's own.
func (l *loader) shareBudget(b Budget) {
	first, shared := l.budgets[b.Name]
	differs := func(what string) {
		b.declared.Errorf("the budget %s has %s at %s; make the two agree, or choose another name", b.Name, what, first.declared.Place())
	}
	switch {
	case !shared:
		l.budgets[b.Name] = b
	case (b.Sum == nil) != (first.Sum == nil):
		differs(map[bool]string{true: "`calls`", false: "`sum`"}[first.Sum == nil])
	case !value.Equal(b.Max, first.Max):
		differs("the limit " + string(first.Max))
	case b.Per != first.Per:
		differs("`per: " + first.declared.Get("per").RawText() + "`")
	case b.ByAll != first.ByAll || (b.By == nil) != (first.By == nil):
		differs("`by: " + cmp.Or(first.declared.Get("by").RawText(), "caller") + "`")
	}
}

// Whose evaluates By, which gives a text, a number or a list of them. It joins only
// the spellings that cannot be two customers: "aB" and "Ab", or "07" and "7", can.
func (b Budget) Whose(ctx context.Context, vars value.Object) (whose value.List, refusal error) {
	v, err := b.By.Optional(ctx, vars)
	parts, _ := v.(value.List)
	if len(parts) == 0 {
		parts = value.List{v}
	}
	for _, part := range parts {
		if !namesSomeone(part) {
			cause := cmp.Or(err, errors.New("budget.by is no text or number of 1 to 256 bytes, nor a list of them"))
			return nil, Named{Name: "budget", Expr: b.By}.refusal().Because(cause)
		}
		whose = append(whose, value.String(value.PlainText(part)))
	}
	return whose, nil
}
