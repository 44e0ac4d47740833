package oidc

import (
	"fmt"
	"maps"
	"slices"

	"github.com/postern-mcp/postern/internal/value"
)

var (
	// coreClaims say who holds a token of postern-login, for what, and for how long.
	coreClaims = []string{"iss", "sub", "aud", "exp", "nbf", "iat", "jti", "client_id", "scope", "email", "email_verified", "groups"}
	// tellingClaims are the others that postern-login sets, or by which a server or the pages judge a token.
	tellingClaims = []string{
		"client_name", "client_name_verified", "scp", "azp", "cnf", "typ", "token_use", "nonce", "at_hash", "c_hash", "s_hash",
		"_claim_names", "_claim_sources", "postern_pairwise",
	}
)

// IsCoreClaim reports whether even a made-up caller's token has no room for another claim of this name.
func IsCoreClaim(name string) bool { return slices.Contains(coreClaims, name) }

// IsReservedClaim reports whether nothing that a provider says may go under this name.
func IsReservedClaim(name string) bool {
	return IsCoreClaim(name) || slices.Contains(tellingClaims, name)
}

// FurtherClaims are those that postern-login passes on: by its name in a token, the path of each at the provider.
type FurtherClaims map[string]string

// Of returns those that a JSON payload has, under their new names.
func (f FurtherClaims) Of(payload []byte) (found value.Object, err error) {
	all, err := ParseClaims(payload)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		claim, err := all.find(f[name])
		if err != nil {
			return nil, err
		}
		if claim == nil {
			continue
		}
		v, err := value.ParseReply(claim, value.DefaultLimits())
		if err != nil {
			return nil, fmt.Errorf("the claim %s: %w", f[name], err)
		}
		found = append(found, value.Field{Name: name, Value: v})
	}
	return found, nil
}
