package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// read is one place at which an expression reads a variable.
type read struct {
	path Path
	// at is the node that selects the path's last field.
	at ast.NavigableExpr
	// optional is set if one of the fields is selected with ?.
	optional bool
}

// isTested reports whether the expression only asks if the value is there.
func (r read) isTested() bool {
	return (r.at.Kind() == ast.SelectKind && r.at.AsSelect().IsTestOnly()) || isOperandOf(r.at, "hasValue")
}

// readsIn follows each variable outward through the fields selected from it.
func (s *Scope) readsIn(tree ast.NavigableExpr) []read {
	var reads []read
	for _, at := range ast.MatchDescendants(tree, ast.KindMatcher(ast.IdentKind)) {
		path := Path{strings.TrimPrefix(at.AsIdent(), ".")}
		if _, declared := s.variables[path[0]]; !declared || isLoopVariable(at) {
			continue
		}
		optional := false
		for parent, ok := at.Parent(); ok; parent, ok = at.Parent() {
			field, selected := selectedField(parent, at)
			if !selected {
				break
			}
			path, at, optional = append(path, field), parent, optional || isCall(parent, operators.OptSelect, operators.OptIndex)
		}
		reads = append(reads, read{path, at, optional})
	}
	return reads
}

func isCall(node ast.Expr, functions ...string) bool {
	return node.Kind() == ast.CallKind && slices.Contains(functions, node.AsCall().FunctionName())
}

func isOperandOf(node ast.NavigableExpr, functions ...string) bool {
	parent, ok := node.Parent()
	return ok && isCall(parent, functions...)
}

// enclosing returns the nearest node that is wanted, of this one and those around it, or nil.
func enclosing(node ast.NavigableExpr, wanted func(ast.NavigableExpr) bool) ast.NavigableExpr {
	for ok := true; ok; node, ok = node.Parent() {
		if wanted(node) {
			return node
		}
	}
	return nil
}

func selectedField(parent, operand ast.Expr) (string, bool) {
	if parent.Kind() == ast.SelectKind {
		return parent.AsSelect().FieldName(), true
	}
	if parent.Kind() != ast.CallKind {
		return "", false
	}
	call := parent.AsCall()
	selects := slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName())
	if !selects || call.Args()[0].ID() != operand.ID() {
		return "", false
	}
	field, constant := call.Args()[1].AsLiteral().(types.String)
	return string(field), constant
}

// isLoopVariable reports whether a loop around the identifier gives it its meaning.
func isLoopVariable(ident ast.NavigableExpr) bool {
	for at := ident; ; {
		parent, ok := at.Parent()
		if !ok {
			return false
		}
		if parent.Kind() == ast.ComprehensionKind {
			loop := parent.AsComprehension()
			inside := at.ID() != loop.IterRange().ID() && at.ID() != loop.AccuInit().ID()
			if inside && (ident.AsIdent() == loop.IterVar() || ident.AsIdent() == loop.AccuVar()) {
				return true
			}
		}
		at = parent
	}
}
