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
		if _, shared := slices.BinarySearch(written, name); shared && !narrowsReads(c.Accounts[name]) {
			r.warn(s.Written, rule.UnscopedAccount, s.Written.Keys.Get("credentials").Get(credential.Name).Get("account"),
				"give `login.accounts."+name+"` its `scopes`, with those that can change anything under `write` alone",
				"both servers use the account `%s`, and no `scopes` keep the read server's tokens from writing", name)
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
