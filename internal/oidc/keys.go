package oidc

import (
	"context"
	"crypto"
	"crypto/rsa"
	"errors"
	"net/http"
	"slices"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json/jsontext"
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

// WithID returns the keys with that id, or all of them for a token that names none.
func WithID(keys []Key, id string) []Key {
	return slices.DeleteFunc(slices.Clone(keys), func(key Key) bool { return id != "" && key.KeyID != id })
}

// DiscoverKeys reads the metadata each time, so that it follows keys that have moved.
func DiscoverKeys(ctx context.Context, client *http.Client, issuer string) ([]Key, error) {
	m, err := (&Discovery{Issuer: issuer, Client: client, Endpoint: KeysEndpoint}).find(ctx)
	if err != nil {
		return nil, err
	}
	return FetchKeys(ctx, client, m.KeysURL)
}

// FetchKeys returns the signing keys of a JWK Set. A set with none is still an
// answer: the issuer has withdrawn them all.
func FetchKeys(ctx context.Context, client *http.Client, address string) ([]Key, error) {
	var set keyDocument
	if err := GetJSON(ctx, client, address, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, errors.New("the reply from jwks_uri is not a JSON Web Key Set")
	}
	return set.signingKeys(), nil
}

type keyDocument struct {
	Keys []jsontext.Value `json:"keys"`
}

// signingKeys passes over keys that it cannot use, as RFC 7517, section 5 asks.
func (set keyDocument) signingKeys() []Key {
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
	return keys
}

// VerifiesSignatures reports whether a key is public, for signing, and strong enough.
func VerifiesSignatures(key jose.JSONWebKey) bool {
	if !key.Valid() || !key.IsPublic() || (key.Use != "" && key.Use != "sig") {
		return false
	}
	rsaKey, isRSA := key.Key.(*rsa.PublicKey)
	return !isRSA || rsaKey.N.BitLen() >= minRSABits
}
