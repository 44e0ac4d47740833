package catalog

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Kind is the shape of a tool's result.
type Kind string

// The shapes of a result.
const (
	List Kind = "list"
	One  Kind = "one"
	// Document is Markdown by section, Text any text by lines, and Raw an upstream's content blocks.
	Document Kind = "document"
	Text     Kind = "text"
	Raw      Kind = "raw"
	// Auto is a reply in the shape that suits it: one item or a text, with any images beside it.
	Auto Kind = "auto"
)

// Returns says how a tool's result is made from its steps.
type Returns struct {
	Kind Kind
	// At picks the value. Nil means the last step's.
	At *expr.Expr
	// Fields rebuilds each item. Nil keeps it as it is.
	Fields expr.Map
	// Sensitive is for a write, whose result is recorded.
	Sensitive Sensitive
	// More tells the model how else to get what was left out.
	More *expr.Template

	// These are for lists, and Limit for a text too.

	Limit args.Paging
	Sums  []string
	Total *expr.Expr
	Next  *expr.Expr
}

func (r Returns) uses() Uses {
	return slices.Concat(r.At.Uses(), r.Fields.Uses(), r.More.Uses(), r.Total.Uses(), r.Next.Uses())
}

func loadReturns(t *Tool, n *yamldoc.Node, scope *expr.Scope) Returns {
	n = n.Only("kind", "at", "fields", "sensitive", "more", "limit", "sums", "total", "next")
	kind := loadKind(t, n.Get("kind"))
	r := Returns{
		Kind:   kind,
		At:     config.Compiled(n.Get("at"), scope.Expr),
		Fields: loadFields(n.Get("fields"), scope),
		More:   config.Compiled(n.Get("more"), scope.Template),
		Limit:  loadLimit(n.Get("limit"), kind),
		Sums:   loadNames(n.Get("sums")),
		Total:  config.Compiled(n.Get("total"), scope.Expr),
		Next:   config.Compiled(n.Get("next"), scope.Expr),
	}
	if r.Sensitive = loadSensitive(n.Get("sensitive"), r); t.ReadOnly && n.Get("sensitive") != nil {
		n.Entry("sensitive").Key.Errorf("a read's result is in no record and no log, so there is nothing to mask; remove `sensitive`")
	}
	suited := map[Kind]string{One: "at fields sensitive", Document: "at", Text: "at limit", Raw: "", Auto: ""}
	for _, key := range []string{"at", "fields", "sensitive", "limit", "sums", "total", "next"} {
		if keys, narrow := suited[kind]; narrow && n.Get(key) != nil && !slices.Contains(strings.Fields(keys), key) {
			n.Entry(key).Key.Errorf("`%s` does not apply to the kind %s; remove it, or set `kind: list`", key, kind)
		}
	}
	switch last := t.lastRequest(); {
	case last == nil || last.backend == nil:
	case (kind == Raw || kind == Auto) && !last.backend.Blocks:
		n.Get("kind").Errorf("%s passes on a reply as it is, and the last step is neither `mcp` nor `http`; choose another kind", kind)
	case (kind == Document || kind == Text) && last.backend.Database && n.Get("at") == nil:
		n.Get("kind").Errorf("rows are not a text; pick the column with `at`, such as steps.last.row.body")
	case kind == Document && !t.ReadOnly:
		n.Get("kind").Errorf("a write cannot be called again for a section; choose text or one")
	}
	return r
}

// loadKind returns "" for a kind that is at fault.
func loadKind(t *Tool, n *yamldoc.Node) Kind {
	if n != nil {
		return yamldoc.OneOf(n, "", List, One, Document, Text, Raw, Auto)
	}
	switch last := t.lastRequest(); {
	case !t.ReadOnly:
		return One
	case last == nil || last.backend == nil:
		return ""
	case last.backend.Database:
		return List
	default:
		return One
	}
}

// loadNames reads a list in which no name may repeat.
func loadNames(n *yamldoc.Node) []string {
	names := n.Texts()
	for i, item := range n.Items() {
		if names[i] != "" && slices.Contains(names[:i], names[i]) {
			item.Errorf("`%s` is listed twice; remove one", names[i])
		}
	}
	return names
}

// loadFields reads a mapping of expressions, or a list of names to keep.
func loadFields(n *yamldoc.Node, scope *expr.Scope) expr.Map {
	if n == nil {
		return nil
	}
	scope = scope.With("item", expr.Any)
	var fields expr.Map
	if n.IsMapping() {
		fields = spec.Expressions(n, scope)
	} else {
		for _, name := range loadNames(n) {
			fields = append(fields, expr.Branch{Name: name, Tree: expr.Path{"item", name}})
		}
	}
	if n.IsEmpty() {
		n.Errorf("no field is named; list those that the model needs, or remove `fields`")
	}
	return fields
}

func loadLimit(n *yamldoc.Node, kind Kind) args.Paging {
	const most = 10_000
	usualDefault, usualMax := 20, 100
	if kind == Text {
		usualDefault, usualMax = 200, 2000
	}
	n = n.Only("default", "max")
	given := n.Get("default").Int(0, 1, most)
	limit := args.Paging{Default: given, Max: n.Get("max").Int(max(given, usualMax), 1, most)}
	if given == 0 {
		limit.Default = min(usualDefault, limit.Max)
	}
	if limit.Default > limit.Max {
		n.Errorf("`default` is above `max`; lower it, or raise `max`")
		limit.Default = limit.Max
	}
	return limit
}
