package loginserver

import (
	"errors"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
)

func resourcesOf(c *catalog.Catalog) ([]login.Resource, error) {
	var resources []login.Resource
	var faults []error
	add := func(side config.Side, address setting.Setting) {
		url, err := address.ResolveSecureURL()
		if err != nil {
			faults = append(faults, err)
			return
		}
		resources = append(resources, login.Resource{
			URL: url.String(), Name: "The " + side.String() + " server", Scopes: scopesOf(c, side), Write: side == config.WriteSide,
		})
	}
	if c.Read != nil {
		add(config.ReadSide, c.Read.URL)
	}
	if c.Write != nil {
		add(config.WriteSide, c.Write.URL)
	}
	return resources, errors.Join(faults...)
}

func scopesOf(c *catalog.Catalog, side config.Side) (scopes []login.Scope) {
	descriptions := c.ScopeDescriptions(side)
	for _, name := range c.Scopes(side) {
		scopes = append(scopes, login.Scope{Name: name, Description: descriptions[name]})
	}
	return scopes
}
