// Package signin is the client of an OpenID Connect provider, for the approval
// pages and postern-login. It asks only what every provider can do: the code
// flow, for a client that was registered by hand, with no `resource`.
package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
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
	"github.com/postern-mcp/postern/internal/oidc/codeflow"
	"github.com/postern-mcp/postern/tool"
)

// ErrRefused is the provider's word that a person has no access. Any other
// error says nothing of the person, and may pass.
var ErrRefused = codeflow.ErrRefused

// Options needs Issuer, Client and RedirectURL.
type Options struct {
	Issuer      setting.Setting
	Client      config.OIDCClient
	RedirectURL string
	// Parameters are added to the authorization request.
	Parameters map[string]string
	Claims     auth.ClaimPaths
	// Further are wanted too, so userinfo is asked for any that an ID token lacks.
	Further oidc.FurtherClaims
	// ClaimsOfAccessTokens says that Claims was written for the issuer's access tokens.
	ClaimsOfAccessTokens bool
	// PublicSubjects says that a provider with both kinds of subject gives public ones.
	PublicSubjects bool
	// VerifiedEmailOnly leaves out an address that nobody vouches for.
	VerifiedEmailOnly bool
	// KeepAccessToken keeps the provider's in each session, for AccessToken.
	KeepAccessToken bool
	HTTPClient      *http.Client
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

// Begin returns the address at which the person signs in.
func (c *Client) Begin(ctx context.Context, state string, a Attempt, wishes Wishes) (string, error) {
	flow, err := c.flow(ctx)
	if err != nil {
		return "", err
	}
	scopes := Scopes(c.options.Client)
	if wishes.Offline {
		scopes = flow.Provider.WithOffline(scopes)
	}
	parameters := map[string]string{"nonce": a.Nonce}
	maps.Copy(parameters, c.options.Parameters)
	if wishes.Afresh {
		parameters["prompt"] = withLogin(parameters["prompt"])
	}
	if wishes.Silent {
		parameters["prompt"] = "none"
	}
	return flow.Address(state, a.Verifier, scopes, parameters), nil
}

// Scopes are those that every sign-in asks for.
func Scopes(client config.OIDCClient) []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{gooidc.ScopeOpenID, "email", "profile"}, client.Scopes...))))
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
	flow, err := c.flow(ctx)
	if err != nil {
		return tool.Caller{}, nil, err
	}
	tokens, err := flow.Finish(ctx, answer, a.Verifier)
	if err != nil {
		return tool.Caller{}, nil, c.placed(err)
	}
	said, err := c.verify(ctx, flow.Provider, tokens)
	switch {
	case err != nil:
		return tool.Caller{}, nil, err
	case said.text("nonce") != a.Nonce:
		return tool.Caller{}, nil, errors.New("the ID token does not have this sign-in's nonce")
	}
	info := c.userInfoOf(ctx, flow.Provider, tokens, said.text("sub"))
	if person, err = c.identify(flow.Provider, info, said, c.options.Claims); err != nil || tokens.RefreshToken == "" {
		return person, nil, err
	}
	return person, c.withTokens(c.sessionOf(said, info, person), tokens).encode(), nil
}

// Caller returns again the person whose Claims were kept from Finish.
func (c *Client) Caller(kept []byte) (tool.Caller, error) { return c.caller(kept, c.options.Claims) }

// TryCredentials is that of codeflow.Client.
func (c *Client) TryCredentials(ctx context.Context) error {
	flow, err := c.flow(ctx)
	if err != nil {
		return err
	}
	return flow.TryCredentials(ctx)
}
