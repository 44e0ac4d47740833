package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/value"
)

// scopeUsers gives each scope of one server what the tools and prompts that need it do.
func (c *Catalog) scopeUsers(side config.Side) map[string][]string {
	users := map[string][]string{}
	for _, t := range c.tools(side == config.ReadSide) {
		users[t.Scope] = append(users[t.Scope], t.Does)
	}
	if side == config.ReadSide {
		for _, p := range c.Prompts() {
			for _, scope := range p.Scopes {
				users[scope] = append(users[scope], "Use the prompt "+p.Name+".")
			}
		}
	}
	return users
}

// Scopes are, in order, those that reach all that one server offers.
func (c *Catalog) Scopes(side config.Side) []string {
	return slices.Sorted(maps.Keys(c.scopeUsers(side)))
}

// ScopeDescriptions says of each scope of one server what it opens, for a consent page: a line for each tool.
func (c *Catalog) ScopeDescriptions(side config.Side) map[string]string {
	const mostLines, longestLine = 12, 200
	descriptions := map[string]string{}
	for scope, uses := range c.scopeUsers(side) {
		var lines []string
		for _, does := range uses[:min(len(uses), mostLines)] {
			lines = append(lines, value.Shorten(strings.Join(strings.Fields(does), " "), longestLine))
		}
		if len(uses) > mostLines {
			lines = append(lines, fmt.Sprintf("And %d more.", len(uses)-mostLines))
		}
		descriptions[scope] = strings.Join(lines, "\n")
	}
	return descriptions
}
