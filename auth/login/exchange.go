package login

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

const (
	idTokenLifetime = time.Hour
	// minVerifierLength is from RFC 7636, section 4.1.
	minVerifierLength = 43
)

// idToken is the payload of OpenID Connect Core, section 2.
type idToken struct {
	jwt.Claims
	SignedIn      *jwt.NumericDate `json:"auth_time"`
	Nonce         string           `json:"nonce,omitempty"`
	Email         string           `json:"email,omitempty"`
	EmailVerified bool             `json:"email_verified"`
	Groups        []string         `json:"groups,omitempty"`
}

// tokens is the answer of OpenID Connect Core, section 3.1.3.3.
type tokens struct {
	Access string `json:"access_token"`
	Type   string `json:"token_type"`
	ID     string `json:"id_token"`
}

// exchange is the token endpoint.
func (s *Server) exchange(w http.ResponseWriter, r *http.Request) {
	a, refused := s.redeem(r)
	if refused != nil {
		sendJSON(w, http.StatusBadRequest, refused)
		return
	}
	identity, err := s.signIdentity(a)
	if err != nil {
		sendJSON(w, http.StatusInternalServerError, refusal{"server_error", "the token could not be signed"})
		return
	}
	// The protocol requires an access token. Signing in grants no access, so this one opens nothing.
	sendJSON(w, http.StatusOK, tokens{Access: rand.Text(), Type: "Bearer", ID: identity})
}

func (s *Server) redeem(r *http.Request) (authorization, *refusal) {
	if r.ParseForm() != nil || hasRepeats(r.PostForm) {
		return authorization{}, &refusal{"invalid_request", "send a small form, with each parameter once"}
	}
	form := r.PostForm
	if form.Get("grant_type") != "authorization_code" {
		return authorization{}, &refusal{"unsupported_grant_type", "grant_type must be authorization_code"}
	}
	a, live := s.codes.spend(form.Get("code"))
	verifier := form.Get("code_verifier")
	switch {
	case !live:
		return authorization{}, &refusal{"invalid_grant", "the code is unknown, expired or spent; sign in again"}
	case clientOf(r) != a.client || form.Get("redirect_uri") != a.redirectURI:
		return authorization{}, &refusal{"invalid_grant", "the code is for another client_id or redirect_uri"}
	case len(verifier) < minVerifierLength || oauth2.S256ChallengeFromVerifier(verifier) != a.challenge:
		return authorization{}, &refusal{"invalid_grant", "the code_verifier is too short, or does not match the code_challenge"}
	default:
		return a, nil
	}
}

// clientOf also reads the Basic header, where libraries put the id even of a client with no secret.
func clientOf(r *http.Request) string {
	if escaped, _, ok := r.BasicAuth(); ok {
		id, _ := url.QueryUnescape(escaped) // A malformed one is empty, and matches no client.
		return id
	}
	return r.PostForm.Get("client_id")
}

func (s *Server) signIdentity(a authorization) (string, error) {
	now := time.Now()
	return jwt.Signed(s.keys.identity).Claims(idToken{
		Claims: jwt.Claims{
			Issuer:   s.issuer,
			Subject:  a.person.Subject,
			Audience: jwt.Audience{a.client},
			IssuedAt: jwt.NewNumericDate(now),
			Expiry:   jwt.NewNumericDate(now.Add(idTokenLifetime)),
		},
		SignedIn:      jwt.NewNumericDate(a.signedIn),
		Nonce:         a.nonce,
		Email:         a.person.Email,
		EmailVerified: a.person.EmailVerified,
		Groups:        a.person.Groups,
	}).Serialize()
}

func sendJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
