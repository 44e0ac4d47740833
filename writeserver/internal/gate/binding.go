package gate

import (
	"bytes"
	"context"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Binding is what a confirmation or an approval is for: the principal, what the
// tool does, the arguments, all that the proof vouches for, and those of the
// caller's claims that the steps or `about` read, or that choose the approver. No
// rewording changes it, and no new token with the same claims.
func Binding(a *operation.Attempt) string {
	t, cmd := a.Tool, a.Command
	read := t.Plan.Facts
	if t.Approval != nil {
		read = slices.Concat(read, t.Approval.By.Uses())
	}
	return string(value.Canonical(value.List{
		value.String(cmd.Caller.Principal()), value.String(t.Name), value.String(t.Plan.Behaviour),
		t.Args.OneSpelling(cmd.Arguments), cmd.Proof, sortedClaims(read, cmd.Caller),
	}))
}

// sortedClaims returns what the paths read of a caller. Lists are sorted, since providers give groups in any order.
func sortedClaims(read catalog.Uses, who tool.Caller) value.Object {
	claims := operation.CallerFacts(read, who)
	for i, claim := range claims {
		if list, isList := claim.Value.(value.List); isList {
			claims[i].Value = sorted(list)
		}
	}
	return claims
}

// ShownOfCaller returns the value of each expression in a summary that reads the caller, under the expression's text.
func ShownOfCaller(ctx context.Context, summary *expr.Template, in engine.Input) (shown value.Object) {
	if summary == nil {
		return nil
	}
	for _, part := range summary.Parts() {
		if len(operation.CallerFacts(part.Expr.Uses(), in.Caller)) > 0 {
			v, _ := part.Expr.Optional(ctx, in.Vars()) // The summary shows one that fails as absent.
			if list, isList := v.(value.List); isList {
				v = sorted(list)
			}
			shown = shown.With(part.Expr.String(), v)
		}
	}
	return shown
}

func sorted(list value.List) value.List {
	return slices.SortedFunc(slices.Values(list), func(a, b value.Value) int { return bytes.Compare(value.Canonical(a), value.Canonical(b)) })
}

// Format1Binding is what a confirmation or an approval of format 1 was for.
func Format1Binding(a *operation.Attempt) string {
	t, cmd := a.Tool, a.Command
	var claims value.Object
	if rule := t.Approval; rule != nil {
		claims = operation.Format1CallerFacts(slices.Concat(rule.By.Uses(), rule.Summary.Uses()), cmd.Caller)
	}
	return string(value.Canonical(value.List{
		value.String(cmd.Caller.Principal()), value.String(t.Name), value.String(t.Digest), operation.Format1Meaning(t, cmd), cmd.Proof, claims,
	}))
}
