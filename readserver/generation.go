package readserver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/pause"
	"github.com/postern-mcp/postern/internal/server/gateway"
)

// drainMargin covers what a call does besides running its steps.
const drainMargin = 10 * time.Second

// generation is all that the server makes of one catalog. A reload replaces it whole.
type generation struct {
	catalog  *catalog.Catalog
	memory   *gateway.Memory
	pauses   *pause.Watcher
	gates    *gate.Gates
	backends *backend.Clients
	handler  http.Handler
}

func (s *Server) build(ctx context.Context, c *catalog.Catalog, earlier *generation) (*generation, error) {
	if c.Read == nil {
		return nil, gateway.MissingSection(c, "read")
	}
	c.Adjust(ctx)
	if err := catalog.Link(c.ReadTools(), s.options.Funcs); err != nil {
		return nil, err
	}
	var pausesErr error
	if earlier == nil {
		s.pauses, pausesErr = watchPauses(c.Read.Pauses, s.log)
		s.section, earlier = c.Read.Server, &generation{}
	}
	g := &generation{catalog: c, pauses: s.pauses, memory: earlier.memory.Next()}
	var handlerErr, gatesErr, backendErr error
	g.gates, gatesErr = gate.New(c, c.ReadTools(), nil, g.memory.Counts)
	g.handler, handlerErr = gateway.Handler(gateway.Options{
		Name:         "postern-read",
		Catalog:      c,
		Side:         config.ReadSide,
		Server:       c.Read.Server,
		Tools:        c.ReadTools(),
		Gates:        g.gates,
		Run:          g.read,
		Resources:    c.Resources(),
		Prompts:      c.Prompts(),
		Endpoint:     mcp.Options{AccessLog: c.Read.AccessLog},
		Memory:       g.memory,
		IssuerClient: s.options.IssuerClient,
		Logger:       s.log,
	})
	accounts, accountsErr := g.memory.Accounts(c, config.ReadSide, s.options.IssuerClient)
	g.backends, backendErr = backend.Connect(c.ReadTools(), drivers.New, backend.Options{
		ProveReadOnly: true, Limits: c.Limits, Counts: g.memory.Counts, Pools: &s.pools, Accounts: accounts, Logger: s.log,
	})
	err := errors.Join(pausesErr, handlerErr, gatesErr, accountsErr, backendErr)
	if err == nil {
		err = g.backends.Check(ctx)
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func watchPauses(file setting.Setting, log *slog.Logger) (*pause.Watcher, error) {
	path, err := file.ResolvePath()
	if path == "" {
		return nil, err
	}
	return pause.Watch(path, log)
}

// Drain implements reload.Generation.
func (g *generation) Drain() time.Duration {
	return gateway.LongestTimeout(g.catalog.ReadTools()) + drainMargin
}

// Close implements reload.Generation.
func (g *generation) Close() {
	if g.backends != nil {
		g.backends.Close()
	}
}
