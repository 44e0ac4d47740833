// Package loginserver assembles postern-login from a catalog's `login` section:
// the authorization server of auth/login, in front of an OIDC provider.
package loginserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/internal/server/redisconn"
	"github.com/postern-mcp/postern/internal/server/reload"
)

// redisGrace is how long starting waits for Redis.
const redisGrace = 5 * time.Second

// Options configures a Server. Only Catalog is required.
type Options struct {
	// Catalog is the path of the catalog's file.
	Catalog string
	// Overrides is YAML laid over the file key by key. A null removes a key.
	Overrides []byte
	// Services, if it names any, are the only services whose scopes are offered.
	Services []string
	// ProviderClient reaches the provider, and those of people's accounts. The default is http.DefaultClient.
	ProviderClient *http.Client
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Server signs people in, and issues the other servers' tokens. It must be closed.
type Server struct {
	options Options
	// section is as it was at the start, since no reload may move a listener.
	section *config.Login
	redis   *redisconn.Client
	live    *reload.Live[generation]
	log     *slog.Logger
}

// New loads the catalog and this server's secrets. A provider or a Redis that
// is down is no error: nobody signs in until it is back.
func New(ctx context.Context, options Options) (_ *Server, err error) {
	s := &Server{options: options, log: cmp.Or(options.Logger, slog.Default())}
	s.live, err = reload.Start(ctx, reload.Options[generation]{
		Server: "login",
		Source: catalog.Source{File: options.Catalog, Overrides: options.Overrides, Services: options.Services},
		Fixed:  (*catalog.Catalog).FixedForLogin,
		Build:  s.build,
		Logger: s.log,
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	ctx, cancel := context.WithTimeout(ctx, redisGrace)
	defer cancel()
	if err := s.ping(ctx); err != nil {
		s.log.Warn("nobody can sign in until Redis can be reached", "error", err)
	}
	return s, nil
}

func (s *Server) ping(ctx context.Context) error {
	return s.redis.TryWrite(ctx, "postern:login:v1:probe")
}

// Handler serves the path of `login.url`, and its metadata under /.well-known/.
func (s *Server) Handler() http.Handler {
	return s.live.Handler(func(g generation) http.Handler { return g })
}

// InternalHandler serves `login.internal`, where only the two servers may reach it. It is nil for a catalog without that section.
func (s *Server) InternalHandler() http.Handler {
	if !s.section.Internal.URL.IsSet() {
		return nil
	}
	return s.live.Handler(func(g generation) http.Handler { return g.internal })
}

// Reload serves the catalog as it is now. Requests in flight finish on the one
// before, which goes on serving if there is an error.
func (s *Server) Reload(ctx context.Context) error { return s.live.Reload(ctx) }

// Serve listens where the catalog says, and reloads it when its files change,
// until ctx ends. It then lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context) error {
	return server.Run(ctx, server.Options{
		Listen: s.section.Listen, Admin: s.section.Admin, Handler: s.Handler(), Ready: s.ping,
		Second: server.Second{Name: "internal", Listen: s.section.Internal.Listen, Handler: s.InternalHandler(), Drain: s.live.Drain()},
		Watch:  s.live.Watch, Drain: s.live.Drain, Logger: s.log,
	})
}

// Close closes every connection. Call it once the handler has no request in flight.
func (s *Server) Close() error {
	if s.live != nil {
		s.live.Close()
	}
	if s.redis == nil {
		return nil
	}
	return s.redis.Close()
}
