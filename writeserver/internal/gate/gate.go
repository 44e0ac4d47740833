// Package gate decides whether a write that is no retry may run. Each gate checks
// the call, and may give a permit that is checked again under the chain's lock.
// Whatever cannot be evaluated refuses.
package gate

import (
	"context"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/catalog"
	policy "github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Gate is one condition on a write. It lets through a tool that does not ask for it.
type Gate interface {
	Check(ctx context.Context, a *operation.Attempt) (operation.Permit, error)
}

// List is gates in the order in which they are checked.
type List []Gate

// Pass returns the call's permits, or the first refusal.
func (l List) Pass(ctx context.Context, a *operation.Attempt) (permits []operation.Permit, err error) {
	ctx, span := telemetry.Start(ctx, "gates pass")
	defer func() { span.End(err) }()
	permits = make([]operation.Permit, len(l))
	for i, gate := range l {
		if permits[i], err = gate.Check(ctx, a); err != nil {
			return nil, err
		}
	}
	return permits, nil
}

// Pause refuses a paused call before it asks anything of a person or a backend, or uses up a rate limit.
type Pause struct{}

// Check implements Gate.
func (Pause) Check(ctx context.Context, a *operation.Attempt) (operation.Permit, error) {
	return operation.Permit{}, a.Unpaused(ctx)
}

// Connected needs each account that the tool acts under, so that nobody approves a
// write that cannot run, and no task stops halfway for an account that was never there.
type Connected struct{ Accounts *credential.Accounts }

// Check implements Gate.
func (g Connected) Check(ctx context.Context, a *operation.Attempt) (operation.Permit, error) {
	return operation.Permit{}, g.For(ctx, a.Tool, a.Command.Caller)
}

// For is Check for a write that is past its gates.
func (g Connected) For(ctx context.Context, t *catalog.Tool, caller tool.Caller) error {
	if g.Accounts == nil {
		return nil
	}
	for _, name := range t.Accounts() {
		if err := (credential.Account{Name: name, Via: g.Accounts}).Check(ctx, caller); err != nil {
			return err
		}
	}
	return nil
}

// RateLimit is a tool's own.
type RateLimit struct{}

// Check implements Gate.
func (RateLimit) Check(ctx context.Context, a *operation.Attempt) (none operation.Permit, _ error) {
	if a.Tool.RateLimit == nil {
		return none, nil
	}
	key, err := policy.RateKey(ctx, a.Tool, a.Command.Input)
	if err != nil {
		return none, err
	}
	wait, err := a.CountAgainst(ctx, key, policy.RateOf(a.Tool))
	if wait > 0 {
		err = policy.TooOften(wait)
	}
	return none, err
}

// Claim takes the call's key, fingerprints and locks in Redis. The intent checks them again by itself.
type Claim struct{}

// Check implements Gate.
func (Claim) Check(ctx context.Context, a *operation.Attempt) (operation.Permit, error) {
	return operation.Permit{}, a.Claim(ctx)
}
