package login

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// Grant is what one token says. Subject and Audience are required.
type Grant struct {
	Subject       string
	Email         string
	EmailVerified bool
	Client        string
	// Audience is the public URL of the one server that the token is for.
	Audience string
	Scopes   []string
	Groups   []string
	// Claims is a JSON object of further claims, or nil. It may not repeat one of the token's own.
	Claims []byte
	// Lifetime is an hour if it is zero. A negative one makes a token that has
	// already expired. No token outlives its key, which is published for one
	// KeyRotation after it last signs.
	Lifetime time.Duration
}

// claims is the payload of an access token (RFC 9068, section 2.2) or of an ID
// token (OpenID Connect Core, section 2).
type claims struct {
	jwt.Claims
	Client        string         `json:"client_id,omitzero"`
	Scope         string         `json:"scope,omitzero"`
	Nonce         string         `json:"nonce,omitzero"`
	Email         string         `json:"email,omitzero"`
	EmailVerified bool           `json:"email_verified,omitzero"`
	Groups        []string       `json:"groups,omitempty"`
	Further       jsontext.Value `json:",embed"` //nolint:staticcheck // It does not know this option of the JSON library.
}

// Issue signs an access token, whatever Admit and Grants would say.
func (s *Server) Issue(grant Grant) (string, error) {
	if grant.Subject == "" || grant.Audience == "" {
		return "", errors.New("a grant needs a subject and an audience")
	}
	for _, scope := range grant.Scopes {
		if strings.Contains(scope, " ") {
			return "", fmt.Errorf("the scope %q has a space, and would be read as several", scope)
		}
	}
	content := s.claimsOf(grant)
	if grant.Claims != nil {
		if _, err := json.Marshal(content); err != nil {
			return "", fmt.Errorf("the further claims: %w", err)
		}
	}
	return s.keys.sign(s.now(), "at+jwt", content)
}

func (s *Server) claimsOf(grant Grant) claims {
	now := s.now()
	return claims{
		Claims: jwt.Claims{
			ID:       rand.Text(),
			Issuer:   s.issuer,
			Subject:  grant.Subject,
			Audience: jwt.Audience{grant.Audience},
			IssuedAt: jwt.NewNumericDate(now),
			Expiry:   jwt.NewNumericDate(now.Add(cmp.Or(grant.Lifetime, time.Hour))),
		},
		Client:        grant.Client,
		Scope:         strings.Join(grant.Scopes, " "),
		Email:         grant.Email,
		EmailVerified: grant.EmailVerified,
		Groups:        grant.Groups,
		Further:       grant.Claims,
	}
}

func (s *Server) grantOf(in signIn, scopes []string) Grant {
	email := in.Person.verifiedEmail()
	return Grant{
		Subject: in.Person.Subject, Email: email, EmailVerified: email != "", Groups: in.Person.Groups,
		Client: in.Request.Client, Audience: in.Request.Resource, Scopes: scopes, Lifetime: s.opts.AccessTTL,
		Claims: value.JSON(append(s.clientClaims(in.Request), in.Person.furtherClaims()...)),
	}
}

// clientClaims names the client for those who approve its calls. Only the operator's name for it is verified.
func (s *Server) clientClaims(asked request) (claims value.Object) {
	if asked.ClientName == "" {
		return nil
	}
	if claims = claims.With("client_name", value.String(asked.ClientName)); s.isListed(asked.Client) {
		return claims.With("client_name_verified", value.Bool(true))
	}
	return claims
}

func (s *Server) signIdentity(in signIn) (string, error) {
	// It is read once, on arrival, so this need only cover clocks that differ.
	const lifetime = 10 * time.Minute
	grant := s.grantOf(in, nil)
	grant.Audience, grant.Client, grant.Lifetime = in.Request.Client, "", lifetime
	grant.Claims = value.JSON(in.Person.furtherClaims())
	content := s.claimsOf(grant)
	content.Issuer, content.Nonce = s.issuerTowards(in.Request), in.Request.Nonce
	return s.keys.sign(s.now(), "JWT", content)
}
