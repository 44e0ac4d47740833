// Package accounts makes the entries of `login.accounts` into providers for auth/login.
package accounts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/signin"
)

// Of returns the accounts that one server's tools use. It does not touch the network. client may be nil.
func Of(c *catalog.Catalog, side config.Side, client *http.Client) (accounts []login.Account, faults error) {
	for _, name := range c.AccountsOf(side) {
		account, err := newAccount(c.Accounts[name], side, oidc.NewClient(client))
		accounts, faults = append(accounts, account), errors.Join(faults, err)
	}
	return accounts, faults
}

func newAccount(section *config.Account, side config.Side, client *http.Client) (login.Account, error) {
	p, faults := newProvider(section, side, client)
	account := login.Account{Name: section.Name, Provider: p}
	issuer, _ := section.Issuer.Resolve() // Any fault is among the others.
	if at, err := url.Parse(issuer); err == nil && section.Name == config.ProviderAccount {
		account.Title = at.Host // The word "provider" means nothing to the person.
	}
	if section.OfSignIn {
		p.scopes = signin.Scopes(section.Clients[side])
		account.OfSession = signin.AccessToken
	}
	terms := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", p.fixed.TokenURL, issuer, p.mcp, p.id, slices.Sorted(slices.Values(p.scopes))))
	account.Scopes, account.Terms = p.scopes, fmt.Sprintf("%x", terms[:16])
	return account, faults
}

func newProvider(section *config.Account, side config.Side, client *http.Client) (*provider, error) {
	var faults error
	resolve := func(s setting.Setting, isURL bool) string {
		text, err := s.Resolve()
		if err == nil && isURL && s.IsSet() {
			_, err = s.ResolveSecureURL()
		}
		faults = errors.Join(faults, err)
		return text
	}
	p := &provider{
		fixed: oidc.Metadata{AuthorizationURL: resolve(section.AuthorizeURL, true), TokenURL: resolve(section.TokenURL, true)},
		mcp:   resolve(section.MCP, true), id: resolve(section.Clients[side].ID, false), secret: section.Clients[side].Secret,
		scopes: section.Scopes[side], parameters: section.Parameters, http: withSafeRedirects(*client),
	}
	resolve(p.secret, false)
	if issuer := resolve(section.Issuer, true); issuer != "" {
		p.discovery = &oidc.Discovery{Issuer: issuer, Client: p.http, Endpoint: oidc.CodeFlowEndpoint}
	}
	if side == config.ReadSide {
		// Offline is added to the read scopes unasked, so it is no sign of a token that can write.
		_, p.barred = oidc.SplitScopes(section.Scopes[config.WriteSide], append([]string{oidc.Offline}, p.scopes...))
	}
	return p, faults
}

// withSafeRedirects follows no redirect to loopback, and none that would post a code or a token to another origin.
func withSafeRedirects(client http.Client) *http.Client {
	usual := client.CheckRedirect
	client.CheckRedirect = func(r *http.Request, via []*http.Request) error {
		switch first := via[0]; {
		case first.Method != http.MethodGet && !safehttp.SameOrigin(first.URL, r.URL):
			return errors.New("it redirects a POST to another origin")
		case safehttp.IsLoopback(r.URL.Hostname()) && !safehttp.IsLoopback(first.URL.Hostname()):
			return errors.New("it redirects to loopback")
		default:
			return usual(r, via)
		}
	}
	return &client
}
