package credential

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

// issuerConnections bounds what many callers' exchanges ask of an issuer at once.
const issuerConnections = 16

// tokenRequest is what an issuer is asked.
type tokenRequest struct {
	url, id, secret    string
	scopes             []string
	audience, resource string
	// subject is the caller's token, in an exchange.
	subject tool.Token
}

// digest covers the parts that can change. None of them holds a NUL.
func (r tokenRequest) digest() digest {
	return sha256.Sum256([]byte(strings.Join([]string{r.url, r.id, r.secret, r.subject.Reveal()}, "\x00")))
}

func (r tokenRequest) isExchange() bool { return r.subject.Reveal() != "" }

func (r tokenRequest) config(style oauth2.AuthStyle) *clientcredentials.Config {
	form := url.Values{}
	if r.audience != "" {
		form.Set("audience", r.audience)
	}
	if r.resource != "" {
		form.Set("resource", r.resource)
	}
	if r.isExchange() {
		form.Set("grant_type", exchangeGrant)
		form.Set("subject_token", r.subject.Reveal())
		form.Set("subject_token_type", accessTokenType)
		form.Set("requested_token_type", accessTokenType)
	}
	return &clientcredentials.Config{
		TokenURL: r.url, ClientID: r.id, ClientSecret: r.secret,
		Scopes: r.scopes, EndpointParams: form, AuthStyle: style,
	}
}

// tokenEndpoint asks an issuer for tokens.
type tokenEndpoint struct {
	client *http.Client
	// inForm is set while the issuer is known to want the secret in the form.
	inForm atomic.Bool
}

func newTokenEndpoint(files *tlsFiles) *tokenEndpoint {
	// A backend with a private CA often has a public issuer.
	transport := files.transport(privateAndSystemRoots)
	transport.MaxConnsPerHost = issuerConnections
	return &tokenEndpoint{client: &http.Client{
		Transport:     transport,
		CheckRedirect: safehttp.NoRedirects,
	}}
}

// fetch returns a token or a *tool.Error.
func (e *tokenEndpoint) fetch(ctx context.Context, r tokenRequest) (*cachedToken, error) {
	asked := time.Now()
	token, err := e.negotiate(ctx, r)
	if err != nil {
		return nil, r.explain(err)
	}
	if err := r.accept(token); err != nil {
		return nil, unusable(err)
	}
	return newCachedToken(token, asked, r.subject.Expires()), nil
}

// negotiate tries both places for the client's secret. x/oauth2 can too, but
// does so after any failure, which doubles the load on an issuer that is down.
func (e *tokenEndpoint) negotiate(ctx context.Context, r tokenRequest) (*oauth2.Token, error) {
	inForm := e.inForm.Load()
	token, err := e.ask(ctx, r, inForm)
	first := refusalOf(err)
	if !first.mayBlameClient() {
		return token, err
	}
	token, otherErr := e.ask(ctx, r, !inForm)
	switch {
	case otherErr == nil:
		e.inForm.Store(!inForm)
		return token, nil
	case first.blamesClient():
		return nil, otherErr
	default:
		return nil, err
	}
}

// ask sends one request. x/oauth2 reads at most 1 MiB of the reply.
func (e *tokenEndpoint) ask(ctx context.Context, r tokenRequest, inForm bool) (*oauth2.Token, error) {
	style := oauth2.AuthStyleInHeader
	if inForm {
		style = oauth2.AuthStyleInParams
	}
	return r.config(style).Token(context.WithValue(ctx, oauth2.HTTPClient, e.client))
}

// accept refuses a token that must not go to a backend.
func (r tokenRequest) accept(token *oauth2.Token) error {
	switch {
	case r.isExchange() && strings.Contains(token.AccessToken, r.subject.Reveal()):
		return errors.New("the token endpoint handed back the caller's own token; have it issue one for the backend's audience")
	case token.Type() != "Bearer":
		return errors.New("the token endpoint's token_type is not Bearer; have it issue bearer tokens to this client")
	case len(token.AccessToken) > oidc.MaxTokenBytes:
		return errors.New("the token endpoint's access_token is over 32 KiB; have it leave out some claims")
	case strings.ContainsFunc(token.AccessToken, notHeaderText):
		return errors.New("the token endpoint's access_token has a character that a header cannot carry")
	default:
		return nil
	}
}
