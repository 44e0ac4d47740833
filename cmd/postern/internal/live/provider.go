package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/signin"
)

// provider is where postern-login sends people.
type provider struct {
	notes
	config.LoginProvider
	url, callback string
}

// checkProvider tries what postern-login would. It needs no running postern-login.
func (r *Report) checkProvider(ctx context.Context, login *config.Login, loginURL string) {
	p := provider{notes: r.at(login.Provider.URL), LoginProvider: login.Provider, callback: strings.TrimSuffix(loginURL, "/") + "/callback"}
	if p.url = r.resolveURL(p.URL, "the provider"); p.url == "" {
		return
	}
	m, address, err := discover(ctx, oidc.PlacesOf(p.url).OpenID)
	if err != nil {
		p.add(Error, "provider-metadata", fmt.Sprintf("postern-login cannot find the provider, as %v", err), "give the issuer URL of an OpenID Connect provider that is running, without "+oidc.OpenIDPath)
		return
	}
	if !p.checkName(m, address, p.url) || !p.checkCodeFlow(m, "turn on the authorization code flow at the provider, over https") {
		return
	}
	if err := tryKeys(ctx, p.url); err != nil {
		p.add(Error, "provider-keys", fmt.Sprintf("no ID token of %s can be verified: %v", p.url, err), publishKeys)
	}

	p.notes = r.at(p.Client.ID)
	if loginURL == "" || r.resolve(p.Client.ID, "postern-login's client at the provider") == "" {
		return
	}
	p.checkRedirect(ctx)
	if !p.Client.Secret.IsSet() || r.resolve(p.Client.Secret, "the secret of postern-login's client") != "" {
		p.checkSecret(ctx)
	}
}

func (p provider) client(secret setting.Setting) (*signin.Client, error) {
	registered := p.Client
	registered.Secret = secret
	return signin.New(signin.Options{Issuer: p.URL, Client: registered, RedirectURL: p.callback, Parameters: p.Parameters})
}

// needsPerson are the answers to a sound request with prompt=none (OpenID Connect Core, section 3.1.2.6).
var needsPerson = []string{"", "login_required", "interaction_required", "consent_required", "account_selection_required"}

// checkRedirect sends postern-login's authorization request, and asks for no page.
// A provider redirects only to a URI that the client has registered.
func (p provider) checkRedirect(ctx context.Context) {
	var address string
	var r reply
	c, err := p.client(setting.Setting{})
	if err == nil {
		address, err = c.Begin(ctx, "postern-check", signin.NewAttempt(), signin.Wishes{Silent: true, Offline: true})
	}
	if err == nil {
		r, err = send(ctx, http.MethodGet, address, http.Header{"Accept": {"text/html"}}, nil, oidc.MaxDocumentBytes)
	}
	const rule = "provider-redirect"
	register := fmt.Sprintf("see that the provider has this client, with the redirect URI %s", p.callback)
	switch back := r.redirect(address); {
	case err != nil:
		p.add(Error, rule, fmt.Sprintf("a sign-in cannot begin, as %v", err), "see that the provider's authorization_endpoint can be reached")
	case r.Status == http.StatusBadRequest || r.Status == http.StatusUnauthorized:
		p.add(Error, rule, fmt.Sprintf("the provider answers %d to postern-login's sign-in, as it does for an unknown client or redirect URI", r.Status), register)
	case back == nil || withoutQuery(back.String()) != p.callback:
		p.add(Unchecked, rule, "the provider's answer does not show whether it knows postern-login's redirect URI", register)
	case !slices.Contains(needsPerson, back.Query().Get("error")):
		answer := back.Query()
		p.add(Error, "provider-request", fmt.Sprintf("the provider refuses postern-login's sign-in with %.64q %.200q", answer.Get("error"), answer.Get("error_description")),
			"correct `client.scopes` or `parameters`, or allow them for this client at the provider")
	default:
		p.pass("%s knows postern-login's client, its scopes and %s", p.url, p.callback)
	}
}

func (p provider) checkSecret(ctx context.Context) {
	c, err := p.client(p.Client.Secret)
	if err == nil {
		err = c.TryCredentials(ctx)
	}
	switch {
	case errors.Is(err, signin.ErrCredentials):
		p.add(Error, "provider-secret", "the provider refuses the id or the secret of postern-login's client, so each sign-in fails at its end", "copy both from the provider, and see that the secret has not expired")
	case err != nil:
		p.add(Unchecked, "provider-secret", fmt.Sprintf("the client's secret was not checked, as %v", err), "sign in once to see")
	default:
		p.pass("%s does not refuse the id and secret of postern-login's client", p.url)
	}
}
