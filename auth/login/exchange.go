package login

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
)

// minVerifierLength is from RFC 7636, section 4.1.
const minVerifierLength = 43

// tokens is the answer of RFC 6749, section 5.1, and OpenID Connect Core, section 3.1.3.3.
type tokens struct {
	Access    string `json:"access_token,omitzero"`
	Type      string `json:"token_type,omitzero"`
	ExpiresIn int    `json:"expires_in,omitzero"`
	Scope     string `json:"scope,omitzero"`
	Resource  string `json:"resource,omitzero"`
	Refresh   string `json:"refresh_token,omitzero"`
	ID        string `json:"id_token,omitzero"`
}

// exchange is the token endpoint.
func (s *Server) exchange(ctx context.Context, client clients.Client, form url.Values) (answer tokens, err error) {
	grant := form.Get("grant_type")
	switch grant {
	case "authorization_code":
		answer, err = s.redeem(ctx, client, form)
	case "refresh_token":
		answer, err = s.refresh(ctx, client, form)
	case jwtBearer:
		answer, err = s.redeemIDJAG(ctx, client, form)
	default:
		return tokens{}, refuse("unsupported_grant_type", "grant_type must be authorization_code or refresh_token")
	}
	switch {
	case errors.Is(err, errGone):
		return tokens{}, refuse("invalid_grant", "the code or token is unknown, expired or revoked; sign in again")
	case err == nil:
		issued.Add(ctx, 1, by("grant", grant))
	}
	return answer, err
}

func (s *Server) redeem(ctx context.Context, client clients.Client, form url.Values) (tokens, error) {
	var code ticket
	if !s.sealer.open(asCode, form.Get("code"), &code) {
		return tokens{}, errGone
	}
	in, err := s.store.load(ctx, code.SignIn, s.now())
	if err != nil {
		return tokens{}, err
	}
	spent := in.Serial != code.Serial
	switch mismatch := in.Request.mismatch(client, form); {
	case mismatch != "" && spent: // Whoever merely saw the code cannot end the sign-in.
		return tokens{}, refuse("invalid_grant", mismatch)
	case mismatch != "":
		return tokens{}, s.endAndRefuse(ctx, in, codeMisused, mismatch)
	case spent:
		return tokens{}, s.endAndRefuse(ctx, in, codeMisused, "the code was already used")
	}
	if err := in.Request.checkTarget(form); err != nil {
		return tokens{}, err
	}
	in.Serial, in.Proved = 1, client.Proved
	if len(in.Session) > 0 {
		in.Expires = s.now().Add(s.opts.RefreshTTL)
	}
	if err := s.store.save(ctx, in, s.now()); errors.Is(err, errChanged) {
		return tokens{}, s.endAndRefuse(ctx, in, codeMisused, "the code was already used")
	} else if err != nil {
		return tokens{}, err
	}
	s.log.InfoContext(ctx, "signed in", append(in.about(), "scopes", in.Scopes, "refreshable", len(in.Session) > 0)...)
	s.clients.Used(ctx, client)
	answer, err := s.tokensOf(in, in.Scopes)
	if err == nil && in.Request.OpenID {
		answer.ID, err = s.signIdentity(in)
	}
	return answer, err
}

// mismatch says why the form is not from whoever made the request. OAuth 2.1
// lets it leave redirect_uri out, since PKCE does that parameter's work.
func (asked request) mismatch(client clients.Client, form url.Values) string {
	verifier, redirectURI := form.Get("code_verifier"), form.Get("redirect_uri")
	switch {
	case client.ID != asked.Client || (redirectURI != "" && redirectURI != asked.RedirectURI):
		return "the code is for another client_id or redirect_uri"
	case len(verifier) < minVerifierLength || oauth2.S256ChallengeFromVerifier(verifier) != asked.Challenge:
		return "the code_verifier is too short, or does not match the code_challenge"
	default:
		return ""
	}
}

func (asked request) checkTarget(form url.Values) error {
	for _, address := range namedResources(form) {
		if canonical(address) != canonical(asked.Resource) || asked.Resource == "" {
			return refuse("invalid_target", "this sign-in is for another resource; sign in to each server by itself")
		}
	}
	return nil
}

func (s *Server) tokensOf(in signIn, scopes []string) (answer tokens, err error) {
	answer = tokens{Type: "Bearer", ExpiresIn: int(s.opts.AccessTTL.Seconds()), Scope: strings.Join(scopes, " ")}
	if in.Request.Resource == "" {
		answer.Access = rand.Text() // The protocol requires one. This opens nothing.
		return answer, nil
	}
	if answer.Access, err = s.accessToken(in, scopes); err == nil && len(in.Session) > 0 {
		answer.Refresh, err = s.sealer.seal(asRefreshToken, in.ticket())
	}
	return answer, err
}
