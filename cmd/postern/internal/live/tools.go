package live

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// ToolAccess is whether a caller may call a tool.
type ToolAccess struct {
	Name    string `json:"name"`
	Allowed bool   `json:"allowed"`
	// Rule is what refuses the caller: "scope", "grants" or "allow".
	Rule string `json:"rule,omitempty"`
	// Why explains a refusal, or names the gates that each call has yet to pass.
	Why string `json:"why,omitempty"`
}

// toolAccess takes the caller twice: as tools see it, and as grants do.
func toolAccess(c *catalog.Catalog, tools []*catalog.Tool, caller, ungranted tool.Caller) []ToolAccess {
	var granted []string
	grants := c.Grants(silent)
	if grants != nil {
		granted = grants(ungranted)
	}
	var all []ToolAccess
	for _, t := range tools {
		access := ToolAccess{Name: t.Name}
		switch {
		case caller.Holds(t.Scope):
			if access.Why = brokenRule(t, caller); access.Why != "" {
				access.Rule = "allow"
			} else {
				access.Allowed, access.Why = true, laterGates(t)
			}
		case grants != nil && !slices.Contains(granted, t.Scope):
			access.Rule, access.Why = "grants", whyNotGranted(c.Auth.Grants, t.Scope)
		default:
			access.Rule, access.Why = "scope", fmt.Sprintf("the token lacks the scope %s; sign in again and ask for it", t.Scope)
		}
		all = append(all, access)
	}
	return all
}

func whyNotGranted(grants []config.Grant, scope string) string {
	var conditions []string
	for _, grant := range grants {
		if slices.Contains(grant.Scopes, scope) {
			conditions = append(conditions, "`"+grant.If.String()+"`")
		}
	}
	if conditions == nil {
		return fmt.Sprintf("no rule of `auth.grants` gives anyone the scope %s", scope)
	}
	return fmt.Sprintf("`auth.grants` gives the scope %s only if %s", scope, strings.Join(conditions, " or "))
}

// brokenRule describes the first rule of `allow` that the caller alone fails, if there is one.
func brokenRule(t *catalog.Tool, caller tool.Caller) string {
	ctx, cancel := context.WithTimeout(context.Background(), t.Timeout)
	defer cancel()
	vars := value.Object{{Name: "caller", Value: expr.CallerValue(caller)}}
	for _, rule := range t.Allow {
		if !rule.UsesOnlyCaller() {
			continue
		}
		switch holds, err := rule.If.Holds(ctx, vars); {
		case err != nil:
			return fmt.Sprintf("a rule of `allow` fails on this caller: %v", err)
		case !holds:
			return fmt.Sprintf("`allow` needs `%s`", rule.If)
		}
	}
	return ""
}

func laterGates(t *catalog.Tool) string {
	var gates []string
	add := func(key string, has bool) {
		if has {
			gates = append(gates, "`"+key+"`")
		}
	}
	add("requires", t.Requires != nil)
	add("allow", slices.ContainsFunc(t.Allow, func(r catalog.Rule) bool { return !r.UsesOnlyCaller() }))
	add("confirm", t.Confirm)
	add("budget", len(t.Budgets) > 0)
	add("approval", t.Approval != nil)
	if gates == nil {
		return ""
	}
	return "each call must still pass " + strings.Join(gates, ", ")
}
