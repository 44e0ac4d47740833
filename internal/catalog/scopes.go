package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/config"
)

// scopeUsers gives each scope of one server the names of the tools and prompts that need it.
func (c *Catalog) scopeUsers(side config.Side) map[string][]string {
	users := map[string][]string{}
	for _, t := range c.tools(side == config.ReadSide) {
		users[t.Scope] = append(users[t.Scope], t.Name)
	}
	if side == config.ReadSide {
		for _, p := range c.Prompts() {
			for _, scope := range p.Scopes {
				users[scope] = append(users[scope], p.Name)
			}
		}
	}
	return users
}

// Scopes are, in order, those that reach all that one server offers.
func (c *Catalog) Scopes(side config.Side) []string {
	return slices.Sorted(maps.Keys(c.scopeUsers(side)))
}

// ScopeDescriptions says of each scope of one server what it opens, for a consent page.
func (c *Catalog) ScopeDescriptions(side config.Side) map[string]string {
	const mostNamed = 12
	descriptions := map[string]string{}
	for scope, names := range c.scopeUsers(side) {
		descriptions[scope] = "Needed for " + strings.Join(names[:min(len(names), mostNamed)], ", ")
		if len(names) > mostNamed {
			descriptions[scope] += fmt.Sprintf(" and %d more", len(names)-mostNamed)
		}
	}
	return descriptions
}
