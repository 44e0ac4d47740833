package oidc

import (
	"context"
	"errors"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// Signed is a token that Verify has passed.
type Signed struct {
	Payload []byte
	Signer  Key
}

// Verify has go-oidc check a token's signature, issuer and expiry, and its
// audience unless that is empty. The keys are given, since go-oidc's own set
// fetches for every bad token and never forgets a key.
func Verify(ctx context.Context, token string, keys []Key, issuer, audience string) (Signed, error) {
	set := &givenKeys{keys: keys}
	_, err := gooidc.NewVerifier(issuer, set, &gooidc.Config{
		ClientID: audience, SkipClientIDCheck: audience == "", SupportedSigningAlgs: AlgorithmNames(),
		Now: func() time.Time { return time.Now().Add(-ClockSkew) },
	}).Verify(ctx, token)
	if err != nil {
		return Signed{}, err
	}
	return set.signed, nil
}

// givenKeys is the gooidc.KeySet of one token.
type givenKeys struct {
	keys   []Key
	signed Signed
}

func (s *givenKeys) VerifySignature(_ context.Context, token string) ([]byte, error) {
	parsed, err := jose.ParseSignedCompact(token, Algorithms)
	if err != nil {
		return nil, err
	}
	header := parsed.Signatures[0].Header
	for _, key := range WithID(s.keys, header.KeyID) {
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := parsed.Verify(key.Key); err == nil {
			s.signed = Signed{Payload: payload, Signer: key}
			return judgedClaims(payload)
		}
	}
	return nil, errors.New("no key of the issuer made it")
}

// judgedClaims keeps only the claims that go-oidc checks. It would take "Exp"
// for "exp", and refuse the number that some providers send as sub.
func judgedClaims(payload []byte) ([]byte, error) {
	var judged struct {
		Issuer    jsontext.Value `json:"iss,omitzero"`
		Audience  jsontext.Value `json:"aud,omitzero"`
		Expiry    jsontext.Value `json:"exp,omitzero"`
		NotBefore jsontext.Value `json:"nbf,omitzero"`
	}
	if err := json.Unmarshal(payload, &judged, value.Lenient); err != nil {
		return nil, err
	}
	return json.Marshal(judged)
}
