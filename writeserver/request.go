package writeserver

import (
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// tokenClaims describe a token and not its holder. A retry may come with a new
// token, so they are never part of what a call means.
var tokenClaims = []string{"exp", "iat", "nbf", "jti", "auth_time", "nonce", "sid", "session_state", "at_hash", "aio", "rh", "uti"}

// request describes a call to the keeper of operations.
func (s *Server) request(t *catalog.Tool, call tool.Call, arguments value.Object) operation.Request {
	return operation.Request{
		Call:       call,
		Scope:      t.Scope,
		ToolDigest: t.Digest,
		Credential: t.Effect.Name,
		Arguments:  t.Args.Masked(arguments, s.operations.Mask),
		Sensitive:  t.Args.Sensitive(arguments),
		Meaning: value.Object{
			{Name: "args", Value: t.Args.WithoutDefaults(arguments)},
			{Name: "caller", Value: callerFacts(t, call.Caller)},
		},
		Window:  t.Duplicates.Window,
		Timeout: t.Timeout,
	}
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
