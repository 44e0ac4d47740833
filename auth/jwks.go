package auth

import (
	"crypto"
	"crypto/rsa"
	"encoding/json"
	"errors"

	"github.com/go-jose/go-jose/v4"
)

// minRSABits is the floor of RFC 7518, section 3.3.
const minRSABits = 2048

// publicKey is one of an issuer's signing keys.
type publicKey struct {
	jose.JSONWebKey
	thumbprint string
}

// equal compares the key itself too, since an issuer may reuse an id.
func (k publicKey) equal(other publicKey) bool {
	return k.thumbprint == other.thumbprint && k.KeyID == other.KeyID && k.Algorithm == other.Algorithm
}

// parseKeys returns the signing keys of a JWK Set. It passes over keys that it
// cannot use, as RFC 7517, section 5 asks. A set with none is still an answer:
// the issuer has withdrawn them all.
func parseKeys(document []byte) ([]publicKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.Unmarshal(document, &set); err != nil || set.Keys == nil {
		return nil, errors.New("the reply from jwks_uri is not a JSON Web Key Set")
	}
	var keys []publicKey
	for _, entry := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(entry) != nil || !verifiesSignatures(key) {
			continue
		}
		if thumbprint, err := key.Thumbprint(crypto.SHA256); err == nil {
			keys = append(keys, publicKey{JSONWebKey: key, thumbprint: string(thumbprint)})
		}
	}
	return keys, nil
}

func verifiesSignatures(key jose.JSONWebKey) bool {
	if !key.Valid() || !key.IsPublic() || (key.Use != "" && key.Use != "sig") {
		return false
	}
	rsaKey, isRSA := key.Key.(*rsa.PublicKey)
	return !isRSA || rsaKey.N.BitLen() >= minRSABits
}
