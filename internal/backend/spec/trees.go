package spec

import (
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Expressions reads a mapping whose values are bare expressions, or more such mappings.
func Expressions(n *yamldoc.Node, scope *expr.Scope) expr.Map {
	tree := expr.Map{}
	for _, entry := range n.Entries() {
		if entry.Value.IsMapping() {
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: Expressions(entry.Value, scope)})
		} else {
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: config.Compiled(entry.Value, scope.Expr)})
		}
	}
	return tree
}

// Templated reads JSON data whose texts may hold ${…}. It is nil for an absent key.
func Templated(n *yamldoc.Node, scope *expr.Scope) expr.Tree {
	switch {
	case n == nil:
		return nil
	case n.IsMapping():
		tree := expr.Map{}
		for _, entry := range n.Entries() {
			if strings.Contains(entry.Name, "${") {
				entry.Key.Errorf("${…} is not expanded in a key; build the whole mapping in one expression")
			}
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: Templated(entry.Value, scope)})
		}
		return tree
	case n.IsList():
		tree := expr.List{}
		for _, item := range n.Items() {
			tree = append(tree, Templated(item, scope))
		}
		return tree
	case n.IsText() && strings.Contains(n.RawText(), "${"):
		return config.Compiled(n, scope.Template)
	default:
		return expr.Constant{Value: n.Value()}
	}
}

// TemplatedMap is Templated for what must be an object: a mapping, or one expression.
func TemplatedMap(n *yamldoc.Node, scope *expr.Scope) expr.Tree {
	if n != nil && !n.IsMapping() && !strings.HasPrefix(n.RawText(), "${") {
		n.Entries()
		return nil
	}
	return Templated(n, scope)
}

// UsesOf lists what the trees read, any of which may be nil.
func UsesOf(trees ...expr.Tree) []expr.Path {
	var uses []expr.Path
	for _, tree := range trees {
		if tree != nil {
			uses = append(uses, tree.Uses()...)
		}
	}
	return uses
}
