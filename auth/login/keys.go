package login

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/value"
)

// signingKeys follow from a secret and the number of the period, so replicas
// agree on them with no storage.
type signingKeys struct {
	secrets  []string
	rotation time.Duration
}

func (k signingKeys) period(now time.Time) int64 { return now.Unix() / int64(k.rotation/time.Second) }

// published has the last period's key for the tokens that it signed, and the next
// one's so that servers hold it before it signs.
func (k signingKeys) published(now time.Time) (set jose.JSONWebKeySet, _ error) {
	for _, secret := range k.secrets {
		for _, offset := range []int64{0, 1, -1} {
			key, err := deriveKey(secret, k.period(now)+offset)
			if err != nil {
				return set, err
			}
			set.Keys = append(set.Keys, key.Public())
		}
	}
	return set, nil
}

// sign marks each type of token, so that neither can pass for the other.
func (k signingKeys) sign(now time.Time, typ jose.ContentType, content claims) (string, error) {
	key, err := deriveKey(k.secrets[0], k.period(now))
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType(typ))
	if err != nil {
		return "", err
	}
	payload, err := json.Marshal(content, value.Lenient)
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

func deriveKey(secret string, period int64) (jose.JSONWebKey, error) {
	// One draw in 2^32 is past the curve's order.
	for draw := range 8 {
		scalar, err := hkdf.Key(sha256.New, []byte(secret), nil, fmt.Sprintf("postern login v1 signing key %d %d", period, draw), 32)
		if err != nil {
			return jose.JSONWebKey{}, err
		}
		if private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar); err == nil {
			key := jose.JSONWebKey{Key: private, Use: "sig", Algorithm: string(jose.ES256)}
			thumbprint, err := key.Thumbprint(crypto.SHA256)
			key.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
			return key, err
		}
	}
	return jose.JSONWebKey{}, errors.New("no signing key follows from the secret")
}
