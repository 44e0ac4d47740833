package writeserver

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/gateway"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/approval"
	"github.com/postern-mcp/postern/writeserver/internal/effect"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/pages"
)

const (
	// drainMargin covers a call's requests to Redis and the chain.
	drainMargin = 20 * time.Second
	// waitsOfACall is how often one may wait: for its twin, for `after` and for a lock.
	waitsOfACall = 3
)

const instructions = "Each write takes effect at most once. Give each action a new idempotency_key, and retry only with the same key and arguments."

// lasting is what every generation shares, so that a reload touches no lease,
// no record that waits for the chain, and no session.
type lasting struct {
	secrets    keyring.Ring
	stores     stores
	operations *operation.Keeper
	log        *slog.Logger
}

// generation is all that the server makes of one catalog. A reload replaces it whole.
type generation struct {
	lasting
	catalog   *catalog.Catalog
	tools     map[string]*catalog.Tool
	memory    *gateway.Memory
	gates     *gate.Gates
	approvals *approval.Queue
	pages     *pages.Pages
	effects   effects
	handler   http.Handler
}

// effects is the backends, as the write path sees them. See effect.Runner.
type effects interface {
	Run(ctx context.Context, t *catalog.Tool, in engine.Input, operationID string) operation.Outcome
	Preview(ctx context.Context, t *catalog.Tool, in engine.Input) (value.Object, error)
	ByReceipt(ctx context.Context, receipt, operationID string) operation.Outcome
	ByLookUp(ctx context.Context, t *catalog.Tool, in engine.Input, operationID string) operation.Outcome
	Close()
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
	var openErr, gatesErr, approvalsErr, handlerErr error
	if earlier == nil {
		earlier, openErr = &generation{}, s.open(ctx, c.Write)
	}
	g := &generation{lasting: s.lasting, catalog: c, tools: map[string]*catalog.Tool{}, memory: earlier.memory.Next()}
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	for _, t := range c.WriteTools() {
		g.tools[t.Name] = t
	}
	g.gates, gatesErr = gate.New(c, c.WriteTools(), g.secrets, g.memory.Counts)
	runner, effectsErr := effect.Connect(c.WriteTools(), g.gates, backend.Options{Limits: c.Limits, Counts: g.memory.Counts, Logger: g.log})
	if effectsErr == nil {
		g.effects = runner
	}
	g.approvals, approvalsErr = g.newQueue()
	g.handler, handlerErr = g.endpoint(s.options.IssuerClient)
	if err := errors.Join(handlerErr, openErr, gatesErr, approvalsErr, effectsErr); err != nil {
		return nil, err
	}
	if err := runner.Check(ctx); err != nil {
		return nil, err
	}
	if err := g.openPages(s.options.IssuerClient, earlier.pages); err != nil {
		return nil, err
	}
	operation.StartCounting(ctx, maps.Keys(g.tools))
	return g, nil
}

func (g *generation) endpoint(issuerClient *http.Client) (http.Handler, error) {
	getOperation, err := g.getOperationTool()
	if err != nil {
		return nil, err
	}
	return gateway.Handler(gateway.Options{
		Name:         "postern-write",
		Catalog:      g.catalog,
		Side:         config.WriteSide,
		Server:       g.catalog.Write.Server,
		Tools:        g.catalog.WriteTools(),
		Run:          g.write,
		Endpoint:     mcp.Options{Tools: []mcp.Tool{getOperation}, Instructions: instructions, Refused: g.refused},
		Memory:       g.memory,
		IssuerClient: issuerClient,
		Logger:       g.log,
	})
}

// Drain implements reload.Generation.
func (g *generation) Drain() time.Duration {
	return gateway.LongestTimeout(g.catalog.WriteTools()) + waitsOfACall*g.catalog.Write.Wait + drainMargin
}

// Close implements reload.Generation.
func (g *generation) Close() {
	if g.effects != nil {
		g.effects.Close()
	}
}
