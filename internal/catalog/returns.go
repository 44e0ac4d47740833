package catalog

import (
	"slices"
	"strconv"

	"github.com/postern-mcp/postern/internal/args"
	"github.com/postern-mcp/postern/internal/expr"
	"github.com/postern-mcp/postern/internal/yamldoc"
)

// Kind is the shape of a tool's result.
type Kind string

// The shapes of a result.
const (
	List Kind = "list"
	One  Kind = "one"
)

// Returns says how a tool's result is made from its steps.
type Returns struct {
	Kind Kind
	// At picks the value. Nil means the last step's.
	At *expr.Expr
	// Fields rebuilds each item. Nil keeps it as it is.
	Fields expr.Map
	// More tells the model how else to get what was left out.
	More *expr.Template

	// These are for lists.

	Limit args.Paging
	Sums  []string
	Total *expr.Expr
	Next  *expr.Expr
}

func (r Returns) uses() Uses {
	return slices.Concat(r.At.Uses(), r.Fields.Uses(), r.More.Uses(), r.Total.Uses(), r.Next.Uses())
}

func loadReturns(t *Tool, n *yamldoc.Node, scope *expr.Scope) Returns {
	n.Only("kind", "at", "fields", "more", "limit", "sums", "total", "next")
	r := Returns{
		Kind:   loadKind(t, n.Get("kind")),
		At:     compiled(n.Get("at"), scope.Expr),
		Fields: loadFields(n.Get("fields"), scope),
		More:   compiled(n.Get("more"), scope.Template),
		Limit:  loadLimit(n.Get("limit")),
		Sums:   n.Get("sums").Texts(),
		Total:  compiled(n.Get("total"), scope.Expr),
		Next:   compiled(n.Get("next"), scope.Expr),
	}
	for _, key := range []string{"limit", "sums", "total", "next"} {
		if entry := n.Entry(key); entry.Key != nil && r.Kind != List {
			entry.Key.Errorf("`%s` is for lists, and this tool returns %s; remove it, or set `kind: list`", key, r.Kind)
		}
	}
	return r
}

func loadKind(t *Tool, n *yamldoc.Node) Kind {
	usual := One
	if t.ReadOnly {
		usual = List
	}
	if slices.Contains([]string{"document", "text", "raw"}, n.Text()) {
		notSupported(n, "the kind "+n.Text())
		return usual
	}
	return yamldoc.OneOf(n, usual, List, One)
}

// loadFields reads a mapping of expressions, or a list of names to keep.
func loadFields(n *yamldoc.Node, scope *expr.Scope) expr.Map {
	if n == nil {
		return nil
	}
	scope = scope.With("item", expr.Any)
	var fields expr.Map
	if n.IsMapping() {
		fields = expressions(n, scope)
	} else {
		for _, item := range n.Items() {
			pick := compiled(item, func(name string) (*expr.Expr, error) { return scope.Expr("item[" + strconv.Quote(name) + "]") })
			if slices.ContainsFunc(fields, func(b expr.Branch) bool { return b.Name == item.Text() }) {
				item.Errorf("`%s` is listed twice; remove one", item.Text())
			}
			fields = append(fields, expr.Branch{Name: item.Text(), Tree: pick})
		}
	}
	if len(fields) == 0 {
		n.Errorf("no field is named; list those that the model needs, or remove `fields`")
	}
	return fields
}

func loadLimit(n *yamldoc.Node) args.Paging {
	const usualDefault, usualMax, most = 20, 100, 10_000
	n.Only("default", "max")
	given := n.Get("default").Int(0, 1, most)
	limit := args.Paging{Default: given, Max: n.Get("max").Int(max(given, usualMax), 1, most)}
	if given == 0 {
		limit.Default = min(usualDefault, limit.Max)
	}
	if limit.Default > limit.Max {
		n.Errorf("`default` is above `max`; lower it, or raise `max`")
	}
	return limit
}
