package catalog

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern-mcp/postern/internal/value"
)

// recentClaims spares a parse to each grant, rule and step of a call, and to
// each tool of a list. The only error is a size below one.
var recentClaims, _ = lru.New[string, value.Value](128)

func parseClaims(text []byte) value.Value {
	key := string(text)
	claims, known := recentClaims.Get(key)
	if !known {
		// Claims past the limits read as absent, and so satisfy no rule.
		claims, _ = value.Parse(text, value.DefaultLimits())
		recentClaims.Add(key, claims)
	}
	return claims
}
