package login

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
)

// ending is why a sign-in was revoked.
type ending string

const (
	byClient        ending = "by_client"
	byPerson        ending = "by_person"
	codeMisused     ending = "code_misused"
	tokenReused     ending = "token_reused"
	providerRefused ending = "provider_refused"
	notAllowed      ending = "not_allowed"
)

// revoke is the endpoint of RFC 7009. Any refresh token of a sign-in ends it.
func (s *Server) revoke(ctx context.Context, client clients.Client, form url.Values) (tokens, error) {
	var presented ticket
	switch token := form.Get("token"); {
	case token == "":
		return tokens{}, refuse("invalid_request", "send the refresh token as token")
	case strings.Count(token, ".") == 2:
		return tokens{}, refuse("unsupported_token_type", "an access token lasts until it expires; revoke its refresh token")
	case !s.sealer.open(asRefreshToken, token, &presented):
		return tokens{}, nil // Section 2.2: an unknown token is as good as revoked.
	}
	switch in, err := s.store.load(ctx, presented.SignIn, s.now()); {
	case errors.Is(err, errGone):
		return tokens{}, nil
	case err != nil:
		return tokens{}, err
	case in.Request.Client != client.ID:
		return tokens{}, refuse("invalid_grant", "the refresh token is another client's")
	default:
		return tokens{}, s.end(ctx, in, byClient)
	}
}

// end revokes the code and every refresh token. Access tokens last until they expire.
func (s *Server) end(ctx context.Context, in signIn, why ending, about ...any) error {
	if err := s.store.remove(ctx, in.entry); err != nil {
		return err
	}
	level := slog.LevelWarn
	if why == byClient || why == byPerson {
		level = slog.LevelInfo
	}
	s.log.With(in.about()...).With("reason", string(why)).Log(ctx, level, "sign-in revoked", about...)
	revocations.Add(ctx, 1, by("reason", string(why)))
	return nil
}

func (s *Server) endAndRefuse(ctx context.Context, in signIn, why ending, description string, about ...any) error {
	if err := s.end(ctx, in, why, about...); err != nil {
		return err
	}
	return refuse("invalid_grant", description+"; sign in again")
}
