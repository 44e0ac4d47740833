package expr

import (
	"cel.dev/cel-go/common/types"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Caller is the type of the variables `caller` and `approver`.
var Caller = Record(Fields{
	"issuer": String, "subject": String, "email": claimed, "client": claimed,
	"scopes": Strings, "groups": Strings, "claims": Any,
})

// claimed is a text whose fallback may be null, as in caller.?email.orValue(null).
var claimed = Type{plain: types.NewNullableType(types.StringType)}

// CallerValue is the variable `caller`. An email or a client that the token
// does not name is absent, so that it cannot match an empty or a NULL column.
func CallerValue(caller tool.Caller) value.Object {
	unlessEmpty := func(text string) value.Value {
		if text == "" {
			return nil
		}
		return value.String(text)
	}
	return value.Object{
		{Name: "issuer", Value: value.String(caller.Issuer)},
		{Name: "subject", Value: value.String(caller.Subject)},
		{Name: "email", Value: unlessEmpty(caller.Email)},
		{Name: "client", Value: unlessEmpty(caller.Client)},
		{Name: "scopes", Value: value.Strings(caller.Scopes)},
		{Name: "groups", Value: value.Strings(caller.Groups)},
		{Name: "claims", Value: parseClaims(caller.Claims)},
	}
}

// recentClaims spares a parse to each grant, rule and step of a call, and to
// each tool of a list. The only error is a size below one.
var recentClaims, _ = lru.New[string, value.Value](128)

func parseClaims(text []byte) value.Value {
	key := string(text)
	claims, known := recentClaims.Get(key)
	if !known {
		// Claims past the limits read as absent, and so satisfy no rule.
		claims, _ = value.ParseReply(text, value.DefaultLimits())
		recentClaims.Add(key, claims)
	}
	return claims
}
