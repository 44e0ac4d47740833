// Package signin is the client of an OpenID Connect provider, for the approval
// pages and postern-login. It asks only what every provider can do: the code
// flow, for a client that was registered by hand, with no `resource`.
package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

// ErrRefused is the provider's word that a person has no access. Any other
// error says nothing of the person, and may pass.
var ErrRefused = errors.New("the provider refuses")

// Options needs Issuer, Client and RedirectURL.
type Options struct {
	Issuer      setting.Setting
	Client      config.OIDCClient
	RedirectURL string
	// Parameters are added to the authorization request.
	Parameters map[string]string
	Claims     auth.ClaimPaths
	// ClaimsOfAccessTokens says that Claims was written for the issuer's access tokens.
	ClaimsOfAccessTokens bool
	// PublicSubjects says that a provider with both kinds of subject gives public ones.
	PublicSubjects bool
	// VerifiedEmailOnly leaves out an address that nobody vouches for.
	VerifiedEmailOnly bool
	HTTPClient        *http.Client
}

// Client signs people in at one provider.
type Client struct {
	options    Options
	issuer, id string
	http       *http.Client
	discovery  *oidc.Discovery
}

// New checks the settings and does not touch the network, so a server starts while its provider is down.
func New(o Options) (*Client, error) {
	issuer, issuerErr := o.Issuer.Resolve()
	if issuerErr == nil {
		_, issuerErr = o.Issuer.ResolveSecureURL()
	}
	id, idErr := o.Client.ID.Resolve()
	_, secretErr := o.Client.Secret.Resolve()
	if err := errors.Join(issuerErr, idErr, secretErr); err != nil {
		return nil, err
	}
	client := oidc.NewClient(o.HTTPClient)
	discovery := &oidc.Discovery{Issuer: issuer, Client: client, Endpoint: oidc.SignInEndpoint}
	return &Client{options: o, issuer: issuer, id: id, http: client, discovery: discovery}, nil
}

// Attempt is the secrets of one sign-in, which are kept from Begin to Finish.
type Attempt struct {
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
}

// NewAttempt returns fresh secrets.
func NewAttempt() Attempt { return Attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()} }

// Wishes are what one sign-in asks of the provider.
type Wishes struct {
	// Afresh has it ask who is there, though it may remember someone.
	Afresh bool
	// Silent has it answer with no page, which shows whether it knows the client.
	Silent bool
	// Offline asks for a refresh token, where it has a scope for that.
	Offline bool
}

// Begin returns the address at which the person signs in. It always has a PKCE
// challenge, since some providers check one without saying so in their metadata.
func (c *Client) Begin(ctx context.Context, state string, a Attempt, wishes Wishes) (string, error) {
	provider, err := c.discovery.Metadata(ctx)
	if err != nil {
		return "", err
	}
	oauth := c.config(provider)
	oauth.Scopes = slices.Concat([]string{gooidc.ScopeOpenID, "email", "profile"}, c.options.Client.Scopes)
	if wishes.Offline && slices.Contains(provider.Scopes, gooidc.ScopeOfflineAccess) {
		oauth.Scopes = append(oauth.Scopes, gooidc.ScopeOfflineAccess)
	}
	oauth.Scopes = slices.Compact(slices.Sorted(slices.Values(oauth.Scopes)))
	parameters := []oauth2.AuthCodeOption{gooidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)}
	for name, text := range c.options.Parameters {
		parameters = append(parameters, oauth2.SetAuthURLParam(name, text))
	}
	if wishes.Afresh {
		parameters = append(parameters, oauth2.SetAuthURLParam("prompt", withLogin(c.options.Parameters["prompt"])))
	}
	if wishes.Silent {
		parameters = append(parameters, oauth2.SetAuthURLParam("prompt", "none"))
	}
	return oauth.AuthCodeURL(state, parameters...), nil
}

// withLogin keeps the catalog's own prompt, on which a refresh token may depend.
func withLogin(prompt string) string {
	words := strings.Fields(prompt)
	if !slices.Contains(words, "login") && !slices.Contains(words, "select_account") {
		words = append(words, "login")
	}
	return strings.Join(words, " ")
}

// Finish turns the query of the provider's redirect into the person who signed
// in. The session is for Recheck: a secret, and nil if the provider gave no refresh token.
func (c *Client) Finish(ctx context.Context, answer url.Values, a Attempt) (person tool.Caller, session []byte, err error) {
	provider, err := c.discovery.Metadata(ctx)
	if err != nil {
		return tool.Caller{}, nil, err
	}
	if err := c.checkAnswer(provider, answer); err != nil {
		return tool.Caller{}, nil, err
	}
	tokens, err := c.grant(ctx, provider, func(ctx context.Context, oauth *oauth2.Config) (*oauth2.Token, error) {
		return oauth.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(a.Verifier))
	})
	if err != nil {
		return tool.Caller{}, nil, err
	}
	said, err := c.verify(ctx, provider, tokens)
	switch {
	case err != nil:
		return tool.Caller{}, nil, err
	case said.text("nonce") != a.Nonce:
		return tool.Caller{}, nil, errors.New("the ID token does not have this sign-in's nonce")
	}
	if person, err = c.identify(ctx, provider, tokens, said, c.options.Claims); err != nil {
		return tool.Caller{}, nil, err
	}
	return person, sessionOf(tokens, said, person).encode(), nil
}

func (c *Client) checkAnswer(provider oidc.Metadata, answer url.Values) error {
	switch code := answer.Get("error"); {
	case answer.Has("iss") && answer.Get("iss") != c.issuer: // RFC 9207
		return errors.New("the answer is from another issuer")
	case code == "access_denied":
		return fmt.Errorf("%w: it answered %q", ErrRefused, code)
	case code != "":
		return fmt.Errorf("the provider answered %.64q: %.200q", code, answer.Get("error_description"))
	case provider.NamesIssuer && !answer.Has("iss"):
		return errors.New("the answer has no iss, which this provider's metadata promises")
	case answer.Get("code") == "":
		return errors.New("the answer has no code")
	default:
		return nil
	}
}

// Caller returns again the person whose Claims were kept from Finish.
func (c *Client) Caller(kept []byte) (tool.Caller, error) { return c.caller(kept, c.options.Claims) }
