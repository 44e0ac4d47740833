package auth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/postern-mcp/postern/tool"
)

// verifier checks access tokens that are JWTs.
type verifier struct {
	issuers    map[string]*keySet // by the issuer's URL
	algorithms []jose.SignatureAlgorithm
	config     oidc.Config
}

// verifiedToken is a token that passed every check.
type verifiedToken struct {
	caller  tool.Caller
	expiry  time.Time // as the token states it
	expires time.Time // with the skew added
	keys    *keySet
	signer  publicKey
}

func newVerifier(opts Options) (*verifier, error) {
	if len(opts.Issuers) == 0 {
		return nil, errors.New("no issuer is named, so nobody could sign in; name at least one")
	}
	v := &verifier{
		issuers: map[string]*keySet{},
		// Asymmetric alone: with HS256, a public key would do to sign.
		algorithms: []jose.SignatureAlgorithm{
			jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
			jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
		},
		// go-oidc allows no skew on exp and five minutes on nbf, so
		// claims.validUntil checks both.
		config: oidc.Config{ClientID: opts.Resource, SkipExpiryCheck: true},
	}
	for _, algorithm := range v.algorithms {
		v.config.SupportedSigningAlgs = append(v.config.SupportedSigningAlgs, string(algorithm))
	}
	for _, issuer := range opts.Issuers {
		source, err := newKeySource(issuer.URL, opts.HTTPClient)
		if err != nil {
			return nil, fmt.Errorf("an issuer's URL: %w", err)
		}
		if v.issuers[issuer.URL] != nil {
			return nil, fmt.Errorf("the issuer %s is named twice; remove one", issuer.URL)
		}
		v.issuers[issuer.URL] = &keySet{fetch: source.fetch, logger: opts.Logger.With("issuer", issuer.URL)}
	}
	return v, nil
}

// verify checks a token in full. What can be refused without the issuer's keys
// is refused first, so that it causes no fetch and gets 401 in an outage too.
func (v *verifier) verify(ctx context.Context, raw string) (*verifiedToken, error) {
	signed, err := jose.ParseSignedCompact(raw, v.algorithms)
	if err != nil {
		return nil, fmt.Errorf("the token is not a JWT with an asymmetric signature: %w", err)
	}
	if err := checkType(signed.Signatures[0].Header); err != nil {
		return nil, err
	}
	claims, err := parseClaims(signed.UnsafePayloadWithoutVerification())
	if err != nil {
		return nil, err
	}
	expires, err := claims.validUntil(time.Now())
	if err != nil {
		return nil, err
	}
	keys := v.issuers[claims.Issuer]
	if keys == nil {
		return nil, fmt.Errorf("expected an issuer in %q, got %q", slices.Sorted(maps.Keys(v.issuers)), claims.Issuer)
	}
	candidates, err := keys.lookup(ctx, signed.Signatures[0].Header.KeyID)
	if err != nil {
		return nil, err
	}
	check := &signatureCheck{signed: signed, candidates: candidates}
	if _, err := oidc.NewVerifier(claims.Issuer, check, &v.config).Verify(ctx, raw); err != nil {
		return nil, err
	}
	return &verifiedToken{caller: claims.caller(), expiry: claims.Expiry.Time(), expires: expires, keys: keys, signer: check.signer}, nil
}

// checkType refuses what an issuer signs for other ends, such as logout tokens.
func checkType(header jose.Header) error {
	typ, present := header.ExtraHeaders[jose.HeaderType]
	if !present {
		return nil
	}
	name, _ := typ.(string)
	switch strings.TrimPrefix(strings.ToLower(name), "application/") {
	case "jwt", "at+jwt":
		return nil
	default:
		return fmt.Errorf("the token's typ is %q, so it is not an access token", name)
	}
}

// signatureCheck is the oidc.KeySet for one token. It notes which key signed,
// so that the token can be dropped when that key is withdrawn.
type signatureCheck struct {
	signed     *jose.JSONWebSignature
	candidates []publicKey
	signer     publicKey
}

// VerifySignature implements oidc.KeySet.
func (c *signatureCheck) VerifySignature(context.Context, string) ([]byte, error) {
	algorithm := c.signed.Signatures[0].Header.Algorithm
	for _, key := range c.candidates {
		if key.Algorithm != "" && key.Algorithm != algorithm {
			continue
		}
		if payload, err := c.signed.Verify(key.Key); err == nil {
			c.signer = key
			return payload, nil
		}
	}
	return nil, errors.New("no key of the issuer made it")
}
