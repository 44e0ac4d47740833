package gate

import (
	"bytes"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Binding is what a confirmation or an approval is for: the principal, what the
// tool does, the arguments, all that the proof vouches for, and those of the
// caller's claims that the steps read or that choose the approver. No rewording
// changes it, and no new token with the same claims.
func Binding(a *operation.Attempt) string {
	t, cmd := a.Tool, a.Command
	read := t.Plan.Facts
	if t.Approval != nil {
		read = slices.Concat(read, t.Approval.By.Uses())
	}
	return string(value.Canonical(value.List{
		value.String(cmd.Caller.Principal()), value.String(t.Name), value.String(t.Plan.Behaviour),
		t.Args.OneSpelling(cmd.Arguments), cmd.Proof, Claims(read, cmd.Caller),
	}))
}

// Claims returns what the paths read of a caller. Lists are sorted, since providers give groups in any order.
func Claims(read catalog.Uses, who tool.Caller) value.Object {
	claims := operation.CallerFacts(read, who)
	for i, claim := range claims {
		if list, isList := claim.Value.(value.List); isList {
			claims[i].Value = value.List(slices.SortedFunc(slices.Values(list), func(a, b value.Value) int {
				return bytes.Compare(value.Canonical(a), value.Canonical(b))
			}))
		}
	}
	return claims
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
