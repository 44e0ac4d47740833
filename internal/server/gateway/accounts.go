package gateway

import (
	"errors"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/secret/keyring"
)

// readTrust is how long reads go on after a person has disconnected. A write asks each time.
const readTrust = 5 * time.Second

// Accounts returns how one server gets people's tokens, or nil if its tools need none.
func (m *Memory) Accounts(c *catalog.Catalog, side config.Side, client *http.Client) (_ *credential.Accounts, err error) {
	if len(c.AccountsOf(side)) == 0 {
		return nil, nil
	}
	secret := c.Server(side).AccountsSecret
	login, urlErr := c.AccountsLoginURL().Resolve()
	_, secretErr := keyring.Load(secret) // It names the place of one that is too short.
	if err := errors.Join(urlErr, secretErr); err != nil {
		return nil, err
	}
	options := credential.AccountsOptions{Login: login, Secret: secret.Resolve, HTTPClient: client}
	if c.Login != nil && c.Login.Internal.URL.IsSet() {
		internal, err := config.ResolveInternalURL(c.Login.Internal.URL)
		if err != nil {
			return nil, err
		}
		options.Internal = internal.String()
	}
	if side == config.ReadSide {
		options.Trust = readTrust
	}
	m.accounts, err = m.accounts.Next(options)
	return m.accounts, err
}
