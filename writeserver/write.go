package writeserver

import (
	"context"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	policy "github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/gate/budget"
	"github.com/postern-mcp/postern/writeserver/internal/gate/confirm"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// executor runs the Commands of one catalog. It knows nothing of HTTP or MCP.
type executor struct {
	tools     map[string]*catalog.Tool
	journal   *operation.Journal
	gates     gate.List
	effects   effects
	connected gate.Connected
}

// effects is the backends, as the executor sees them. See effect.Runner.
type effects interface {
	gate.Previewer
	Run(ctx context.Context, t *catalog.Tool, in engine.Input, id string) operation.Outcome
	ByReceipt(ctx context.Context, receipt, id string) operation.Outcome
	ByLookUp(ctx context.Context, t *catalog.Tool, in engine.Input, id string) operation.Outcome
}

// newExecutor asks a person last, so that nobody approves what would be refused anyway.
func newExecutor(tools map[string]*catalog.Tool, journal *operation.Journal, backends effects, approvals *approval.Queue, accounts *credential.Accounts) *executor {
	connected := gate.Connected{Accounts: accounts}
	return &executor{tools: tools, journal: journal, effects: backends, connected: connected, gates: gate.List{
		confirm.Answered{},
		gate.Pause{},
		connected,
		gate.RateLimit{},
		gate.Preview{Backends: backends},
		&budget.Gate{},
		confirm.Gate{},
		approvals,
		gate.Claim{},
		gate.PreviewAgain{Backends: backends},
	}}
}

// execute is the path of a write. When a step must wait for another call, Run
// starts again from the look-up, holding nothing.
func (e *executor) execute(ctx context.Context, cmd operation.Command) (none tool.Result, err error) {
	t := e.tools[cmd.Tool]
	attempt := e.journal.Begin(ctx, t, cmd)
	defer func() { err = attempt.Discreet(err) }()
	// Even a retry must be allowed.
	if err := policy.Allow(ctx, t, cmd.Input); err != nil {
		return none, attempt.Refuse(ctx, err)
	}
	if err := attempt.Identify(ctx); err != nil {
		return none, attempt.Refuse(ctx, err)
	}
	return attempt.Run(ctx, func(ctx context.Context) (tool.Result, error) {
		earlier, err := attempt.LookUp(ctx)
		if err != nil {
			return none, err
		}
		if attempt.MayGoOn(earlier) {
			return attempt.GoOn(ctx, earlier, func(in engine.Input) error { return policy.AllowAgain(ctx, t, in) }, e.effects.Run)
		}
		if earlier != nil {
			return attempt.Replay(ctx, earlier)
		}
		if err := attempt.Wait(ctx); err != nil {
			return none, err
		}
		permits, err := e.gates.Pass(ctx, attempt)
		if err != nil {
			return none, attempt.UnlessAnswered(ctx, err)
		}
		if err := attempt.RecordIntent(ctx, permits); err != nil {
			return none, err
		}
		if t.Stages != nil {
			return attempt.RunTask(ctx, e.effects.Run)
		}
		return attempt.RecordOutcome(attempt.Dispatch(ctx, e.effectOf(t, attempt.Command)))
	})
}

func (e *executor) effectOf(t *catalog.Tool, cmd operation.Command) operation.Effect {
	return func(ctx context.Context, id string) operation.Outcome { return e.effects.Run(ctx, t, cmd.Input, id) }
}
