// Package readserver assembles the server for a catalog's read tools. It links
// no backend's writer, resolves no write secret, and uses a database login only after
// proving that it cannot write. read.go holds the path of a read.
package readserver

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/pause"
	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/internal/server/reload"
	"github.com/postern-mcp/postern/tool"
)

// Options configures a Server. Only Catalog is required.
type Options struct {
	// Catalog is the path of the catalog's file.
	Catalog string
	// Overrides is YAML laid over the file key by key. A null removes a key.
	Overrides []byte
	// Services, if it names any, are the only services of the catalog that are served.
	Services []string
	// Funcs holds the function that each `go` step of a read tool names.
	Funcs map[string]tool.Func
	// IssuerClient fetches the issuers' keys. The default is http.DefaultClient.
	IssuerClient *http.Client
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Server serves read tools over MCP. It must be closed.
type Server struct {
	options Options
	// section is as it was at the start, since no reload may move a listener.
	section config.Server
	pools   backend.Pools
	// pauses is apart from any generation, so that no faulty catalog holds it up.
	pauses *pause.Watcher
	live   *reload.Live[*generation]
	log    *slog.Logger
}

// New loads the catalog and tries each backend. It fails on a login that can
// write, but not on a backend that is down.
func New(ctx context.Context, options Options) (_ *Server, err error) {
	s := &Server{options: options, log: cmp.Or(options.Logger, slog.Default())}
	s.live, err = reload.Start(ctx, reload.Options[*generation]{
		Server: "read",
		Source: catalog.Source{File: options.Catalog, Overrides: options.Overrides, Services: options.Services},
		Fixed:  (*catalog.Catalog).FixedForRead,
		Build:  s.build,
		Logger: s.log,
	})
	if err != nil {
		s.pauses.Close()
		return nil, err
	}
	return s, nil
}

// Handler serves the path of the public URL, and its OAuth metadata.
func (s *Server) Handler() http.Handler {
	return s.live.Handler(func(g *generation) http.Handler { return g.handler })
}

// Reload serves the catalog as it is now. Calls in flight finish on the one
// before, which goes on serving if there is an error.
func (s *Server) Reload(ctx context.Context) error { return s.live.Reload(ctx) }

// Serve listens where the catalog says, and reloads it when its files change,
// until ctx ends. It then lets the calls in flight finish.
func (s *Server) Serve(ctx context.Context) error {
	return server.Run(ctx, server.Options{
		Listen:  s.section.Listen,
		Admin:   s.section.Admin,
		Handler: s.Handler(),
		Watch:   s.live.Watch,
		Drain:   s.live.Drain,
		Logger:  s.log,
	})
}

// Close closes the connections to the backends.
func (s *Server) Close() error {
	s.live.Close()
	s.pauses.Close()
	return nil
}
