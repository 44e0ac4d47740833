package live

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/accounts"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

const newAccountsSecrets = "run `postern keygen` into a new folder, and use its read_accounts and write_accounts"

// checkAccounts tries each server's way to people's tokens, and the provider of each account that it uses.
func (r *Report) checkAccounts(ctx context.Context, c *catalog.Catalog, loginURL string) {
	loginURL = strings.TrimSuffix(loginURL, "/")
	var earlier string
	accountsURL := sync.OnceValue(func() string { return r.accountsURL(c, loginURL) })
	for _, side := range []config.Side{config.ReadSide, config.WriteSide} {
		names := c.AccountsOf(side)
		if c.Server(side) == nil || len(names) == 0 {
			continue
		}
		declared := c.Server(side).AccountsSecret
		secret, at := r.resolve(declared, side.String()+".accounts_secret"), r.at(declared)
		switch _, weak := keyring.NewKey(secret); {
		case secret == "":
		case weak != nil:
			why, _ := whyAndFix(weak.Error())
			at.add(Error, "accounts-secret", fmt.Sprintf("neither postern-login nor the %s server starts, as %s", side, why), newAccountsSecrets)
		case secret == earlier:
			at.add(Error, "accounts-secret", "both servers have one accounts_secret, so postern-login gives neither a token", newAccountsSecrets)
		case accountsURL() != "":
			at.checkTokenRoute(ctx, accountsURL()+oidc.AccountTokenPath, side, secret, names)
		}
		earlier = secret
		for _, name := range names {
			// The client of a sign-in has had its own check.
			if account := c.Accounts[name]; !account.OfSignIn && loginURL != "" {
				r.checkAccountProvider(ctx, *account, side, loginURL)
			}
		}
	}
}

// accountsURL is where the servers ask for people's tokens. It is empty after a finding.
func (r *Report) accountsURL(c *catalog.Catalog, loginURL string) string {
	if c.Login == nil || !c.Login.Internal.URL.IsSet() {
		return loginURL
	}
	declared := c.Login.Internal.URL
	if r.resolve(declared, "login.internal.url") == "" {
		return ""
	}
	internal, err := config.ResolveInternalURL(declared)
	if err != nil {
		why, fix := split(declared, err)
		r.at(declared).add(Error, "setting-url", why, fix)
		return ""
	}
	return internal.String()
}

// checkTokenRoute asks for the tokens of someone who does not exist. The answer is a link to connect the account,
// which shows whether postern-login took the secret for the read server's or the write server's.
func (n notes) checkTokenRoute(ctx context.Context, address string, side config.Side, secret string, names []string) {
	const copySecrets = "give postern-login the same two secrets as the servers, each under its own name"
	header := http.Header{"Authorization": {"Bearer " + secret}, "Content-Type": {"application/x-www-form-urlencoded"}}
	for _, name := range names {
		form := url.Values{"account": {name}, "subject": {"postern-check-" + rand.Text()}}
		r, err := sendInside(ctx, http.MethodPost, address, header, strings.NewReader(form.Encode()), oidc.MaxDocumentBytes)
		if err == nil {
			err = oidc.StatusError{Address: address, Status: r.Status}
		}
		var answer struct {
			oidc.AccountToken
			oidc.Problem
		}
		_ = json.Unmarshal(r.Body, &answer) // A proxy's page has only its status to tell.
		switch link, _ := url.Parse(answer.ConnectURL); {
		case link != nil && link.Query().Get("connect") == side.String()+"."+name:
			continue
		case answer.ConnectURL != "":
			n.add(Error, "accounts-secret", fmt.Sprintf("postern-login takes this secret for the other server's, so the %s server would get the wrong tokens", side), copySecrets)
		case answer.Code == "invalid_client":
			n.add(Error, "accounts-secret", fmt.Sprintf("postern-login refuses the %s server's secret", side), copySecrets+", and this catalog")
		case answer.Code == "invalid_request":
			n.add(Error, "accounts-route", fmt.Sprintf("postern-login does not keep the account %s for the %s server", name, side), "restart postern-login with this catalog")
		case isDown(err) || r.Status == http.StatusForbidden: // A proxy may open the route to the servers alone.
			n.add(Unchecked, "accounts-route", fmt.Sprintf("the %s server's way to people's tokens was not checked, as %v", side, err), "check again from where the server runs, with postern-login and its Redis up")
		default:
			n.add(Error, "accounts-route", fmt.Sprintf("the %s server cannot get people's tokens, as %v", side, err), "have the proxy pass this path to postern-login, with its Authorization header and no login of its own")
		}
		return
	}
	n.pass("%s takes the %s server's secret, for %s", address, side, strings.Join(names, ", "))
}

// checkAccountProvider needs no running postern-login.
func (r *Report) checkAccountProvider(ctx context.Context, account config.Account, side config.Side, loginURL string) {
	what, declared := "the account "+account.Name, &account.Clients[side]
	var at notes
	var where string
	for _, address := range []setting.Setting{account.TokenURL, account.AuthorizeURL, account.Issuer, account.MCP} {
		if !address.IsSet() {
			continue
		}
		if at, where = r.at(address), withoutQuery(r.resolveURL(address, what)); where == "" {
			return
		}
	}
	if declared.ID.IsSet() && r.resolve(declared.ID, what) == "" {
		return
	}
	lacksSecret := declared.Secret.IsSet() && r.resolve(declared.Secret, "a client's secret of "+what) == ""
	if lacksSecret {
		declared.Secret = setting.Setting{}
	}
	callback := loginURL + "/accounts/" + account.Name + "/callback"
	if account.Name == config.ProviderAccount {
		callback = loginURL + "/callback"
	}
	trial, err := accounts.Try(ctx, &account, side, callback)
	switch {
	case isDown(err):
		at.add(Unchecked, "account-provider", fmt.Sprintf("%s was not checked, as %v", what, err), "run the check where its provider can be reached")
	case err != nil:
		at.add(Error, "account-provider", fmt.Sprintf("nobody can connect %s, as %v", what, err), "correct its entry under `login.accounts`")
	case trial.Client.ID == "":
		at.pass("the provider of %s offers registration, which the %s server's connections to %s need", where, side, account.Name)
	default:
		client := oauthClient{
			notes: r.at(declared.ID), provider: where, callback: callback,
			name: fmt.Sprintf("the %s client of %s", side, what), scopesKey: "scopes", unreached: Unchecked,
		}
		client.checkRedirect(ctx, trial.Address, nil)
		if !lacksSecret {
			client.noteCredentials(trial.Client.TryCredentials(ctx))
		}
	}
}
