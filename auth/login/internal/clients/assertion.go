package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	assertionType = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
	// longestAssertion bounds how long a jti is remembered.
	longestAssertion = time.Hour
)

// Algorithms returns token_endpoint_auth_signing_alg_values_supported, which
// RFC 8414 requires if Methods has private_key_jwt.
func (r *Registry) Algorithms() []string {
	if r.keySets == nil {
		return nil
	}
	return oidc.AlgorithmNames()
}

// byAssertion follows RFC 7523, section 3. It checks what it can before it fetches anything.
func (r *Registry) byAssertion(ctx context.Context, id, assertion string) (Client, error) {
	var claims jwt.Claims
	token, err := jose.ParseSignedCompact(assertion, oidc.Algorithms)
	if err != nil || json.Unmarshal(token.UnsafePayloadWithoutVerification(), &claims) != nil {
		return Client{}, errors.New("client_assertion must be a JWT that is signed with a private key")
	}
	if err := r.checkClaims(claims, id); err != nil {
		return Client{}, fmt.Errorf("client_assertion: %w", err)
	}
	client, err := r.findForToken(ctx, claims.Subject)
	if err != nil {
		return Client{}, err
	}
	if err := r.checkSignature(ctx, client, token); err != nil {
		return Client{}, err
	}
	first, err := r.Spend(ctx, client.ID, claims)
	if err != nil {
		return Client{}, r.unavailable(ctx, err)
	}
	if !first {
		return Client{}, errors.New("client_assertion was used before: give each a new jti")
	}
	client.Proved = true
	return client, nil
}

// Spend reports whether this is the first use, at any replica, of the jti among
// the owner's assertions. The claims must have an expiry.
func (r *Registry) Spend(ctx context.Context, owner string, claims jwt.Claims) (first bool, _ error) {
	return r.store.spend(ctx, owner, claims.ID, time.Until(claims.Expiry.Time()).Abs()+2*oidc.ClockSkew)
}

func (r *Registry) checkClaims(claims jwt.Claims, id string) error {
	base, now := strings.TrimSuffix(r.issuer, "/"), time.Now()
	switch {
	case claims.Subject == "" || claims.Issuer != claims.Subject || (id != "" && id != claims.Subject):
		return errors.New("iss and sub must be the client_id")
	// Another audience could present the same assertion here.
	case len(claims.Audience) != 1 || !slices.Contains([]string{r.issuer, base + "/token", base + "/revoke"}, claims.Audience[0]):
		return fmt.Errorf("aud must be %s alone", r.issuer)
	case claims.ID == "":
		return errors.New("it needs a jti")
	case claims.Expiry == nil || claims.Expiry.Time().After(now.Add(longestAssertion+oidc.ClockSkew)):
		return errors.New("exp must be within an hour")
	case claims.ValidateWithLeeway(jwt.Expected{Time: now}, oidc.ClockSkew) != nil:
		return errors.New("it has expired, or is not valid yet")
	default:
		return nil
	}
}

func (r *Registry) checkSignature(ctx context.Context, client Client, token *jose.JSONWebSignature) error {
	if client.keys.inline.signed(token) {
		return nil
	}
	if client.keys.url != "" && r.keySets != nil {
		// The second look finds a key that the client has just begun to use.
		for _, maxAge := range []time.Duration{longestFresh, 10 * time.Second} {
			keys, err := r.keySets.get(ctx, client.keys.url, maxAge)
			if err != nil {
				r.log.WarnContext(ctx, "a client's keys were not read", "client", client.ID, "error", err)
				return fmt.Errorf("%w: its jwks_uri could not be read", ErrUnavailable)
			}
			if keys.signed(token) {
				return nil
			}
		}
	}
	return errors.New("client_assertion is not signed by a key of this client")
}
