package loginserver

import (
	"errors"
	"net/http"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc/accounts"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

func resourcesOf(c *catalog.Catalog, client *http.Client) ([]login.Resource, error) {
	var resources []login.Resource
	var faults []error
	for _, side := range []config.Side{config.ReadSide, config.WriteSide} {
		if c.Server(side) != nil {
			resource, err := resourceOf(c, side, client)
			resources, faults = append(resources, resource), append(faults, err)
		}
	}
	return resources, errors.Join(faults...)
}

func resourceOf(c *catalog.Catalog, side config.Side, client *http.Client) (login.Resource, error) {
	server := c.Server(side)
	url, err := server.URL.ResolveSecureURL()
	if err != nil {
		return login.Resource{}, err
	}
	r := login.Resource{URL: url.String(), Name: "The " + side.String() + " server", Scopes: scopesOf(c, side), Write: side == config.WriteSide}
	if r.Accounts, err = accounts.Of(c, side, client); len(r.Accounts) > 0 {
		_, secretErr := keyring.Load(server.AccountsSecret)
		r.AccountsSecret, err = server.AccountsSecret.Resolve, errors.Join(err, secretErr)
	}
	return r, err
}

func scopesOf(c *catalog.Catalog, side config.Side) (scopes []login.Scope) {
	descriptions := c.ScopeDescriptions(side)
	for _, name := range c.Scopes(side) {
		scopes = append(scopes, login.Scope{Name: name, Description: descriptions[name]})
	}
	return scopes
}
