package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// loadWithUndo reads one of a tool's own requests, with the keys that only a write's step has.
func (s *stepLoader) loadWithUndo(n *yamldoc.Node, scope *expr.Scope) *Step {
	earlier, before := maps.Clone(s.replies), len(s.problems)
	step := s.loadRequest(n, scope)
	if s.onlyReads {
		return step
	}
	if step.Credential == nil || step.backend == nil {
		// An undo and a look-up go where their step went, so they would repeat its fault.
		defer s.dropRepeats(before, len(s.problems))
	}
	step.settle = s.loadSettle(s.tool, s.keys, placedAs(n, n.Get("settle")), s.declared, scope, earlier)
	if undo := n.Get("undo"); undo != nil {
		step.ID, step.meant = cmp.Or(step.ID, unnamed(len(s.tool.Steps))), true
		if step.Undo = s.loadUndo(step, n, scope); step.change() == spec.Never && step.backend != nil {
			undo.Errorf("this step is `safe`, so it has nothing to undo; remove one of the two")
		}
	}
	return step
}

// dropRepeats drops each later problem that says what one of those in a range has said.
func (l *loader) dropRepeats(from, to int) {
	kept := slices.DeleteFunc(l.problems[to:], func(later Problem) bool {
		return slices.ContainsFunc(l.problems[from:to], func(p Problem) bool { return p.Message == later.Message })
	})
	l.problems = l.problems[:to+len(kept)]
}

// unnamed is the id of a step that needs one and was given none. No expression can spell it.
func unnamed(index int) string { return fmt.Sprint("step ", index+1) }

// loadUndo lets an undo read the replies up to its own step's, which is `steps.last`.
func (s *stepLoader) loadUndo(of *Step, stepKeys *yamldoc.Node, scope *expr.Scope) *Step {
	n := stepKeys.Get("undo")
	if requests := slices.DeleteFunc(slices.Clone(actionKeys), func(key string) bool { return n.Get(key) == nil }); n.IsList() || len(requests) > 1 {
		n.Errorf("an `undo` is one request, since two could not succeed or fail as one; keep one of them")
		return nil
	}
	n = n.Only("service", "credential", "bind", "sql", "http", "mcp", "go", "rows", "succeeded_if", "settle")
	n = placedAs(stepKeys, n)
	own := *s
	own.replies, own.last = maps.Clone(s.replies), nil
	own.replies["last"] = expr.Record(of.replyFields())
	scope = scope.With("steps", expr.Record(maps.Clone(own.replies)))
	undo := own.loadRequest(n, scope)
	undo.Undoes, undo.meant = of, true
	undo.settle = s.loadSettle(s.tool, s.keys, placedAs(n, n.Get("settle")), s.declared, scope, s.replies)
	if undo.Safe {
		n.Errorf("an `undo` changes something, so it cannot be `safe`; remove that")
	}
	return undo
}

// placedAs sends a step's undo or look-up where the step went, unless it names a service of its own.
func placedAs(step, n *yamldoc.Node) *yamldoc.Node {
	if !n.IsMapping() || n.Get("service") != nil {
		return n
	}
	for _, entry := range step.Entries() {
		if entry.Name == "service" || (entry.Name == "credential" && n.Get("credential") == nil) {
			n = n.With(entry)
		}
	}
	return n
}

// undos returns the undos of the tool's steps, last first.
func (t *Tool) undos() (undos []*Step) {
	for _, step := range slices.Backward(t.Steps) {
		if step.Undo != nil {
			undos = append(undos, step.Undo)
		}
	}
	return undos
}

// laterUses is what the steps' undos and look-ups read of the tool's own variables.
func (t *Tool) laterUses() (read Uses) {
	for _, step := range t.Steps {
		read = append(read, step.settle.uses()...)
	}
	return append(read, t.undoUses()...)
}

// undoUses spells each undo's `steps.last` by its step's id.
func (t *Tool) undoUses() (read Uses) {
	for _, undo := range t.undos() {
		for _, path := range undo.requestUses() {
			if len(path) > 1 && path.Touches("steps", "last") {
				path = slices.Concat(expr.Path{"steps", undo.Undoes.ID}, path[2:])
			}
			read = append(read, path)
		}
		if undo.IfRan {
			// No reply has this field. It keeps the sign that there was one.
			read = append(read, expr.Path{"steps", undo.Undoes.ID, "ran"})
		}
		read = slices.Concat(read, undo.settle.uses(), withoutLast(undo.SucceededIf.Uses()))
	}
	return read
}

func (s *Settle) uses() Uses {
	if s == nil {
		return nil
	}
	return withoutLast(s.LookUp.Uses)
}

// withoutLast is for expressions in which `steps.last` is a request's own reply.
func withoutLast(read Uses) Uses {
	return slices.DeleteFunc(slices.Clone(read), func(p expr.Path) bool { return len(p) > 1 && p.Touches("steps", "last") })
}
