package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
)

var errNoIDToken = errors.New("the token endpoint gave no ID token")

// tokenError is a failure of the token endpoint, less the rest of its reply, which may repeat a secret.
type tokenError struct {
	status int
	code   string
}

func (e tokenError) Error() string {
	return fmt.Sprintf("the token endpoint answered %d %.40q", e.status, e.code)
}

func (e tokenError) blamesClient() bool {
	return e.code == "invalid_client" || e.code == "unauthorized_client" || (e.code == "" && e.status == http.StatusUnauthorized)
}

// blamesGrant goes by what the code is not, since providers have many for a
// grant that has ended: invalid_grant, invalid_request, access_denied, interaction_required.
func (e tokenError) blamesGrant() bool {
	others := []string{"", "unsupported_grant_type", "server_error", "temporarily_unavailable", "slow_down"}
	return e.status <= http.StatusForbidden && !e.blamesClient() && !slices.Contains(others, e.code)
}

func (c *Client) config(provider oidc.Metadata) *oauth2.Config {
	return &oauth2.Config{ClientID: c.id, Endpoint: oauth2.Endpoint{AuthURL: provider.AuthorizationURL, TokenURL: provider.TokenURL}, RedirectURL: c.options.RedirectURL}
}

// grant asks the token endpoint, with the secret read anew so that it may be
// rotated. The library would try a second way to authenticate after any
// failure, and so hide a refusal of the grant behind one of the client.
func (c *Client) grant(ctx context.Context, provider oidc.Metadata, ask func(context.Context, *oauth2.Config) (*oauth2.Token, error)) (tokens *oauth2.Token, err error) {
	config := c.config(provider)
	if config.ClientSecret, err = c.options.Client.Secret.Resolve(); err != nil {
		return nil, err
	}
	var failure tokenError
	for _, config.Endpoint.AuthStyle = range authStyles(provider, config.ClientSecret) {
		tokens, err = ask(gooidc.ClientContext(ctx, c.http), config)
		reply, failed := errors.AsType[*oauth2.RetrieveError](err)
		if !failed {
			return tokens, err
		}
		if failure = (tokenError{reply.Response.StatusCode, reply.ErrorCode}); !failure.blamesClient() {
			return nil, failure
		}
	}
	return nil, c.options.Client.ID.Errorf("%w; check this client's id and secret at the provider", failure)
}

func authStyles(provider oidc.Metadata, secret string) []oauth2.AuthStyle {
	if secret == "" || oidc.WantsSecretInForm(provider.TokenMethods) {
		return []oauth2.AuthStyle{oauth2.AuthStyleInParams}
	}
	return []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
}

// verify fetches the keys anew, so one that was withdrawn is not trusted. Only a redeemed grant gets this far.
func (c *Client) verify(ctx context.Context, provider oidc.Metadata, tokens *oauth2.Token) (claims, error) {
	raw, _ := tokens.Extra("id_token").(string)
	if raw == "" {
		return nil, errNoIDToken
	}
	keys, err := oidc.FetchKeys(ctx, c.http, provider.KeysURL)
	if err != nil {
		return nil, err
	}
	id, err := oidc.Verify(ctx, raw, keys, c.issuer, c.id)
	if err != nil {
		return nil, err
	}
	var said claims
	switch err := json.Unmarshal(id.Payload, &said, value.Lenient); {
	case err != nil:
		return nil, err
	case said.text("sub") == "":
		return nil, errors.New("the ID token has no sub")
	case said.has("azp") && said.text("azp") != c.id:
		return nil, errors.New("the ID token was issued to another client")
	default:
		return said, nil
	}
}
