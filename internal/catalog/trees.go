package catalog

import (
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// expressions reads a mapping whose values are bare expressions, or more such mappings.
func expressions(n *yamldoc.Node, scope *expr.Scope) expr.Map {
	tree := expr.Map{}
	for _, entry := range n.Entries() {
		if entry.Value.IsMapping() {
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: expressions(entry.Value, scope)})
		} else {
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: config.Compiled(entry.Value, scope.Expr)})
		}
	}
	return tree
}

// templated reads JSON data whose texts may hold ${…}. It is nil for an absent key.
func templated(n *yamldoc.Node, scope *expr.Scope) expr.Tree {
	switch {
	case n == nil:
		return nil
	case n.IsMapping():
		tree := expr.Map{}
		for _, entry := range n.Entries() {
			if strings.Contains(entry.Name, "${") {
				entry.Key.Errorf("${…} is not expanded in a key; build the whole mapping in one expression")
			}
			tree = append(tree, expr.Branch{Name: entry.Name, Tree: templated(entry.Value, scope)})
		}
		return tree
	case n.IsList():
		tree := expr.List{}
		for _, item := range n.Items() {
			tree = append(tree, templated(item, scope))
		}
		return tree
	case n.IsText() && strings.Contains(n.RawText(), "${"):
		return config.Compiled(n, scope.Template)
	default:
		return expr.Constant{Value: n.Value()}
	}
}

// templatedMap is templated for what must be an object: a mapping, or one expression.
func templatedMap(n *yamldoc.Node, scope *expr.Scope) expr.Tree {
	if n != nil && !n.IsMapping() && !strings.HasPrefix(n.RawText(), "${") {
		n.Entries()
		return nil
	}
	return templated(n, scope)
}

// usesOf lists what the trees read, any of which may be nil.
func usesOf(trees ...expr.Tree) Uses {
	var uses Uses
	for _, tree := range trees {
		if tree != nil {
			uses = append(uses, tree.Uses()...)
		}
	}
	return uses
}
