package engine

import (
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
)

// Keep returns as much of the replies so far as the later stages of a task may read.
func (r *Run) Keep() value.Object {
	stage := r.Tool.Stage
	kept := value.Object{{Name: "steps", Value: only(r.Vars.Get("steps"), under("steps", stage.Keeps))}}
	if stage.MayBeResult && r.Last != nil {
		kept = kept.With("last", value.Object{
			{Name: "value", Value: r.Last.Value}, {Name: "rows", Value: value.Bool(r.Last.Rows)}, {Name: "text", Value: value.String(r.Last.Text)},
		})
	}
	return kept
}

func (r *Run) restore(kept value.Object) {
	replies, _ := kept.Get("steps").(value.Object)
	r.Set("steps", replies)
	// A look-up or an undo has no result, and takes a Last for the sign that its own request was answered.
	if last, isKept := kept.Get("last").(value.Object); isKept && r.Tool.Stage != nil && r.Tool.Steps[0].Undoes == nil {
		r.Last = &backend.Reply{Value: last.Get("value"), Rows: last.Get("rows") == value.Bool(true), Text: value.Text(last.Get("text"))}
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
