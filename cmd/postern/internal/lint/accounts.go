package lint

import (
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
)

// checkAccounts finds the read credentials whose tokens would be as strong as the write server's.
func (r *Report) checkAccounts() {
	c := r.Catalog
	written := c.AccountsOf(config.WriteSide)
	for _, credential := range backend.Credentials(c.ReadTools(), false) {
		name, s := credential.Account, credential.Service
		if !slices.Contains(written, name) {
			continue
		}
		account, at := c.Accounts[name], s.Written.Keys.Get("credentials").Get(credential.Name).Get("account")
		switch read, write := account.Clients[config.ReadSide].ID, account.Clients[config.WriteSide].ID; {
		case !narrowsReads(account):
			r.warn(s.Written, rule.UnscopedAccount, at, "give `login.accounts."+name+"` its `scopes`, with those that can change anything under `write` alone",
				"both servers use the account `%s`, and no `scopes` keep the read server's tokens from writing", name)
		case read.IsSet() && read.SameSource(write):
			r.note(s.Written, rule.OneAccountClient, at, "give `login.accounts."+name+".client` one under `read` and one under `write`, unless the provider keeps such grants apart",
				"both servers use one client of the account `"+name+"`, and at some providers a person's second connection then widens or ends the first")
		}
	}
}

func narrowsReads(a *config.Account) bool {
	read, write := a.Scopes[config.ReadSide], a.Scopes[config.WriteSide]
	if len(read) == 0 {
		// A provider then gives its usual scopes. Only of an MCP server's are the write scopes left out.
		return a.MCP.IsSet() && len(write) > 0
	}
	return len(write) == 0 || slices.ContainsFunc(write, func(scope string) bool { return !slices.Contains(read, scope) })
}
