package signintest

import (
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Key is the provider's, for a test that signs what the provider does not issue by itself.
func (p *Provider) Key() jose.SigningKey {
	return jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: p.key, KeyID: "k"}}
}

// Sign returns a JWT with just these claims.
func Sign(t testing.TB, key jose.SigningKey, typ string, claims Claims) string {
	t.Helper()
	signer, err := jose.NewSigner(key, new(jose.SignerOptions).WithType(jose.ContentType(typ)))
	if err != nil {
		t.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		t.Fatal(err)
	}
	return token
}
