package loginserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/redisconn"
)

// generation is the issuer of one catalog. Sign-ins lie in Redis and in sealed
// cookies, so they pass to the next as they would to another replica.
type generation struct {
	*login.Server
	internal http.Handler
}

// build reports every bad setting at once.
func (s *Server) build(_ context.Context, c *catalog.Catalog, earlier generation) (generation, error) {
	switch {
	case c.Login == nil:
		return generation{}, fmt.Errorf("%s:1:1: the catalog has no `login` section with a `url`; add one, or leave postern-login out", c.File)
	case c.Read == nil && c.Write == nil:
		return generation{}, fmt.Errorf("%s:1:1: there is no server to issue tokens for; add a `read` or a `write` section", c.File)
	}
	options, optionsErr := optionsOf(c, s.options.ProviderClient, s.log)
	provider, providerErr := newProvider(c, options.URL, s.options.ProviderClient, s.log)
	var redisErr error
	if earlier.Server == nil {
		s.section = c.Login
		s.redis, redisErr = redisconn.Open(c.Login.Redis, s.log)
	}
	if err := errors.Join(optionsErr, providerErr, redisErr); err != nil {
		return generation{}, err
	}
	options.Provider, options.IDJAG, options.Redis = provider, provider.idJAG(c.Login.IDJAG), s.redis
	issuer, err := earlier.Next(options)
	if err != nil {
		return generation{}, c.Login.URL.Errorf("%w", err)
	}
	return generation{issuer, issuer.InternalHandler()}, nil
}

// Drain covers a refresh that waits for its twin, and then for the provider.
func (generation) Drain() time.Duration { return time.Minute }

// Close implements reload.Generation.
func (generation) Close() {}
