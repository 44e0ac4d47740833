package lint

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// loginClaims are all that a token of postern-login can have, but for those that the catalog passes on.
var loginClaims = setOf("iss sub aud exp iat jti client_id client_name client_name_verified scope email email_verified groups")

func (r *Report) checkExpressions(t *catalog.Tool) {
	for _, e := range t.Expressions {
		if e.Declared() != nil {
			r.checkClaims(t.Written, e)
			r.noteNeeds(t, e)
			r.checkNulls(e, t.Written.Keys, func(argument string) bool { return isGuarded(t, e, argument) })
		}
	}
}

func (r *Report) checkPrompts() {
	for _, p := range r.Catalog.Prompts() {
		for _, e := range p.Expressions {
			r.checkNulls(e, p.Keys, func(string) bool { return false })
		}
	}
}

// checkNulls takes the keys of the expression's tool or prompt.
func (r *Report) checkNulls(e *expr.Expr, keys *yamldoc.Node, guarded func(argument string) bool) {
	for _, name := range e.FailsWithout() {
		declared := keys.Get("args").Get(name)
		schema, _ := declared.Value().(value.Object)
		optional := declared.Get("optional").Bool(false) && declared.Get("default") == nil
		if (optional || args.AsksForNull(schema.Without("optional", "sensitive"))) && !guarded(name) {
			r.add(newFinding(finding.Error, rule.Invalid, placeOf(e), "write args.?"+name+".orValue(…), or test it with has()",
				"`"+name+"` may be left out or null, and then this expression fails"), nil)
		}
	}
}

func placeOf(e *expr.Expr) *yamldoc.Node {
	return e.Declared().At(strings.Index(e.Declared().RawText(), e.String()))
}

// isGuarded reports whether another condition may keep the expression from a call that lacks the argument.
func isGuarded(t *catalog.Tool, e *expr.Expr, argument string) bool {
	for _, step := range t.Steps {
		if step.FailIf.Tests(argument) || (step.When != nil && step.When != e && hasNode(step.Written(), e.Declared())) {
			return true
		}
	}
	return slices.ContainsFunc(t.Allow, func(r catalog.Rule) bool { return r.If.Tests(argument) })
}

func hasNode(within, n *yamldoc.Node) bool { return slices.Contains(slices.Collect(within.All()), n) }

func (r *Report) checkGrants() {
	if r.Catalog.Auth == nil {
		return
	}
	if w := r.Catalog.Write; w != nil && w.Approvals != nil {
		r.checkClaims(r.Catalog.Written, w.Approvals.Operators)
	}
	for _, grant := range r.Catalog.Auth.Grants {
		r.checkClaims(r.Catalog.Written, grant.If)
	}
}

func (r *Report) checkClaims(of *catalog.Written, e *expr.Expr) {
	for _, path := range e.Uses() {
		isClaim := len(path) > 2 && (path.Touches("caller", "claims") || path.Touches("approver", "claims"))
		if r.Catalog.Login != nil && isClaim && !loginClaims[path[2]] && r.Catalog.Login.Provider.Further[path[2]] == "" {
			r.warn(of, rule.UnissuedClaim, placeOf(e), "pass it on, by naming it in `login.provider.claims.others`",
				"postern-login never issues the claim `%s`, so nobody who signs in there has it", path[2])
		}
	}
}

// noteNeeds points at each value for lack of which a call is refused. Only a token or a reply can show whether it is there.
func (r *Report) noteNeeds(t *catalog.Tool, e *expr.Expr) {
	for _, path := range e.Needs() {
		if mayBeMissing(path) {
			r.note(t.Written, rule.NeededValue, placeOf(e), "keep it if the value says whom or what the call is for, or else end it in orValue(null), with a ? before its field",
				"a call in which "+path.String()+" has no value is refused here")
			return
		}
	}
}

func mayBeMissing(path expr.Path) bool {
	switch path[0] {
	case "caller":
		return len(path) > 1 && !setOf("subject issuer scopes")[path[1]]
	case "steps":
		return len(path) > 2 && !setOf("status changed is_error")[path[2]]
	default:
		return path[0] == "preview"
	}
}
