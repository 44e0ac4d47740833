package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// takeNull are the functions and operators that have an answer for null.
var takeNull = []string{
	operators.Equals, operators.NotEquals, operators.Index, operators.OptIndex, operators.OptSelect,
	"dyn", "type", "delimited", "merge", segments, "encode", "of", "ofNonZeroValue", "orValue",
}

// FailsWithout lists the arguments for which a null makes the expression sure to fail.
func (e *Expr) FailsWithout() []string {
	if e.inMessage {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.operands), e.Tests)
}

// Tests reports whether the expression asks if the argument was sent.
func (e *Expr) Tests(argument string) bool { return e != nil && slices.Contains(e.tested, argument) }

// noteArguments finds the arguments that e tests, and those that it always uses as more than a value to pass on.
func (e *Expr) noteArguments(reads []read, isCondition bool) {
	for _, r := range reads {
		if len(r.path) < 2 || r.path[0] != arguments {
			continue
		}
		_, isInner := r.at.Parent()
		switch {
		case r.optional || r.isTested() || isOperandOf(r.at, operators.Equals, operators.NotEquals, "type"):
			e.tested = append(e.tested, r.path[1])
		case len(r.path) > 2 || enclosing(r.at, mayNotCount) != nil:
		case (isCondition && !isInner) || (isInner && rejectsNull(r.at)):
			e.operands = append(e.operands, r.path[1])
		}
	}
}

func rejectsNull(node ast.NavigableExpr) bool {
	switch parent, _ := node.Parent(); {
	case parent.Kind() == ast.ComprehensionKind:
		return parent.AsComprehension().IterRange().ID() == node.ID()
	case isCall(parent, operators.In):
		return parent.AsCall().Args()[1].ID() == node.ID()
	default:
		return parent.Kind() == ast.CallKind && !isCall(parent, takeNull...)
	}
}

// mayNotCount holds for a node that may not run, or whose error may be dropped.
func mayNotCount(node ast.NavigableExpr) bool {
	switch parent, ok := node.Parent(); {
	case !ok:
		return false
	case parent.Kind() == ast.ComprehensionKind:
		return parent.AsComprehension().IterRange().ID() != node.ID()
	case isCall(parent, operators.Conditional):
		return parent.AsCall().Args()[0].ID() != node.ID()
	case isCall(parent, "orValue", "or"):
		return parent.AsCall().Target().ID() != node.ID()
	default:
		return isCall(parent, operators.LogicalAnd, operators.LogicalOr)
	}
}
