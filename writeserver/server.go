// Package writeserver assembles the server for a catalog's write tools, where
// each call is recorded first and takes effect at most once. write.go holds
// the path of a write.
package writeserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/internal/server/reload"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// storeGrace is how long starting and closing wait for a store.
const storeGrace = 5 * time.Second

// Options configures a Server. Only Catalog is required.
type Options struct {
	// Catalog is the path of the catalog's file.
	Catalog string
	// Overrides is YAML laid over the file key by key. A null removes a key.
	Overrides []byte
	// Services, if it names any, are the only services of the catalog that are served.
	Services []string
	// Funcs holds the function that each `go` step of a write tool names.
	Funcs map[string]tool.Func
	// IssuerClient fetches the issuers' keys, and signs people in to the pages. The default is http.DefaultClient.
	IssuerClient *http.Client
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Server serves write tools over MCP. It must be closed.
type Server struct {
	options Options
	log     *slog.Logger
	// A reload keeps these, so it touches no lease, no record that waits for the chain, and no session.
	secrets  keyring.Ring
	stores   stores
	journal  *operation.Journal
	runner   *approval.Runner
	pools    backend.Pools
	catalogs *catalogLog
	// section is as it was at the start, since no reload may move a listener or a store.
	section *config.Write
	live    *reload.Live[*generation]
	metrics metric.Registration
}

// New loads the catalog and its secrets. A store or a backend that is down is
// no error: writes are refused until it is back.
func New(ctx context.Context, options Options) (_ *Server, err error) {
	s := &Server{options: options, log: cmp.Or(options.Logger, slog.Default())}
	s.runner = s.newRunner()
	s.live, err = reload.Start(ctx, reload.Options[*generation]{
		Server:   "write",
		Source:   catalog.Source{File: options.Catalog, Overrides: options.Overrides, Services: options.Services},
		Fixed:    (*catalog.Catalog).FixedForWrite,
		Build:    s.build,
		Reloaded: func(ctx context.Context, g *generation) { s.recordCatalog(ctx, "reloaded", g) },
		Logger:   s.log,
	})
	if err == nil {
		s.metrics, err = s.startMetrics()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	ctx, cancel := context.WithTimeout(ctx, storeGrace)
	defer cancel()
	if err := s.stores.ping(ctx); err != nil {
		s.log.Warn("writes are refused until the stores can be reached", "error", err)
	}
	s.live.Use(func(g *generation) {
		if g.catalog.DryRun {
			return
		}
		s.recordCatalog(ctx, "started", g)
		s.stores.notices.Start()
		s.journal.Recover(s.settle, s.lend)
		if !g.catalog.Adjusted {
			s.runner.Follow()
		}
	})
	return s, nil
}

// open prepares what lasts. It does not connect.
func (s *Server) open(ctx context.Context, section *config.Write) error {
	var secretsErr, storesErr, noticesErr error
	s.section = section
	s.secrets, secretsErr = keyring.Load(section.Secrets...)
	s.stores, storesErr = openStores(ctx, section, s.log)
	s.stores.notices, noticesErr = s.openNotices(section)
	if err := errors.Join(secretsErr, storesErr, noticesErr); err != nil {
		return err
	}
	s.catalogs = newCatalogLog(s.stores.chain, s.log)
	s.journal = newJournal(section, s.stores, s.secrets, s.tool, s.log)
	return nil
}

func (s *Server) tool(name string) (t *catalog.Tool) {
	s.live.Use(func(g *generation) { t = g.executor.tools[name] })
	return t
}

// Handler serves the path of the public URL, and its OAuth metadata.
func (s *Server) Handler() http.Handler {
	return s.live.Handler(func(g *generation) http.Handler { return g.handler })
}

// Pages serves the path of `write.approvals.url`. It is nil for a catalog without that section.
func (s *Server) Pages() http.Handler {
	if s.section.Approvals == nil {
		return nil
	}
	return s.live.Handler(func(g *generation) http.Handler { return g.pages })
}

// Reload serves the catalog as it is now. Calls in flight finish on the one
// before, which goes on serving if there is an error.
func (s *Server) Reload(ctx context.Context) error { return s.live.Reload(ctx) }

// Serve listens where the catalog says, and reloads it when its files change,
// until ctx ends. It then lets the calls in flight finish.
func (s *Server) Serve(ctx context.Context) error {
	options := server.Options{
		Listen:  s.section.Listen,
		Admin:   s.section.Admin,
		Handler: s.Handler(),
		Ready:   s.stores.ping,
		Watch:   s.live.Watch,
		Drain:   s.live.Drain,
		Logger:  s.log,
	}
	if s.section.Approvals != nil {
		options.Second = server.Second{Name: "pages", Listen: s.section.Approvals.Listen, Handler: s.Pages()}
	}
	defer context.AfterFunc(ctx, s.runner.Stop)()
	return server.Run(ctx, options)
}

// Close records what the chain has not yet taken, sends the notices that wait,
// and closes every connection. Call it once the handler has no request in flight.
func (s *Server) Close() (err error) {
	s.runner.Close()
	if s.metrics != nil {
		err = s.metrics.Unregister()
	}
	if s.journal != nil {
		ctx, cancel := context.WithTimeout(context.Background(), storeGrace)
		defer cancel()
		s.journal.Close(ctx)
		s.stores.notices.Close(ctx)
	}
	if s.live != nil {
		s.live.Use((*generation).closePages)
		s.live.Close()
	}
	s.catalogs.close()
	return errors.Join(err, s.stores.close())
}
