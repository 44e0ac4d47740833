package writeserver

import (
	"context"
	"errors"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/effect"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// tokenClaims describe a token and not its holder. A retry may come with a new
// token, so they are never part of what a call means.
var tokenClaims = []string{"exp", "iat", "nbf", "jti", "auth_time", "nonce", "sid", "session_state", "at_hash", "aio", "rh", "uti"}

// identify works out what makes this call the same as another, and what it must lock.
func (s *Server) identify(ctx context.Context, t *catalog.Tool, call tool.Call, arguments value.Object) (*operation.Attempt, error) {
	request := s.describe(t, call, arguments)
	facts := callerFacts(t, call.Caller)
	request.Meaning = value.Object{{Name: "args", Value: t.Args.WithoutDefaults(arguments)}, {Name: "caller", Value: facts}}
	request.Likeness = likeness(t.Duplicates, request.Meaning, call.Caller)
	request.Window, request.Timeout, request.Receipt = t.Duplicates.Window, t.Timeout, effect.ReceiptOf(t)

	var lockErr, resumptionErr error
	request.Locks, lockErr = locksOf(ctx, t, call.Caller, arguments)
	request.Resumption, resumptionErr = resumptionOf(t, call.Caller, arguments)
	if err := errors.Join(lockErr, resumptionErr); err != nil {
		s.refused(ctx, call, arguments, tool.AsError(err))
		return nil, err
	}
	return s.operations.Identify(request), nil
}

// refused records a call that was turned away before the write path.
func (s *Server) refused(_ context.Context, call tool.Call, arguments value.Object, why *tool.Error) {
	if t := s.tools[call.Tool]; t != nil {
		s.operations.Identify(s.describe(t, call, arguments)).RecordRefusal(why)
	}
}

// describe gives what every record of a call says.
func (s *Server) describe(t *catalog.Tool, call tool.Call, arguments value.Object) operation.Request {
	return operation.Request{
		Call:       call,
		Scope:      t.Scope,
		ToolDigest: t.Digest,
		Credential: t.Effect.Name,
		Arguments:  t.Args.Masked(arguments, s.operations.Mask),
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

// callerFacts is what the tool reads of its caller. One service account may
// act for two tenants, and its calls for them are not the same call.
func callerFacts(t *catalog.Tool, caller tool.Caller) value.Object {
	facts := value.Object{}
	if !t.Uses.Touch("caller") {
		return facts
	}
	whole := catalog.CallerValue(caller)
	claims, _ := whole.Get("claims").(value.Object)
	whole = whole.With("claims", claims.Without(tokenClaims...))
	for _, path := range t.Uses {
		// The subject is in every fingerprint already.
		if path[0] != "caller" || path.String() == "caller.subject" {
			continue
		}
		if fact := follow(whole, path[1:]); fact != nil {
			facts = facts.With(path.String(), fact)
		}
	}
	return facts
}

func follow(v value.Value, path expr.Path) value.Value {
	for _, name := range path {
		fields, _ := v.(value.Object)
		v = fields.Get(name)
	}
	return v
}
