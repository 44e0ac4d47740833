package writeserver

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/server/gateway"
	"github.com/postern-mcp/postern/writeserver/internal/effect"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/pages"
)

// drainMargin covers a call's requests to Redis and the chain.
const drainMargin = 20 * time.Second

// generation is all that the server makes of one catalog. A reload replaces it whole.
type generation struct {
	catalog   *catalog.Catalog
	memory    *gateway.Memory
	policy    *gate.Gates
	accounts  *credential.Accounts
	backends  *effect.Runner
	executor  *executor
	approvals *approval.Queue
	pages     *pages.Pages
	handler   http.Handler
}

// build reports every bad setting at once, and the first time those of the stores too.
func (s *Server) build(ctx context.Context, c *catalog.Catalog, earlier *generation) (_ *generation, err error) {
	if c.Write == nil {
		return nil, gateway.MissingSection(c, "write")
	}
	c.Adjust(ctx)
	if err := catalog.Link(c.WriteTools(), s.options.Funcs); err != nil {
		return nil, err
	}
	var openErr, gatesErr, accountsErr, backendsErr, approvalsErr, handlerErr error
	if earlier == nil {
		earlier, openErr = &generation{}, s.open(ctx, c.Write)
	}
	g := &generation{catalog: c, memory: earlier.memory.Next()}
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	tools := byName(c.WriteTools())
	g.policy, gatesErr = gate.New(c, c.WriteTools(), s.secrets, g.memory.Counts)
	g.accounts, accountsErr = g.memory.Accounts(c, config.WriteSide, s.options.IssuerClient)
	g.backends, backendsErr = effect.Connect(c.WriteTools(), g.policy, backend.Options{Limits: c.Limits, Counts: g.memory.Counts, Pools: &s.pools, Accounts: g.accounts, Logger: s.log})
	g.approvals, approvalsErr = s.newQueue(c, tools)
	g.executor = newExecutor(tools, s.journal, g.backends, g.approvals, g.accounts)
	g.handler, handlerErr = g.endpoint(s.newTasks(g), s.options.IssuerClient, s.log)
	if err := errors.Join(handlerErr, openErr, gatesErr, approvalsErr, accountsErr, backendsErr); err != nil {
		return nil, err
	}
	if err := g.backends.Check(ctx); err != nil {
		return nil, err
	}
	if g.pages, err = s.openPages(c, g.approvals, earlier.pages); err != nil {
		return nil, err
	}
	operation.StartCounting(ctx, maps.Keys(tools))
	return g, nil
}

func byName(tools []*catalog.Tool) map[string]*catalog.Tool {
	named := map[string]*catalog.Tool{}
	for _, t := range tools {
		named[t.Name] = t
	}
	return named
}

func (g *generation) endpoint(tasks mcp.Tasks, issuerClient *http.Client, log *slog.Logger) (http.Handler, error) {
	own, err := g.ownTools()
	if err != nil {
		return nil, err
	}
	return gateway.Handler(gateway.Options{
		Name:         "postern-write",
		Catalog:      g.catalog,
		Side:         config.WriteSide,
		Server:       g.catalog.Write.Server,
		Tools:        g.catalog.WriteTools(),
		Gates:        g.policy,
		Run:          g.write,
		Endpoint:     mcp.Options{Tools: own, Instructions: args.Advice, Invalid: g.invalid, Refused: g.refused, Tasks: tasks},
		Memory:       g.memory,
		IssuerClient: issuerClient,
		Logger:       log,
	})
}

// Drain implements reload.Generation.
func (g *generation) Drain() time.Duration {
	var longest time.Duration
	for _, t := range g.executor.tools {
		longest = max(longest, t.Plan.Longest)
	}
	return max(longest+operation.Waits*g.catalog.Write.Wait+drainMargin, longestWait)
}

// Close implements reload.Generation.
func (g *generation) Close() {
	if g.backends != nil {
		g.backends.Close()
	}
}
