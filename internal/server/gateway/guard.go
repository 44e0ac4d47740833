package gateway

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
)

// Guard returns what checks the tokens of one server. The client, which reaches
// the issuers, and the logger may be nil.
func Guard(c *catalog.Catalog, side config.Side, client *http.Client, logger *slog.Logger) (*auth.Guard, error) {
	return guard(c, side, nil, auth.Options{HTTPClient: client, Logger: logger})
}

// guard adds what the catalog says to the options.
func guard(c *catalog.Catalog, side config.Side, earlier *auth.Guard, options auth.Options) (*auth.Guard, error) {
	server := c.Server(side)
	switch {
	case c.Auth == nil:
		return nil, MissingSection(c, "auth")
	case server == nil:
		return nil, MissingSection(c, side.String())
	}
	resource, err := server.URL.ResolveSecureURL()
	if err != nil {
		return nil, err
	}
	options.Resource, options.Scopes, options.Grants = resource.String(), c.Scopes(side), c.Grants(options.Logger)
	var faults []error
	for _, declared := range c.Auth.Issuers {
		issuer, err := declared.Resolve(side)
		options.Issuers, faults = append(options.Issuers, issuer), append(faults, err, c.CheckAudiences(declared))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return earlier.Next(options)
}
