// Package gate holds the gates that both servers have: prerequisites, policy,
// and a tool's own rate limit. Whatever cannot be evaluated refuses.
package gate

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// ErrRule marks the refusal of a rule that has a `code` of its own, which could pass for an outage.
var ErrRule = errors.New("a rule of `allow` does not hold")

// Gates checks the calls of one server.
type Gates struct {
	// readKeys signs read tools' proofs. Only the write server has writeKeys.
	readKeys, writeKeys keyring.Ring
	// limiters are for read tools. The write server counts in Redis.
	limiters map[*catalog.Tool]*ratelimit.Limiter
}

// New resolves the proof key only if one of the tools makes or takes such a proof. Counts may be nil.
func New(c *catalog.Catalog, tools []*catalog.Tool, writeKeys keyring.Ring, counts *ratelimit.Counts) (g *Gates, err error) {
	g = &Gates{writeKeys: writeKeys, limiters: map[*catalog.Tool]*ratelimit.Limiter{}}
	for _, t := range tools {
		if t.RateLimit != nil && t.ReadOnly {
			g.limiters[t] = counts.Limiter("tool "+t.Name, RateOf(t))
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
	if _, err = AboutOf(ctx, t, in); err != nil {
		return in, err
	}
	return in, Allow(ctx, t, in)
}

// AboutOf returns as much of the tool's `about` as has a value, and a refusal unless that is all of it.
func AboutOf(ctx context.Context, t *catalog.Tool, in engine.Input) (value.Object, error) {
	if t == nil || t.About == nil {
		return nil, nil
	}
	// A refusal is recorded with its `about` though its caller has left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.Timeout)
	defer cancel()
	in.Arguments = t.Args.OneSpelling(in.Arguments)
	return t.About.Of(ctx, in.Vars())
}

// About is for the log line of a call, which may have been refused before its proof was looked at.
func (g *Gates) About(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) value.Object {
	about, _ := AboutOf(ctx, t, engine.Input{Caller: call.Caller, Arguments: arguments, Proof: g.Concerned(t, call)})
	return about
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

// AllowAgain is AllowPreview for a task that goes on. Its preview is not fetched again, so waiting cannot help.
func AllowAgain(ctx context.Context, t *catalog.Tool, in engine.Input) error {
	err := AllowPreview(ctx, t, in)
	if refusal, ok := errors.AsType[*tool.Error](err); ok && refusal.Retry == tool.SameCall {
		refusal.Retry = tool.NoRetry
	}
	return err
}

// Visible says who is shown the tool, and by which rules. It is nil if everyone with the scope is.
func Visible(t *catalog.Tool) (_ func(tool.Caller) bool, rules string) {
	for _, rule := range t.Allow {
		if rule.UsesOnlyCaller() {
			rules += strconv.Quote(rule.If.String())
		}
	}
	if rules == "" {
		return nil, ""
	}
	return func(caller tool.Caller) bool {
		return allow(context.Background(), t, engine.Input{Caller: caller}, catalog.Rule.UsesOnlyCaller) == nil
	}, rules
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
		case err == nil && rule.Code != tool.Forbidden:
			return tool.Errorf(rule.Code, "%s", rule.Else.Message(ctx, vars)).Because(ErrRule)
		// If the rule could not be evaluated, only the `else` of a plain refusal is sure to be true.
		case rule.Else != nil && rule.Code == tool.Forbidden:
			return tool.Errorf(tool.Forbidden, "%s", rule.Else.Message(ctx, vars)).Because(err)
		default:
			return tool.Errorf(tool.Forbidden, "A rule of this tool does not allow the call. Tell the user.").Because(err)
		}
	}
	return nil
}
