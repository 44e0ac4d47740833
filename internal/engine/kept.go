package engine

import (
	"errors"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
)

// mostKept leaves room for the replies in a record of the chain.
const mostKept = 8 << 20

// Keep returns as much of the replies so far as the later stages of a task may read. It is nil if that is too much.
func (r *Run) Keep() value.Object {
	stage := r.Tool.Stage
	kept := value.Object{{Name: "steps", Value: only(r.Vars.Get("steps"), under("steps", stage.Keeps))}}
	if stage.MayBeResult && r.Last != nil {
		kept = kept.With("last", keepReply(r.Last))
	}
	if value.Size(value.Pack(kept)) > mostKept {
		return nil
	}
	return kept
}

// keepReply has all that a result is made of, but the fields, which are kept as `steps.last`.
func keepReply(reply *backend.Reply) value.Object {
	kept := value.Object{
		{Name: "value", Value: reply.Value}, {Name: "text", Value: value.String(reply.Text)}, {Name: "content", Value: reply.Content},
		{Name: "rows", Value: value.Bool(reply.Rows)}, {Name: "none", Value: value.Bool(reply.None)}, {Name: "not_json", Value: value.Bool(reply.NotJSON != nil)},
	}
	if reply.Items != nil {
		items, isList := reply.Items()
		kept = kept.With("items", items).With("is_list", value.Bool(isList))
	}
	return kept
}

func (r *Run) restore(kept value.Object) {
	replies, _ := kept.Get("steps").(value.Object)
	r.Set("steps", replies)
	// A look-up or an undo gets no earlier reply as Last, since there Last shows that its own request was answered.
	last, isKept := kept.Get("last").(value.Object)
	if !isKept || r.Tool.Stage == nil || r.Tool.Steps[0].Undoes != nil {
		return
	}
	is := func(name string) bool { return last.Get(name) == value.Bool(true) }
	r.Last = &backend.Reply{Value: last.Get("value"), Text: value.Text(last.Get("text")), Rows: is("rows"), None: is("none")}
	r.Last.Fields, _ = replies.Get("last").(value.Object)
	r.Last.Content, _ = last.Get("content").(value.List)
	if is("not_json") {
		r.Last.NotJSON = errors.New("the reply is not JSON")
	}
	if items, hasItems := last.Get("items").(value.List); hasItems {
		r.Last.Items = func() (value.List, bool) { return items, is("is_list") }
	}
}

// turnTo makes `steps.last` the reply of the step that an undo is for. It reports whether that step ran.
func (r *Run) turnTo(undo *catalog.Step) bool {
	replies, _ := r.Vars.Get("steps").(value.Object)
	reply, ran := replies.Lookup(undo.Undoes.ID)
	r.Set("steps", replies.With("last", reply))
	return ran || !undo.IfRan
}

// only drops the fields that none of the paths reads.
func only(v value.Value, paths catalog.Uses) value.Value {
	fields, isObject := v.(value.Object)
	if !isObject || slices.ContainsFunc(paths, func(p expr.Path) bool { return len(p) == 0 }) {
		return v
	}
	kept := value.Object{}
	for _, field := range fields {
		if inner := under(field.Name, paths); inner != nil {
			kept = append(kept, value.Field{Name: field.Name, Value: only(field.Value, inner)})
		}
	}
	return kept
}

// under returns the rest of each path that starts with the name.
func under(name string, paths catalog.Uses) (rests catalog.Uses) {
	for _, path := range paths {
		if path[0] == name {
			rests = append(rests, path[1:])
		}
	}
	return rests
}
