package loginserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc/signin"
	"github.com/postern-mcp/postern/tool"
)

const noRefreshToken = "the provider gave no refresh token, so this sign-in ends with its access token; " +
	"allow login.provider.client the refresh_token grant, and ask for one as the provider wants: " +
	"client.scopes: [offline_access], or parameters: {prompt: consent}, or both that and access_type: offline"

// provider is the login.Provider of OpenID Connect.
type provider struct {
	client *signin.Client
	log    *slog.Logger
}

// pending waits in a sealed cookie for the provider's answer.
type pending struct {
	signin.Attempt
	SignInOnly bool `json:"sign_in_only,omitzero"`
}

func newProvider(section config.LoginProvider, ownURL string, httpClient *http.Client, log *slog.Logger) (provider, error) {
	client, err := signin.New(signin.Options{
		Issuer: section.URL, Client: section.Client, RedirectURL: strings.TrimSuffix(ownURL, "/") + "/callback",
		Parameters: section.Parameters, Claims: section.Claims, VerifiedEmailOnly: true, HTTPClient: httpClient,
	})
	return provider{client, log}, err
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
	if err == nil && session == nil && !waiting.SignInOnly {
		p.log.WarnContext(ctx, noRefreshToken, "subject", caller.Subject)
	}
	return personOf(caller), session, translated(err)
}

func (p provider) Recheck(ctx context.Context, session []byte) (login.Person, []byte, error) {
	caller, next, err := p.client.Recheck(ctx, session)
	return personOf(caller), next, translated(err)
}

// personOf relies on VerifiedEmailOnly.
func personOf(caller tool.Caller) login.Person {
	return login.Person{Subject: caller.Subject, Email: caller.Email, EmailVerified: caller.Email != "", Groups: caller.Groups, Claims: caller.Claims}
}

func translated(err error) error {
	if errors.Is(err, signin.ErrRefused) {
		return fmt.Errorf("%w%s", login.ErrRefused, strings.TrimPrefix(err.Error(), signin.ErrRefused.Error()))
	}
	return err
}
