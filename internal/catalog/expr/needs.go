package expr

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Use is where an expression's value goes. In a request, a value that comes from
// the caller or from a look-up often narrows what the credential may reach.
// Leaving it out would widen the call, so there a missing one refuses it.
type Use int

const (
	// Shown is a result, a message or a condition, which needs no value.
	Shown Use = iota
	// Bound is a parameter of SQL or of a function, where a NULL from a look-up is a value like any other.
	Bound
	// Sent is JSON, which can carry an empty text or list.
	Sent
	// Spelled is a path, a query, a form or a header, where an empty value reads as none.
	Spelled
)

// lack is the most that counts as no value. Each includes those before it.
type lack int

const (
	nothing lack = iota
	null
	blankText
	emptyList
)

// lackOf says what the use cannot take from the variable.
func (u Use) lackOf(path Path) lack {
	switch path[0] {
	case "caller", "proof":
		return [...]lack{Bound: blankText, Sent: emptyList, Spelled: emptyList}[u]
	case "steps", "preview":
		return [...]lack{Sent: null, Spelled: emptyList}[u]
	default:
		return nothing
	}
}

func (l lack) holds(v ref.Val) bool {
	switch v := v.(type) {
	case *types.Optional:
		return !v.HasValue() || l.holds(v.GetValue())
	case types.Null:
		return true
	case types.String:
		return l >= blankText && strings.TrimSpace(string(v)) == ""
	case traits.Lister:
		return l >= emptyList && v.Size() == types.IntZero
	default:
		return false
	}
}

// No expression can spell these. The first makes a lacking value absent, and
// the second makes it an empty optional, so that orValue replaces it.
const (
	needed    = "@needed"
	defaulted = "@defaulted"
)

func lackFunction(name string, instead func() ref.Val) cel.EnvOption {
	t := cel.TypeParamType("T")
	return cel.Function(name, cel.Overload(name, []*cel.Type{t, cel.IntType}, t, cel.BinaryBinding(func(v, most ref.Val) ref.Val {
		if lack(most.(types.Int)).holds(v) {
			return instead()
		}
		return v
	})))
}

var (
	neededFunction    = lackFunction(needed, func() ref.Val { return types.WrapErr(ErrAbsent) })
	defaultedFunction = lackFunction(defaulted, func() ref.Val { return types.OptionalNone })
)

// guard is a call to put around one node.
type guard struct {
	function string
	lack     lack
}

// guardNeeds notes what e must not go without, and returns the guards that hold it to that, by node.
func (e *Expr) guardNeeds(tree ast.NavigableExpr, reads []read) map[int64]guard {
	guards, outputs := map[int64]guard{}, outputsOf(tree)
	need := func(at ast.Expr, l lack) { guards[at.ID()] = guard{needed, max(l, guards[at.ID()].lack)} }
	for _, r := range reads {
		l := e.use.lackOf(r.path)
		if l == nothing {
			continue
		}
		e.facts = append(e.facts, r.path)
		switch {
		case r.isTested():
			continue
		case r.optional && hasFallback(r.at):
			guards[r.at.ID()] = guard{defaulted, l}
			continue
		case r.path.NamesCaller() && !isOperandOf(r.at, operators.Equals, operators.NotEquals):
			// Inside a longer text, an empty claim would not show in the output.
			need(r.at, blankText)
			// Nor would an empty list that is joined into one.
			joined := enclosing(r.at, func(at ast.NavigableExpr) bool { return isCall(at, "join") })
			if l == emptyList && joined != nil && !hasFallback(r.at) && !isOperandOf(joined, operators.Equals, operators.NotEquals) {
				need(joined, blankText)
			}
		}
		if output := enclosing(r.at, func(at ast.NavigableExpr) bool { return outputs[at.ID()] }); output != nil && !hasFallback(r.at) {
			need(output, l)
			if !slices.ContainsFunc(reads, func(other read) bool { return other.isTested() && other.path.Touches(r.path...) }) {
				e.needs = append(e.needs, r.path)
			}
		}
	}
	return guards
}

// outputsOf finds the nodes whose values go into the request as they are.
func outputsOf(tree ast.Expr) map[int64]bool {
	outputs := map[int64]bool{}
	for queue := []ast.Expr{tree}; len(queue) > 0; queue = queue[1:] {
		switch at := queue[0]; {
		case at.Kind() == ast.MapKind:
			for _, entry := range at.AsMap().Entries() {
				queue = append(queue, entry.AsMapEntry().Value())
			}
		case at.Kind() == ast.ListKind:
			queue = append(queue, at.AsList().Elements()...)
		case isCall(at, operators.Conditional):
			queue = append(queue, at.AsCall().Args()[1:]...)
		case isCall(at, "merge", "dyn"):
			queue = append(queue, at.AsCall().Args()...)
		default:
			outputs[at.ID()] = true
		}
	}
	return outputs
}

// hasFallback reports whether the node lies in the left side of an orValue or an or.
func hasFallback(node ast.NavigableExpr) bool {
	return enclosing(node, func(at ast.NavigableExpr) bool {
		parent, ok := at.Parent()
		return ok && isCall(parent, "orValue", "or") && parent.AsCall().Target().ID() == at.ID()
	}) != nil
}

// putGuards rewrites the tree, before its types are checked.
func putGuards(tree *ast.AST, guards map[int64]guard) {
	build, id := ast.NewExprFactory(), ast.MaxID(tree)
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(at ast.Expr) {
		if g, found := guards[at.ID()]; found {
			id += 2
			guarded := build.NewUnspecifiedExpr(id)
			guarded.SetKindCase(at)
			at.SetKindCase(build.NewCall(at.ID(), g.function, guarded, build.NewLiteral(id+1, types.Int(g.lack))))
		}
	}))
}

// NamesCaller reports whether the path says who is calling, or for whom.
func (p Path) NamesCaller() bool { return p[0] == "caller" || p[0] == "proof" }

// Needs lists what the expression reads with no fallback, and refuses a call for lack of.
func (e *Expr) Needs() []Path { return e.needs }

// refusal names the likeliest of the values that e could not do without.
func (e *Expr) refusal(ctx context.Context, vars value.Object, cause error) error {
	lacking := e.facts[max(0, slices.IndexFunc(e.facts, func(path Path) bool {
		v, _ := path.Optional(ctx, vars)
		return emptyList.holds(toCEL(v))
	}))]
	cause = fmt.Errorf("%w; if the request may go without it, say so with orValue", cause)
	if lacking.NamesCaller() {
		return tool.Errorf(tool.Forbidden, "This tool needs %s to know whom it acts for, and this call has no value for it. Tell the user.", lacking).Because(cause)
	}
	return tool.Errorf(tool.Rejected, "This tool looked up %s, and found no value to go on with. Tell the user.", lacking).Because(cause)
}

// incomplete is the error of a text whose part is null, unless the whole may be left out for that.
func (t *Template) incomplete(part *Expr) error {
	narrows := slices.ContainsFunc(t.parts, func(p Part) bool { return p.Expr != nil && p.Expr != part && p.Expr.facts != nil })
	if !narrows || part.fallsBack {
		return nil
	}
	for _, path := range part.uses {
		if len(path) > 1 && path[0] == arguments {
			return tool.Errorf(tool.InvalidArguments, "%s is needed here. Send the call again with a value for it.", path[1:])
		}
	}
	return fmt.Errorf("%q has no value, and the rest of its text must not be left out; give it one with orValue", part.text)
}
