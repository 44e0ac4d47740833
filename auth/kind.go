package auth

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern-mcp/postern/internal/oidc"
)

// checkType refuses what an issuer signs for other ends, such as logout tokens.
// It reports whether the header declares an access token.
func checkType(header jose.Header) (declared bool, err error) {
	typ, present := header.ExtraHeaders[jose.HeaderType]
	name, _ := typ.(string)
	switch short := strings.TrimPrefix(strings.ToLower(name), "application/"); {
	case !present, short == "jwt":
		return false, nil
	case short == "at+jwt":
		return true, nil
	default:
		return false, fmt.Errorf("the token's typ is %q, so it is not an access token", name)
	}
}

var (
	// kindClaims are where Cognito, Hydra and Keycloak say what a token is for.
	kindClaims  = []string{"token_use", "typ"}
	accessKinds = []string{"access", "access_token", "bearer"}
	otherKinds  = []string{"id", "id_token", "refresh", "refresh_token", "offline", "logout"}

	// idClaims bind an ID token to the rest of its sign-in.
	idClaims = []string{"at_hash", "c_hash", "s_hash"}
	// accessClaims are in no provider's ID tokens, unless beside one of idClaims.
	// Not so azp, nor Entra's roles.
	accessClaims = []string{"scope", "scp", "permissions", "client_id", "cid", "azpacr", "appidacr"}
)

// checkKind refuses all but bearer access tokens. Most providers sign ID tokens
// with the same key and header, and the audience tells them apart only if it
// cannot be a client's id.
func (i *issuer) checkKind(all oidc.Claims, declared bool) error {
	if all.Has("cnf") {
		return errors.New("the token is bound to a key (cnf), so it is not a bearer token")
	}
	for _, name := range kindClaims {
		kind, _ := all.Text(name) // A claim of another type says nothing.
		if slices.Contains(otherKinds, strings.ToLower(kind)) {
			return fmt.Errorf("the token's %s is %q, so it is not an access token", name, kind)
		}
		declared = declared || slices.Contains(accessKinds, strings.ToLower(kind))
	}
	switch hash := slices.IndexFunc(idClaims, all.Has); {
	case declared:
		return nil
	case hash >= 0:
		return fmt.Errorf("the token has %s, so it is an ID token; send the access token", idClaims[hash])
	case slices.ContainsFunc(accessClaims, all.Has):
		return nil
	case all.Has("nonce"):
		return errors.New("the token has a nonce and no scope, so it is an ID token; send the access token")
	case !i.namesResource:
		return errors.New("the token has no scope or client_id, so it may be an ID token; send the access token")
	default:
		return nil
	}
}
