package config

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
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

// Grants returns nil for a catalog without `auth.grants`. The function gives the
// scopes of each rule that holds; one that cannot be evaluated grants nothing.
func (c *Settings) Grants(logger *slog.Logger) func(tool.Caller) []string {
	if c.Auth == nil || c.Auth.Grants == nil {
		return nil
	}
	logger = cmp.Or(logger, slog.Default())
	return func(caller tool.Caller) []string {
		vars := value.Object{{Name: "caller", Value: expr.CallerValue(caller)}}
		var scopes []string
		for _, grant := range c.Auth.Grants {
			holds, err := grant.If.Holds(context.Background(), vars)
			if err != nil {
				logger.Debug("a grant could not be evaluated", "caller", caller.Subject, "error", err)
			}
			if holds {
				scopes = append(scopes, grant.Scopes...)
			}
		}
		return scopes
	}
}

func loadAuth(n *yamldoc.Node) *Auth {
	if n == nil {
		return nil
	}
	n = Only(n, "issuers grants proof_key")
	auth := &Auth{Issuers: loadIssuers(n.Need("issuers", "list the provider, as [{url: https://login.example.com}]"))}
	auth.ProofKey = LoadSetting(n.Get("proof_key"))
	if grants := n.Get("grants"); grants != nil {
		auth.Grants = []Grant{}
		scope := expr.NewScope(expr.Fields{"caller": expr.Caller})
		for _, grant := range grants.Items() {
			auth.Grants = append(auth.Grants, loadGrant(grant, scope))
		}
	}
	return auth
}

func loadGrant(n *yamldoc.Node, scope *expr.Scope) Grant {
	n = n.Only("if", "scopes")
	grant := Grant{If: Compiled(n.Need("if", "say who gets the scopes, or write `if: true` for everyone"), scope.Condition)}
	grant.Scopes = LoadScopes(n.Need("scopes", "list the scopes to grant"))
	return grant
}

// LoadScopes reads a list of OAuth scopes.
func LoadScopes(n *yamldoc.Node) []string {
	var scopes []string
	for _, item := range n.Items() {
		scopes = append(scopes, LoadScope(item))
	}
	return scopes
}

// ScopeToken is the syntax of RFC 6749, section 3.3.
var ScopeToken = regexp.MustCompile(`^[\x21\x23-\x5B\x5D-\x7E]*$`)

// LoadScope reads one OAuth scope.
func LoadScope(n *yamldoc.Node) string {
	scope := n.Text()
	if !ScopeToken.MatchString(scope) {
		n.Errorf("%q is not one OAuth scope; use ASCII with no space, quote or backslash", scope)
	}
	return scope
}
