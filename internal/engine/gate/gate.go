// Package gate holds the gates that both servers have: prerequisites, policy,
// and a tool's own rate limit. Whatever cannot be evaluated refuses.
package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Gates checks the calls of one server.
type Gates struct {
	// readKeys signs read tools' proofs. Only the write server has writeKeys.
	readKeys, writeKeys keyring.Ring
	limiters            map[*catalog.Tool]*ratelimit.Limiter
}

// New resolves the proof key only if one of the tools makes or takes such a proof. Counts may be nil.
func New(c *catalog.Catalog, tools []*catalog.Tool, writeKeys keyring.Ring, counts *ratelimit.Counts) (g *Gates, err error) {
	g = &Gates{writeKeys: writeKeys, limiters: map[*catalog.Tool]*ratelimit.Limiter{}}
	for _, t := range tools {
		if limit := t.RateLimit; limit != nil {
			g.limiters[t] = counts.Limiter("tool "+t.Name, ratelimit.Rate{PerSecond: float64(limit.Calls) / limit.Per.Seconds(), Burst: limit.Calls})
		}
	}
	needsKey := func(t *catalog.Tool) bool {
		return (t.ReadOnly && t.Proves != nil) || (t.Requires != nil && t.Requires.ByRead)
	}
	if c.Auth == nil || !slices.ContainsFunc(tools, needsKey) {
		return g, nil
	}
	if g.readKeys, err = keyring.Load(c.Auth.ProofKey); err == nil && writeKeys.Holds(g.readKeys.ID()) {
		err = c.Auth.ProofKey.Errorf("this is also a write secret, which the read server must not hold; give it a value of its own")
	}
	return g, err
}

// Admit checks the call's proof, and then Allow. It returns what the tool's expressions know of the call.
func (g *Gates) Admit(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) (in engine.Input, err error) {
	in = engine.Input{Caller: call.Caller, Arguments: arguments}
	if in.Proof, err = g.Proved(t, call); err != nil {
		return in, err
	}
	return in, Allow(ctx, t, in)
}

// Allow checks each rule of `allow` that does not need a preview.
func Allow(ctx context.Context, t *catalog.Tool, in engine.Input) (err error) {
	ctx, span := telemetry.Start(ctx, "gates admit")
	defer func() { span.End(err) }()
	return allow(ctx, t, in, func(r catalog.Rule) bool { return !r.UsesPreview() })
}

// AllowPreview checks the rest of the rules.
func AllowPreview(ctx context.Context, t *catalog.Tool, in engine.Input) error {
	return allow(ctx, t, in, catalog.Rule.UsesPreview)
}

// Visible says who is shown the tool. It is nil if everyone with the scope is.
func Visible(t *catalog.Tool) func(tool.Caller) bool {
	if !slices.ContainsFunc(t.Allow, catalog.Rule.UsesOnlyCaller) {
		return nil
	}
	return func(caller tool.Caller) bool {
		return allow(context.Background(), t, engine.Input{Caller: caller}, catalog.Rule.UsesOnlyCaller) == nil
	}
}

func allow(ctx context.Context, t *catalog.Tool, in engine.Input, due func(catalog.Rule) bool) error {
	if len(t.Allow) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	vars := in.Vars()
	for _, rule := range t.Allow {
		if !due(rule) {
			continue
		}
		holds, err := rule.If.Holds(ctx, vars)
		switch {
		case holds:
		case rule.Else != nil:
			return tool.Errorf(tool.Forbidden, "%s", rule.Else.Message(ctx, vars)).Because(err)
		default:
			return tool.Errorf(tool.Forbidden, "A rule of this tool does not allow the call. Tell the user.").Because(err)
		}
	}
	return nil
}

// Throttle counts the call against the tool's own rate limit.
func (g *Gates) Throttle(ctx context.Context, t *catalog.Tool, in engine.Input) error {
	limiter := g.limiters[t]
	if limiter == nil {
		return nil
	}
	key := in.Caller.Principal()
	if by := t.RateLimit.By; by != nil {
		v, err := by.Optional(ctx, in.Vars())
		if err != nil {
			return fmt.Errorf("rate_limit.by: %w", err)
		}
		key = rateKey(v)
	}
	wait, ok := limiter.Allow(key)
	if ok {
		return nil
	}
	err := tool.Errorf(tool.RateLimited, "This was tried too often, so the call did not run. Tell the user, and do not try again for %d s.", ratelimit.Seconds(wait))
	return ratelimit.RetryAfter(err, wait)
}

// rateKey gives one count to the spellings that a backend is likely to take for one value.
func rateKey(v value.Value) string {
	if text, isText := v.(value.String); isText {
		return strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	}
	return string(value.Canonical(v))
}
