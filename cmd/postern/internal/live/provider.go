package live

import (
	"context"
	"fmt"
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

	if loginURL == "" || r.resolve(p.Client.ID, "postern-login's client at the provider") == "" {
		return
	}
	checked := oauthClient{notes: r.at(p.Client.ID), name: "postern-login's client", provider: p.url, callback: p.callback, scopesKey: "client.scopes", unreached: Error}
	c, err := p.client(setting.Setting{})
	if err == nil {
		address, err = c.Begin(ctx, "postern-check", signin.NewAttempt(), signin.Wishes{Silent: true, Offline: true})
	}
	checked.checkRedirect(ctx, address, err)
	if !p.Client.Secret.IsSet() || r.resolve(p.Client.Secret, "the secret of postern-login's client") != "" {
		if c, err = p.client(p.Client.Secret); err == nil {
			err = c.TryCredentials(ctx)
		}
		checked.noteCredentials(err)
	}
}

func (p provider) client(secret setting.Setting) (*signin.Client, error) {
	registered := p.Client
	registered.Secret = secret
	return signin.New(signin.Options{Issuer: p.URL, Client: registered, RedirectURL: p.callback, Parameters: p.Parameters})
}
