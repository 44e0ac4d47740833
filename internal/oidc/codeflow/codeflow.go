// Package codeflow is an OAuth client for the authorization code flow, with PKCE
// and refreshes. Signing in and connecting an account both use it.
package codeflow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/postern-mcp/postern/internal/oidc"
)

// ErrRefused is the provider's word that a person gives or has no access. Any
// other error says nothing of the person, and may pass.
var ErrRefused = errors.New("the provider refuses")

// Client is one client at one provider.
type Client struct {
	Provider oidc.Metadata
	// A public client has no Secret.
	ID, Secret  string
	RedirectURL string
	// Resource, if set, names the server that the tokens are for (RFC 8707).
	Resource string
	// HTTP comes from oidc.NewClient.
	HTTP *http.Client
}

// Address returns where to send the browser. It always has a PKCE challenge,
// since some providers check one without saying so in their metadata.
func (c Client) Address(state, verifier string, scopes []string, parameters map[string]string) string {
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if c.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", c.Resource))
	}
	for name, text := range parameters {
		options = append(options, oauth2.SetAuthURLParam(name, text))
	}
	config := oauth2.Config{ClientID: c.ID, Endpoint: oauth2.Endpoint{AuthURL: c.Provider.AuthorizationURL}, RedirectURL: c.RedirectURL, Scopes: scopes}
	return config.AuthCodeURL(state, options...)
}

// Finish redeems the code in the query of the provider's redirect.
func (c Client) Finish(ctx context.Context, answer url.Values, verifier string) (*oauth2.Token, error) {
	switch code := answer.Get("error"); {
	case answer.Has("iss") && c.Provider.Issuer != "" && answer.Get("iss") != c.Provider.Issuer: // RFC 9207
		return nil, errors.New("the answer is from another issuer")
	case code == "access_denied":
		return nil, fmt.Errorf("%w: it answered %q", ErrRefused, code)
	case code != "":
		return nil, fmt.Errorf("the provider answered %.64q: %.200q", code, answer.Get("error_description"))
	case c.Provider.NamesIssuer && !answer.Has("iss"):
		return nil, errors.New("the answer has no iss, which this provider's metadata promises")
	case answer.Get("code") == "":
		return nil, errors.New("the answer has no code")
	default:
		return c.Redeem(ctx, answer.Get("code"), verifier)
	}
}

// Redeem trades a code for tokens.
func (c Client) Redeem(ctx context.Context, code, verifier string) (*oauth2.Token, error) {
	return c.grant(ctx, url.Values{"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {c.RedirectURL}})
}

// Refresh fails with ErrRefused once the grant has ended. The answer repeats the
// refresh token where the provider gives no new one.
func (c Client) Refresh(ctx context.Context, token string) (*oauth2.Token, error) {
	tokens, err := c.grant(ctx, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}})
	if failure, ok := errors.AsType[TokenError](err); ok && (failure.BlamesGrant() || failure.Ambiguous()) {
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return tokens, err
}

// grant goes through clientcredentials, which alone in the library lets a refresh
// name its resource. The library would try a second way to authenticate after any
// failure, and so hide a refusal of the grant behind one of the client.
func (c Client) grant(ctx context.Context, form url.Values) (*oauth2.Token, error) {
	if c.Resource != "" {
		form.Set("resource", c.Resource)
	}
	config := clientcredentials.Config{ClientID: c.ID, ClientSecret: c.Secret, TokenURL: c.Provider.TokenURL, EndpointParams: form}
	var failure TokenError
	for _, config.AuthStyle = range c.authStyles() {
		tokens, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, c.HTTP))
		reply, failed := errors.AsType[*oauth2.RetrieveError](err)
		if !failed {
			return tokens, err
		}
		if failure = (TokenError{reply.Response.StatusCode, reply.ErrorCode}); !failure.BlamesClient() {
			break
		}
	}
	return nil, failure
}

func (c Client) authStyles() []oauth2.AuthStyle {
	if c.Secret == "" || oidc.WantsSecretInForm(c.Provider.TokenMethods) {
		return []oauth2.AuthStyle{oauth2.AuthStyleInParams}
	}
	return []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
}
