package config

import (
	"slices"

	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/oidc"
)

// ProviderAccount names a person's account at login.provider. It needs no entry.
const ProviderAccount = "provider"

// Account is an entry of `login.accounts`: a place where each person has an account of their own.
type Account struct {
	Name string
	// It has AuthorizeURL and TokenURL, or an Issuer, or an MCP server's URL. That server must name the Issuer, if one is set too.
	AuthorizeURL, TokenURL, Issuer, MCP setting.Setting
	// Clients and Scopes are by Side. With MCP, a client that has no ID registers itself.
	Clients [2]OIDCClient
	Scopes  [2][]string
	// Parameters are added to the authorization request.
	Parameters map[string]string
	// OfSignIn is set for the provider's, unless an entry gives it scopes or clients of its own.
	OfSignIn bool
}

func loadAccounts(login *yamldoc.Node, provider LoginProvider) map[string]*Account {
	accounts := map[string]*Account{}
	ofProvider := Account{Name: ProviderAccount, Issuer: provider.URL, Clients: [2]OIDCClient{provider.Client, provider.Client}, Parameters: provider.Parameters}
	if provider.URL.IsSet() {
		accounts[ProviderAccount] = new(ofProvider)
		accounts[ProviderAccount].OfSignIn = true
	}
	for _, entry := range login.Get("accounts").Entries() {
		switch n := entry.Value; {
		case !PortableName.MatchString(entry.Name):
			entry.Key.Errorf("an account's name is part of a URL; use letters, digits, _ and -")
		case entry.Name != ProviderAccount:
			accounts[entry.Name] = loadAccount(entry.Name, n)
		case !provider.URL.IsSet():
			entry.Key.Errorf("`provider` is the account at `login.provider`, which is not set; add that, or choose another name")
		default:
			n = Only(n, "client scopes parameters")
			n.Need("scopes", "give the `read` and the `write` scopes, or remove this entry to use the sign-in's own")
			accounts[entry.Name] = ofProvider.with(n)
		}
	}
	return accounts
}

func loadAccount(name string, n *yamldoc.Node) *Account {
	n = Only(n, "authorize_url token_url issuer mcp client scopes parameters")
	address := func(n *yamldoc.Node) setting.Setting { return CheckedSetting(n, setting.Setting.ResolveSecureURL) }
	a := Account{Name: name, Issuer: address(n.Get("issuer")), MCP: address(n.Get("mcp"))}
	byURLs := n.Get("authorize_url") != nil || n.Get("token_url") != nil
	if byURLs {
		a.AuthorizeURL = address(n.Need("authorize_url", "give the page at which a person allows access"))
		a.TokenURL = address(n.Need("token_url", "give the provider's token endpoint"))
	}
	switch discovered := n.Get("issuer") != nil || n.Get("mcp") != nil; {
	case byURLs == discovered:
		n.Errorf("an account has either `authorize_url` with `token_url`, or else `issuer` or `mcp`")
	case n.Get("mcp") == nil:
		n.Need("client", "give the `id` and `secret` of an OAuth client there, whose redirect URI is login.url + /accounts/"+name+"/callback")
	case n.Get("client") != nil:
		n.Need("issuer", "name the issuer at which this client is registered, or the MCP server could have its secret sent anywhere")
	}
	return a.with(n)
}

// with reads the keys that may differ between the two servers.
func (a Account) with(n *yamldoc.Node) *Account {
	scopes, client := Only(n.Get("scopes"), "read write"), Only(n.Get("client"), "id secret read write")
	bySide := client.Get("read") != nil || client.Get("write") != nil
	if bySide && (client.Get("id") != nil || client.Get("secret") != nil) {
		client.Errorf("give either one `id` and `secret`, or a client under each of `read` and `write`")
	}
	for _, side := range []Side{ReadSide, WriteSide} {
		a.Scopes[side] = LoadScopes(scopes.Get(side.String()))
		own := client
		if bySide {
			own = Only(client.Need(side.String(), "give a client for each server, or one `id` and `secret` for both"), "id secret")
		}
		if own != nil {
			a.Clients[side] = OIDCClient{ID: LoadSetting(own.Need("id", "give the OAuth client's id")), Secret: LoadSetting(own.Get("secret"))}
		}
	}
	if parameters := n.Get("parameters"); parameters != nil {
		a.Parameters = loadParameters(parameters, "scopes")
	}
	return &a
}

// AccountsLoginURL returns the URL of the login that keeps people's accounts, if there is one.
func (c *Settings) AccountsLoginURL() setting.Setting {
	if c.Login != nil {
		return c.Login.URL
	}
	if c.Auth != nil && len(c.Auth.Issuers) > 0 {
		if written, _ := c.Auth.Issuers[0].URL.Written(); written == oidc.DevIssuer {
			return c.Auth.Issuers[0].URL
		}
	}
	return setting.Setting{}
}

// Server returns the section of one side, or nil.
func (c *Settings) Server(side Side) *Server {
	switch {
	case side == ReadSide && c.Read != nil:
		return &c.Read.Server
	case side == WriteSide && c.Write != nil:
		return &c.Write.Server
	default:
		return nil
	}
}

// checkAccountSecretsApart keeps the read server from people's write tokens, and from every other power.
func checkAccountSecretsApart(root *yamldoc.Node, c *Settings) {
	var taken []setting.Setting
	if c.Auth != nil {
		taken = append(taken, c.Auth.ProofKey)
	}
	if c.Login != nil {
		taken = append(taken, c.Login.Secrets...)
	}
	if c.Write != nil {
		taken = append(taken, c.Write.Secrets...)
	}
	for _, side := range []Side{ReadSide, WriteSide} {
		if server := c.Server(side); server != nil && server.AccountsSecret.IsSet() {
			if slices.ContainsFunc(taken, server.AccountsSecret.SameSource) {
				orSection(root.Get(side.String()), "accounts_secret").Errorf("this secret has another use too; run `postern keygen keys` and write {file: keys/%s_accounts}", side)
			}
			taken = append(taken, server.AccountsSecret)
		}
	}
}
