package dev

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc/accounts"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

const accountsPath = loginPath + "/accounts"

const providerNote = "Nobody signs in at login.provider here, so you connect `account: provider` as you do any other account."

// Accounts is what a person needs to connect the accounts that tools act under.
type Accounts struct {
	// Page is where they see and remove them.
	Page string `json:"page"`
	// RedirectURIs are by account. One whose client registers itself has none.
	RedirectURIs map[string]string `json:"redirect_uris"`
}

func usedAccounts(c *catalog.Catalog) []string {
	return slices.Concat(c.AccountsOf(config.ReadSide), c.AccountsOf(config.WriteSide))
}

func redirectURIs(c *catalog.Catalog, origin string) map[string]string {
	uris := map[string]string{}
	for _, name := range usedAccounts(c) {
		if name == config.ProviderAccount {
			uris[name] = origin + loginPath + "/callback"
		} else if c.Accounts[name].Clients[config.ReadSide].ID.IsSet() {
			uris[name] = origin + accountsPath + "/" + name + "/callback"
		}
	}
	return uris
}

func (s *Stack) describeAccounts(c *catalog.Catalog, origin string) {
	used := usedAccounts(c)
	if len(used) > 0 {
		s.Accounts = &Accounts{Page: origin + accountsPath, RedirectURIs: redirectURIs(c, origin)}
	}
	if slices.Contains(used, config.ProviderAccount) && c.Accounts[config.ProviderAccount].OfSignIn {
		s.Notes = append(s.Notes, providerNote)
	}
}

// logNewAccounts says after a reload what the guide says at the start.
func logNewAccounts(log *slog.Logger, before, now map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if before[name] == "" {
			log.Info("give the account's OAuth client this redirect URI", "account", name, "uri", now[name])
		}
	}
}

// accountsSecret is derived, so a state folder needs no file for it.
func accountsSecret(ring keyring.Ring, side config.Side) string {
	return ring.Digest("dev v1 accounts_secret", side.String())
}

// addAccounts gives a server the accounts that its tools use in c.
func (i *issuer) addAccounts(r *login.Resource, c *catalog.Catalog) (err error) {
	side := config.ReadSide
	if r.Write {
		side = config.WriteSide
	}
	r.AccountsSecret = func() (string, error) { return accountsSecret(i.secret, side), nil }
	if r.Accounts, err = accounts.Of(c, side, nil); err != nil {
		// Whoever has no client yet needs these to make one.
		uris := redirectURIs(c, i.origin)
		for _, name := range slices.Sorted(maps.Keys(uris)) {
			err = fmt.Errorf("%w\nunder 'postern dev', the OAuth client of %s needs the redirect URI %s", err, name, uris[name])
		}
		return err
	}
	for n := range r.Accounts {
		r.Accounts[n].OfSession = nil // A sign-in here has no token of login.provider's.
	}
	return nil
}
