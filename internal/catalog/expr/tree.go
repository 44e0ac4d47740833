package expr

import (
	"context"

	"github.com/postern-mcp/postern/internal/value"
)

// Tree is a JSON value with expressions or templates at its leaves.
type Tree interface {
	// Optional builds the value. What is absent or null is left out of it.
	Optional(ctx context.Context, vars value.Object) (value.Value, error)
	Uses() []Path
}

// Constant is a leaf that is the same in every call.
type Constant struct{ Value value.Value }

// Optional implements Tree.
func (c Constant) Optional(context.Context, value.Object) (value.Value, error) { return c.Value, nil }

// Uses implements Tree.
func (Constant) Uses() []Path { return nil }

// Optional implements Tree: it follows the path from its variable.
func (p Path) Optional(_ context.Context, vars value.Object) (value.Value, error) {
	var v value.Value = vars
	for _, name := range p {
		fields, _ := v.(value.Object)
		v = fields.Get(name)
	}
	return v, nil
}

// Uses implements Tree.
func (p Path) Uses() []Path { return []Path{p} }

// Branch is one named member of a Map.
type Branch struct {
	Name string
	Tree Tree
}

// Map is a Tree that builds an object.
type Map []Branch

// Optional implements Tree.
func (m Map) Optional(ctx context.Context, vars value.Object) (value.Value, error) {
	return m.Object(ctx, vars)
}

// Object builds the object.
func (m Map) Object(ctx context.Context, vars value.Object) (value.Object, error) {
	built := make(value.Object, 0, len(m))
	for _, branch := range m {
		v, err := branch.Tree.Optional(ctx, vars)
		if err != nil {
			return nil, err
		}
		if kept(branch.Tree, v, vars) {
			built = append(built, value.Field{Name: branch.Name, Value: v})
		}
	}
	return built, nil
}

// Uses implements Tree.
func (m Map) Uses() []Path {
	var paths []Path
	for _, branch := range m {
		paths = append(paths, branch.Tree.Uses()...)
	}
	return paths
}

// List is a Tree that builds a list.
type List []Tree

// Optional implements Tree.
func (l List) Optional(ctx context.Context, vars value.Object) (value.Value, error) {
	built := make(value.List, 0, len(l))
	for _, item := range l {
		v, err := item.Optional(ctx, vars)
		if err != nil {
			return nil, err
		}
		if kept(item, v, vars) {
			built = append(built, v)
		}
	}
	return built, nil
}

// Uses implements Tree.
func (l List) Uses() []Path {
	var paths []Path
	for _, item := range l {
		paths = append(paths, item.Uses()...)
	}
	return paths
}

// kept leaves out a null, unless the author wrote it or the caller sent it:
// that is how an API is told to clear a field.
func kept(from Tree, v value.Value, vars value.Object) bool {
	if template, ok := from.(*Template); ok && v == nil {
		return template.isSentArgument(vars)
	}
	_, written := from.(Constant)
	return v != nil || written
}
