package catalog

import (
	"regexp"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Auth is the `auth` section.
type Auth struct {
	Issuers []Issuer
	// Grants is nil where the key is absent. An empty list grants nothing.
	Grants []Grant
	// ProofKey signs the proofs of read tools.
	ProofKey setting.Setting
}

// Grant gives scopes to the callers for whom If holds.
type Grant struct {
	If     *expr.Expr
	Scopes []string
}

func loadAuth(n *yamldoc.Node) *Auth {
	if n == nil {
		return nil
	}
	n = only(n, "issuers grants proof_key")
	auth := &Auth{Issuers: loadIssuers(n.Need("issuers", "list the provider, as [{url: https://login.example.com}]"))}
	auth.ProofKey = loadSetting(n.Get("proof_key"))
	if grants := n.Get("grants"); grants != nil {
		auth.Grants = []Grant{}
		scope := expr.NewScope(expr.Fields{"caller": callerType})
		for _, grant := range grants.Items() {
			auth.Grants = append(auth.Grants, loadGrant(grant, scope))
		}
	}
	return auth
}

func loadGrant(n *yamldoc.Node, scope *expr.Scope) Grant {
	n = n.Only("if", "scopes")
	grant := Grant{If: compiled(n.Need("if", "say who gets the scopes, or write `if: true` for everyone"), scope.Condition)}
	grant.Scopes = loadScopes(n.Need("scopes", "list the scopes to grant"))
	return grant
}

func loadScopes(n *yamldoc.Node) []string {
	var scopes []string
	for _, item := range n.Items() {
		scopes = append(scopes, loadScope(item))
	}
	return scopes
}

// scopeToken is the syntax of RFC 6749, section 3.3.
var scopeToken = regexp.MustCompile(`^[\x21\x23-\x5B\x5D-\x7E]*$`)

func loadScope(n *yamldoc.Node) string {
	scope := n.Text()
	if !scopeToken.MatchString(scope) {
		n.Errorf("%q is not one OAuth scope; use ASCII with no space, quote or backslash", scope)
	}
	return scope
}
