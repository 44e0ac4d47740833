package writeserver

import (
	"context"
	"fmt"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	policy "github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/gate/budget"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// dryRun gives the refusal that the call would get, or else its gates and what it would send.
// It checks each gate that only looks, and describes those that spend, ask or hold something.
func (g *generation) dryRun(ctx context.Context, t *catalog.Tool, cmd operation.Command) (none tool.Result, err error) {
	a := g.executor.journal.Begin(ctx, t, cmd)
	defer func() { err = a.Discreet(err) }()
	if err := policy.Allow(ctx, t, cmd.Input); err != nil {
		return none, err
	}
	if err := a.Identify(ctx); err != nil {
		return none, err
	}
	report := value.Object{{Name: "status", Value: value.String("dry_run")}}
	earlier, err := a.LookUp(ctx)
	if err != nil {
		return none, err
	}
	if earlier != nil {
		return tool.Result{JSON: value.JSON(report.With("retry_of", value.String(earlier.ID())))}, nil
	}
	if _, err := (gate.List{gate.Pause{}, g.executor.connected, gate.Preview{Backends: g.backends}, &budget.Gate{}}).Pass(ctx, a); err != nil {
		return none, err
	}
	gates, err := gatesOf(ctx, a)
	if err != nil {
		return none, err
	}
	if report = report.With("gates", gates); a.Command.Preview != nil {
		report = report.With("preview", t.SensitivePreview.Masked(a.Command.Preview, t.Args.Sensitive(cmd.Arguments), engine.Mask))
	}
	requests, err := g.backends.DryRun(ctx, t, a.Command.Input)
	return tool.Result{JSON: value.JSON(report.With("would_send", requests))}, err
}

func gatesOf(ctx context.Context, a *operation.Attempt) (gates value.Object, err error) {
	t := a.Tool
	add := func(name string, has bool, verdict string) {
		if has {
			gates = gates.With(name, value.String(verdict))
		}
	}
	add("requires", t.Requires != nil, "passed")
	add("allow", len(t.Allow) > 0, "passed")
	add("duplicates", t.Duplicates.Window > 0, "passed")
	add("rate_limit", t.RateLimit != nil, "would count this call")
	add("budget", len(t.Budgets) > 0, "passed")
	add("confirm", t.Confirm, "would ask the model to confirm")
	add("confirm", t.AskUser, "would ask the user to confirm")
	if rule := t.Approval; rule != nil {
		var needed bool
		needed, err = approval.Needed(ctx, a)
		add("approval", !needed, "not needed")
		add("approval", needed, fmt.Sprintf("would wait for %d to approve", rule.Count))
	}
	add("locks", len(t.Locks) > 0, "would wait for any other call that holds them")
	return gates, err
}
