package oidc

import (
	"context"
	"crypto"
	"crypto/rsa"
	"encoding/json"
	"errors"

	"github.com/go-jose/go-jose/v4"
)

// minRSABits is the floor of RFC 7518, section 3.3.
const minRSABits = 2048

// Key is one of an issuer's signing keys.
type Key struct {
	jose.JSONWebKey
	thumbprint string
}

// Equal compares the key itself too, since an issuer may reuse an id.
func (k Key) Equal(other Key) bool {
	return k.thumbprint == other.thumbprint && k.KeyID == other.KeyID && k.Algorithm == other.Algorithm
}

// parseKeys returns the signing keys of a JWK Set. It passes over keys that it
// cannot use, as RFC 7517, section 5 asks. A set with none is still an answer:
// the issuer has withdrawn them all.
func parseKeys(document []byte) ([]Key, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.Unmarshal(document, &set); err != nil || set.Keys == nil {
		return nil, errors.New("the reply from jwks_uri is not a JSON Web Key Set")
	}
	var keys []Key
	for _, entry := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(entry) != nil || !VerifiesSignatures(key) {
			continue
		}
		if thumbprint, err := key.Thumbprint(crypto.SHA256); err == nil {
			keys = append(keys, Key{JSONWebKey: key, thumbprint: string(thumbprint)})
		}
	}
	return keys, nil
}

// VerifiesSignatures reports whether a key is public, for signing, and strong enough.
func VerifiesSignatures(key jose.JSONWebKey) bool {
	if !key.Valid() || !key.IsPublic() || (key.Use != "" && key.Use != "sig") {
		return false
	}
	rsaKey, isRSA := key.Key.(*rsa.PublicKey)
	return !isRSA || rsaKey.N.BitLen() >= minRSABits
}

// CheckKeys fetches an issuer's keys as a server would, and says why if that
// fails or none of them can verify a token.
func CheckKeys(ctx context.Context, issuer string) error {
	source, err := NewSource(issuer, nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, FetchTimeout)
	defer cancel()
	keys, err := source.FetchKeys(ctx)
	if err == nil && len(keys) == 0 {
		return errors.New("its jwks_uri has no public signing key that will do")
	}
	return err
}
