package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

// issuers are all of a server's, in the order given. There is at least one.
type issuers []*issuer

// verifiedToken is a token that passed every check.
type verifiedToken struct {
	caller    tool.Caller
	issuer    *issuer
	expiry    time.Time // as the token states it
	recheckAt time.Time
	signer    *oidc.Key // nil if the token was introspected
}

func newIssuers(opts Options) (issuers, error) {
	if len(opts.Issuers) == 0 {
		return nil, errors.New("no issuer is named, so nobody could sign in; name at least one")
	}
	var all issuers
	for _, given := range opts.Issuers {
		next, err := newIssuer(given, opts)
		if err != nil {
			return nil, err
		}
		if all.named(given.URL) != nil {
			return nil, fmt.Errorf("the issuer %s is named twice; remove one", given.URL)
		}
		for _, earlier := range all {
			if a, b := given.Introspection, earlier.Introspection; a != nil && b != nil && oidc.PrefixesOverlap(a.Prefix, b.Prefix) {
				return nil, fmt.Errorf("the opaque tokens of %s and %s cannot be told apart, so one would be sent the other's; give each introspection the prefix of its tokens", earlier.URL, given.URL)
			}
		}
		all = append(all, next)
	}
	return all, nil
}

func (all issuers) named(url string) *issuer {
	if n := slices.IndexFunc(all, func(i *issuer) bool { return i.URL == url }); n >= 0 {
		return all[n]
	}
	return nil
}

// ofOpaque returns the one issuer that may be shown a token that names none.
func (all issuers) ofOpaque(raw string) (found *issuer) {
	if len(all) > 1 && strings.HasPrefix(raw, "eyJ") && strings.Count(raw, ".") >= 2 {
		return nil // It is encrypted or has a shared key, and could be any issuer's.
	}
	for _, i := range all {
		if i.Introspection != nil && strings.HasPrefix(raw, i.Introspection.Prefix) && (found == nil || i.Introspection.Prefix != "") {
			found = i
		}
	}
	return found
}

// verify checks a token in full. known is whether it has passed before.
func (all issuers) verify(ctx context.Context, raw string, known bool) (*verifiedToken, error) {
	signed, err := jose.ParseSignedCompact(raw, oidc.Algorithms)
	if err != nil {
		if i := all.ofOpaque(raw); i != nil {
			return i.introspect(ctx, raw, known)
		}
		return nil, fmt.Errorf("the token is not a JWT with an asymmetric signature, and no issuer's introspection takes it: %w", err)
	}
	header := signed.Signatures[0].Header
	declared, err := checkType(header)
	if err != nil {
		return nil, err
	}
	c, err := parseClaims(signed.UnsafePayloadWithoutVerification())
	if err != nil {
		return nil, err
	}
	if c.Expiry == nil {
		return nil, errors.New("the token has no exp")
	}
	if err := c.checkTime(time.Now(), oidc.ClockSkew); err != nil {
		return nil, err
	}
	i := all.named(c.Issuer)
	if i == nil {
		return nil, fmt.Errorf("expected an issuer in %q, got %q", all.urls(), c.Issuer)
	}
	if i.Introspection != nil {
		// Okta's organization server keeps to itself the key of its access tokens.
		if _, err := i.keys.Lookup(ctx, header.KeyID); errors.Is(err, oidc.ErrUnknownKey) {
			return i.introspect(ctx, raw, known)
		}
	}
	return i.verifySigned(ctx, raw, header.KeyID, c, declared)
}

func (all issuers) urls() []string {
	urls := make([]string, len(all))
	for n, i := range all {
		urls[n] = i.URL
	}
	return urls
}

// verifySigned first refuses what it can without the issuer's keys, so that
// such a token causes no fetch and gets 401 in an outage too.
func (i *issuer) verifySigned(ctx context.Context, raw, keyID string, c *claims, declared bool) (*verifiedToken, error) {
	caller, err := i.admit(c, declared)
	if err != nil {
		return nil, err
	}
	keys, err := i.keys.Lookup(ctx, keyID)
	if err != nil {
		return nil, err
	}
	// admit has checked the audience, which may be in another claim than aud.
	signed, err := oidc.Verify(ctx, raw, keys, i.URL, "")
	if err != nil {
		return nil, err
	}
	expiry := c.Expiry.Time()
	return &verifiedToken{caller: caller, issuer: i, expiry: expiry, recheckAt: expiry.Add(oidc.ClockSkew), signer: &signed.Signer}, nil
}
