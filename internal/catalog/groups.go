package catalog

import (
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/expr"
)

// excuseGroups accepts tokens whose claim `groups` is no list of groups, if no expression reads groups.
// Otherwise they are refused, since to take the caller for a member of no group would lift a rule that bars one.
func (c *Catalog) excuseGroups() {
	if c.Auth == nil || c.readsGroups() {
		return
	}
	for i := range c.Auth.Issuers {
		paths := &c.Auth.Issuers[i].Claims
		paths.GroupsUnused = paths.Groups == ""
	}
	if c.Login != nil {
		paths := &c.Login.Provider.Claims
		paths.GroupsUnused = paths.Groups == ""
	}
}

func (c *Catalog) readsGroups() bool {
	var all []*expr.Expr
	for _, grant := range c.Auth.Grants {
		all = append(all, grant.If)
	}
	if c.Login != nil {
		all = append(all, c.Login.Allow)
	}
	if c.Write != nil && c.Write.Approvals != nil {
		all = append(all, c.Write.Approvals.Operators)
	}
	for _, service := range slices.Concat(c.Services, c.leftOut) {
		for _, t := range service.Tools {
			all = append(all, t.Expressions...)
		}
	}
	return slices.ContainsFunc(all, func(e *expr.Expr) bool {
		return slices.ContainsFunc(e.Uses(), func(p expr.Path) bool { return p.Touches("caller", "groups") || p.Touches("approver", "groups") })
	})
}
