package catalog

import (
	"maps"
	"slices"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Accounts names those of the caller's accounts under which the tool may act.
func (t *Tool) Accounts() (names []string) {
	for _, step := range t.AllSteps() {
		if c := step.Credential; c != nil && c.Account != "" && !slices.Contains(names, c.Account) {
			names = append(names, c.Account)
		}
	}
	return names
}

// AccountsOf names the accounts that one server's tools use, in order.
func (c *Catalog) AccountsOf(side config.Side) (names []string) {
	for _, t := range c.tools(side == config.ReadSide) {
		names = append(names, t.Accounts()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkAccounts holds each `account` credential against the servers' sections.
func (l *loader) checkAccounts(root *yamldoc.Node) {
	c := l.catalog
	for _, service := range c.Services {
		for _, credential := range service.Credentials {
			switch name := credential.Account; {
			case name == "" || c.Accounts[name] != nil:
			case name == config.ProviderAccount:
				credential.account.Errorf("this is the account at `login.provider`, which is not set; add it")
			case len(c.Accounts) == 0:
				credential.account.Errorf("there is no account `%s`; declare it under `login.accounts`", name)
			default:
				credential.account.Errorf("`login.accounts` has no `%s`; %s", name, yamldoc.Instead(name, slices.Sorted(maps.Keys(c.Accounts))))
			}
		}
	}
	for _, side := range []config.Side{config.ReadSide, config.WriteSide} {
		if len(l.problems) > 0 || c.Server(side) == nil || len(c.AccountsOf(side)) == 0 {
			continue
		}
		root.Get(side.String()).Need("accounts_secret", "a tool acts under a person's account, so run `postern keygen keys` and write {file: keys/"+side.String()+"_accounts}")
		if c.Auth != nil && !c.AccountsLoginURL().IsSet() {
			root.Get("login").Need("url", "people's accounts are kept by postern-login, so give the whole `login` section")
		}
	}
}
