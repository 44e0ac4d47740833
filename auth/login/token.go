package login

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Grant is what one token says. Subject and Audience are required.
type Grant struct {
	Subject string
	Email   string
	Client  string
	// Audience is the public URL of the one server that the token is for.
	Audience string
	Scopes   []string
	Groups   []string
	// Lifetime is an hour if it is zero. A negative one makes a token that has
	// already expired.
	Lifetime time.Duration
}

// accessToken is the payload of RFC 9068, section 2.2.
type accessToken struct {
	jwt.Claims
	Client string   `json:"client_id,omitempty"`
	Scope  string   `json:"scope,omitempty"`
	Email  string   `json:"email,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// Issue signs an access token.
func (s *Server) Issue(grant Grant) (string, error) {
	if grant.Subject == "" || grant.Audience == "" {
		return "", errors.New("a grant needs a subject and an audience")
	}
	for _, scope := range grant.Scopes {
		if strings.Contains(scope, " ") {
			return "", fmt.Errorf("the scope %q has a space, and would be read as several", scope)
		}
	}
	now := time.Now()
	return jwt.Signed(s.keys.access).Claims(accessToken{
		Claims: jwt.Claims{
			ID:       rand.Text(),
			Issuer:   s.issuer,
			Subject:  grant.Subject,
			Audience: jwt.Audience{grant.Audience},
			IssuedAt: jwt.NewNumericDate(now),
			Expiry:   jwt.NewNumericDate(now.Add(cmp.Or(grant.Lifetime, time.Hour))),
		},
		Client: grant.Client,
		Scope:  strings.Join(grant.Scopes, " "),
		Email:  grant.Email,
		Groups: grant.Groups,
	}).Serialize()
}

// signers has one key, and a signer for each type of token, so that neither
// can pass for the other.
type signers struct {
	public           jose.JSONWebKey
	access, identity jose.Signer
}

// newSigners names the key by its thumbprint, so that one key has one id in
// every process.
func newSigners(key crypto.Signer) (signers, error) {
	if key == nil {
		fresh, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return signers{}, err
		}
		key = fresh
	}
	private := cryptosigner.Opaque(key)
	public := jose.JSONWebKey{Key: key.Public(), Use: "sig"}
	thumbprint, err := public.Thumbprint(crypto.SHA256)
	if err != nil || len(private.Algs()) == 0 {
		return signers{}, fmt.Errorf("a %T cannot sign tokens; use RSA, Ed25519, or ECDSA on P-256, P-384 or P-521", key)
	}
	algorithm := private.Algs()[0]
	public.Algorithm, public.KeyID = string(algorithm), base64.RawURLEncoding.EncodeToString(thumbprint)
	signerOf := func(typ jose.ContentType) (jose.Signer, error) {
		header := new(jose.SignerOptions).WithType(typ).WithHeader("kid", public.KeyID)
		return jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: private}, header)
	}
	access, accessErr := signerOf("at+jwt")
	identity, identityErr := signerOf("JWT")
	return signers{public, access, identity}, errors.Join(accessErr, identityErr)
}
