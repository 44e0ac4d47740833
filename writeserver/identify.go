package writeserver

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/effect"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// tokenClaims describe a token and not its holder. A retry may come with a new
// token, so they are never part of what a call means.
var tokenClaims = []string{"exp", "iat", "nbf", "jti", "auth_time", "nonce", "sid", "session_state", "at_hash", "aio", "rh", "uti"}

// call is one call of a write tool, on its way down the path.
type call struct {
	*generation
	tool.Call
	tool    *catalog.Tool
	in      engine.Input
	meaning value.Object
	attempt *operation.Attempt
	// counted is set once the tool's own rate limit has let the call through.
	counted bool
}

// identify checks what even a retry must pass: the proof, and the rules that need
// no preview. It then works out what makes this call the same as another, and what it locks.
func (g *generation) identify(ctx context.Context, t *catalog.Tool, sent tool.Call, arguments value.Object) (_ *call, err error) {
	c := &call{generation: g, Call: sent, tool: t}
	if c.in, err = g.gates.Admit(ctx, t, sent, arguments); err != nil {
		return nil, err
	}
	c.meaning = meaningOf(t, c.in)
	request := g.describe(ctx, t, sent, arguments)
	request.Meaning, request.Likeness, request.Proof = c.meaning, likeness(t.Duplicates, c.meaning, sent.Caller), c.in.Proof
	request.Window, request.Timeout, request.Receipt = t.Duplicates.Window, t.Timeout, effect.ReceiptOf(t)
	if request.Locks, err = locksOf(ctx, t, c.in); err != nil {
		return nil, err
	}
	if request.Resumption, err = resumptionOf(t, c.in); err != nil {
		return nil, err
	}
	c.attempt = g.operations.Identify(request)
	return c, nil
}

// refused records a call that was turned away before the write path.
func (g *generation) refused(ctx context.Context, call tool.Call, arguments value.Object, why *tool.Error) {
	if t := g.tools[call.Tool]; t != nil {
		g.operations.Identify(g.describe(ctx, t, call, arguments)).RecordRefusal(why)
	}
}

// describe gives what every record of a call says.
func (g *generation) describe(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) operation.Request {
	return operation.Request{
		Call:       call,
		Span:       trace.SpanFromContext(ctx),
		Scope:      t.Scope,
		ToolDigest: t.Digest,
		Credential: t.Effect.Name,
		Arguments:  t.Args.Masked(arguments, g.operations.Mask),
		Sensitive:  t.Args.Sensitive(arguments),
	}
}

// likeness is the part of a call's meaning that `duplicates` compares, or nil if that is all of it.
func likeness(d catalog.Duplicates, meaning value.Object, caller tool.Caller) value.Object {
	if d.Args == nil && !d.ByAll {
		return nil
	}
	if arguments, _ := meaning.Get("args").(value.Object); d.Args != nil {
		ignored := func(f value.Field) bool { return !slices.Contains(d.Args, f.Name) }
		meaning = meaning.With("args", slices.DeleteFunc(slices.Clone(arguments), ignored))
	}
	if d.ByAll {
		return meaning.Without("caller")
	}
	return meaning.With("principal", value.String(caller.Principal()))
}

// meaningOf is the arguments, and what the tool reads of its caller and its
// proof. One service account may act for two tenants or two customers, and its
// calls for them are not the same call.
func meaningOf(t *catalog.Tool, in engine.Input) value.Object {
	uses := t.Uses
	if t.Preview != nil {
		uses = slices.Concat(uses, t.Preview.Uses)
	}
	meaning := value.Object{{Name: "args", Value: t.Args.WithoutDefaults(in.Arguments)}, {Name: "caller", Value: callerFacts(uses, in.Caller)}}
	if proved := factsRead(uses, "proof", in.Proof); len(proved) > 0 {
		meaning = meaning.With("proof", proved)
	}
	return meaning
}

// callerFacts leaves out the issuer and the subject, which are in every fingerprint already.
func callerFacts(uses catalog.Uses, who tool.Caller) value.Object {
	if !uses.Touch("caller") {
		return value.Object{}
	}
	caller := expr.CallerValue(who)
	claims, _ := caller.Get("claims").(value.Object)
	return factsRead(uses, "caller", caller.Without("issuer", "subject").With("claims", claims.Without(tokenClaims...)))
}

// factsRead gathers the values that are read of one variable.
func factsRead(uses catalog.Uses, variable string, of value.Object) value.Object {
	facts, vars := value.Object{}, value.Object{{Name: variable, Value: of}}
	for _, path := range uses {
		if fact, _ := path.Optional(context.Background(), vars); fact != nil && path[0] == variable {
			facts = facts.With(path.String(), fact)
		}
	}
	return facts
}
