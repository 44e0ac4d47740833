package loginserver

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const noRefreshToken = "the provider gave no refresh token, so this sign-in ends with its access token; " +
	"allow login.provider.client the refresh_token grant, and ask for one as the provider wants: " +
	"client.scopes: [offline_access], or parameters: {prompt: consent}, or both that and access_type: offline; " +
	"if it never gives one, set login.provider.remember_for: 8h"

// provider is the login.Provider of OpenID Connect.
type provider struct {
	client  *signin.Client
	section config.LoginProvider
	log     *slog.Logger
}

// pending waits in a sealed cookie for the provider's answer.
type pending struct {
	signin.Attempt
	SignInOnly bool `json:"sign_in_only,omitzero"`
}

func newProvider(c *catalog.Catalog, ownURL string, httpClient *http.Client, log *slog.Logger) (provider, error) {
	section, used := c.Login.Provider, slices.Concat(c.AccountsOf(config.ReadSide), c.AccountsOf(config.WriteSide))
	client, err := signin.New(signin.Options{
		Issuer: section.URL, Client: section.Client, RedirectURL: strings.TrimSuffix(ownURL, "/") + "/callback",
		Parameters: section.Parameters, Claims: section.Claims, Further: section.Further, VerifiedEmailOnly: true, HTTPClient: httpClient,
		KeepAccessToken: slices.Contains(used, config.ProviderAccount) && c.Accounts[config.ProviderAccount].OfSignIn,
	})
	return provider{client, section, log}, err
}

func (p provider) Begin(ctx context.Context, attempt login.Attempt) (string, []byte, error) {
	waiting := pending{signin.NewAttempt(), attempt.SignInOnly}
	address, err := p.client.Begin(ctx, attempt.State, waiting.Attempt, signin.Wishes{Afresh: attempt.Afresh, Offline: !attempt.SignInOnly})
	encoded, encodeErr := json.Marshal(waiting)
	return address, encoded, errors.Join(err, encodeErr)
}

func (p provider) Finish(ctx context.Context, callback url.Values, encoded []byte) (login.Person, []byte, error) {
	var waiting pending
	if err := json.Unmarshal(encoded, &waiting); err != nil {
		return login.Person{}, nil, err
	}
	caller, session, err := p.client.Finish(ctx, callback, waiting.Attempt)
	switch {
	case err != nil || session != nil || waiting.SignInOnly:
	case p.section.RememberFor > 0:
		session, err = remember(caller)
	default:
		p.log.WarnContext(ctx, noRefreshToken, "subject", caller.Subject)
	}
	person, err := p.personOf(caller, err)
	return person, session, err
}

func (p provider) Recheck(ctx context.Context, session []byte) (login.Person, []byte, error) {
	if kept, ok := asRemembered(session); ok {
		person, err := p.recall(kept)
		return person, nil, err
	}
	caller, next, err := p.client.Recheck(ctx, session)
	person, err := p.personOf(caller, err)
	return person, next, err
}

// personOf converts what the client returned. Any email is verified, since the client has VerifiedEmailOnly.
func (p provider) personOf(caller tool.Caller, err error) (login.Person, error) {
	if err != nil {
		return login.Person{}, err
	}
	person := login.Person{Subject: caller.Subject, Email: caller.Email, EmailVerified: caller.Email != "", Groups: caller.Groups, Claims: caller.Claims}
	if len(p.section.Further) == 0 {
		return person, nil
	}
	further, furtherErr := p.section.Further.Of(caller.Claims)
	parsed, err := value.ParseReply(caller.Claims, value.DefaultLimits())
	// A name that is passed on means the same in `allow` as everywhere else.
	said, _ := parsed.(value.Object)
	said = said.Without(slices.Collect(maps.Keys(p.section.Further))...)
	person.Further, person.Claims = value.JSON(further), value.JSON(append(said, further...))
	return person, errors.Join(furtherErr, err)
}
