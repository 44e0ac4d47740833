package dev

import (
	"strings"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc"
)

const maxScopeBytes = oidc.MaxTokenBytes / 2

func servesReads(c *catalog.Catalog) bool { return len(c.ReadTools()) > 0 || len(c.Prompts()) > 0 }

// resourcesOf describes the servers that run. Where a grant gives the scopes, tokens carry none.
func resourcesOf(c *catalog.Catalog, origin string) (running []login.Resource) {
	read := login.Resource{URL: origin + readPath, Name: "The read server"}
	write := login.Resource{URL: origin + writePath, Name: "The write server", Write: true}
	if scopesFitTokens(c) {
		read.Scopes, write.Scopes = scopesOf(c, config.ReadSide), scopesOf(c, config.WriteSide)
	}
	if servesReads(c) {
		running = append(running, read)
	}
	if len(c.WriteTools()) > 0 {
		running = append(running, write)
	}
	return running
}

func scopesFitTokens(c *catalog.Catalog) bool {
	size := func(side config.Side) int { return len(strings.Join(c.Scopes(side), " ")) }
	return max(size(config.ReadSide), size(config.WriteSide)) <= maxScopeBytes
}

func namesOf(scopes []login.Scope) (names []string) {
	for _, scope := range scopes {
		names = append(names, scope.Name)
	}
	return names
}

func scopesOf(c *catalog.Catalog, side config.Side) (scopes []login.Scope) {
	descriptions := c.ScopeDescriptions(side)
	for _, name := range c.Scopes(side) {
		scopes = append(scopes, login.Scope{Name: name, Description: descriptions[name]})
	}
	return scopes
}
