package clients

import (
	"crypto/rsa"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/text/textfile"
)

// These bound the work of checking one assertion.
const (
	maxKeys    = 10
	maxRSABits = 8192
)

// keySource is where a client's public keys are. Its zero value has none.
type keySource struct {
	url    string
	inline keySet
}

type keySet []jose.JSONWebKey

func newKeySource(url string, inline []byte) (keySource, error) {
	if (url == "") == (len(inline) == 0) {
		return keySource{}, errors.New("private_key_jwt needs either jwks or jwks_uri")
	}
	if url == "" {
		keys, err := parseKeySet(inline)
		return keySource{inline: keys}, err
	}
	if _, err := parseFetchable(url); err != nil {
		return keySource{}, fmt.Errorf("jwks_uri %w", err)
	}
	return keySource{url: url}, nil
}

// parseKeySet passes over keys that it cannot use (RFC 7517, section 5), but
// refuses a set that gives a private key away.
func parseKeySet(body []byte) (keySet, error) {
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if json.Unmarshal(textfile.Bytes(body), &set) != nil || len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("jwks must be a JSON Web Key Set of at most %d keys", maxKeys)
	}
	var keys keySet
	for _, entry := range set.Keys {
		var private struct {
			D string `json:"d"`
			K string `json:"k"`
		}
		if json.Unmarshal(entry, &private) != nil || private.D != "" || private.K != "" {
			return nil, errors.New("jwks must hold public keys alone")
		}
		var key jose.JSONWebKey
		if key.UnmarshalJSON(entry) == nil && verifiesSignatures(key) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("jwks has no key that can check a signature")
	}
	return keys, nil
}

func verifiesSignatures(key jose.JSONWebKey) bool {
	k, isRSA := key.Key.(*rsa.PublicKey)
	return oidc.VerifiesSignatures(key) && (!isRSA || k.N.BitLen() <= maxRSABits)
}

func (s keySet) signed(token *jose.JSONWebSignature) bool {
	header := token.Signatures[0].Header
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	for _, key := range s {
		if agree(key.KeyID, header.KeyID) && agree(key.Algorithm, header.Algorithm) {
			if _, err := token.Verify(key.Key); err == nil {
				return true
			}
		}
	}
	return false
}
