package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// pathsIn follows each variable outward through the fields selected from it.
func (s *Scope) pathsIn(tree ast.NavigableExpr) []Path {
	var paths []Path
	for _, at := range ast.MatchDescendants(tree, ast.KindMatcher(ast.IdentKind)) {
		path := Path{strings.TrimPrefix(at.AsIdent(), ".")}
		if _, declared := s.variables[path[0]]; !declared || isLoopVariable(at) {
			continue
		}
		for parent, ok := at.Parent(); ok; parent, ok = at.Parent() {
			field, selected := selectedField(parent, at)
			if !selected {
				break
			}
			path, at = append(path, field), parent
		}
		paths = append(paths, path)
	}
	return paths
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
