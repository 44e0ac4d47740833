package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

// Credential is one way in to a service. The service's type says which field counts.
type Credential struct {
	Service *Service
	Name    string
	// Rate bounds the requests under this credential. The zero Rate does not.
	Rate ratelimit.Rate

	// DSN is a database's address and login, or a SQLite file's path.
	DSN setting.Setting
	// Root is the folder of a files service.
	Root setting.Setting
	// Env is the whole environment of a child process.
	Env []Named
	// Auth is what is presented over HTTP.
	Auth credential.Options

	// shareable is set if the read server gains no power by holding the credential.
	shareable bool
}

// Named is a header or an environment variable.
type Named struct {
	Name  string
	Value setting.Setting
}

func (c *Credential) String() string { return c.Service.Name + "." + c.Name }

func loadCredential(service *Service, entry yamldoc.Entry) *Credential {
	c := &Credential{Service: service, Name: entry.Name}
	n := entry.Value
	switch {
	case service.Type.IsSQL():
		n = n.Only("dsn", "rate_limit")
		c.DSN = config.LoadSetting(n.Need("dsn", "give the database's URL, or the SQLite file's path"))
		c.shareable = service.Type == SQLite
	case service.Type == Files:
		n = n.Only("root", "rate_limit")
		c.Root = config.LoadSetting(n.Need("root", "give the folder that holds the files"))
	case service.Command != nil:
		n = n.Only("env", "none", "rate_limit")
		for _, variable := range n.Get("env").Entries() {
			c.Env = append(c.Env, Named{Name: config.LoadVariableName(variable.Key), Value: config.LoadSetting(variable.Value)})
		}
		c.shareable = chosenWay(n, "env", "none") == "none"
	default:
		n = n.Only(slices.Concat(waysToAuthenticate, []string{"tls", "rate_limit"})...)
		c.Auth = loadAuthentication(n)
		if c.Auth.Query != nil && service.Type != HTTPAPI {
			n.Entry("query").Key.Errorf("an MCP server takes no secret in its URL; use `bearer` or `header`")
		}
		c.shareable = n.Get("none") != nil && c.Auth.TLS.Cert == nil
	}
	if rate := n.Get("rate_limit"); rate != nil {
		rate.Need("per_second", "say how many requests a second the backend takes")
		c.Rate = config.LoadRate(rate, ratelimit.Rate{PerSecond: 1})
	}
	return c
}

var waysToAuthenticate = []string{"bearer", "header", "query", "basic", "client_credentials", "token_exchange", "none"}

// chosenWay returns the one of the keys that n has.
func chosenWay(n *yamldoc.Node, ways ...string) string {
	chosen := slices.DeleteFunc(slices.Clone(ways), func(way string) bool { return n.Get(way) == nil })
	if len(chosen) != 1 {
		n.Errorf("a credential has exactly one of %s; for no login, write `none: true`", strings.Join(ways, ", "))
		return ""
	}
	if chosen[0] == "none" && !n.Get("none").Bool(true) {
		n.Get("none").Errorf("`none: false` names no login; write one of %s", strings.Join(ways, ", "))
	}
	return chosen[0]
}

func loadAuthentication(n *yamldoc.Node) credential.Options {
	options := credential.Options{TLS: config.LoadTLS(n.Get("tls"))}
	switch way := chosenWay(n, waysToAuthenticate...); way {
	case "bearer":
		options.Bearer = config.LoadSource(n.Get(way))
	case "header":
		keys := n.Get(way).Only("name", "value")
		options.Header = &credential.Header{
			Name:  headerName(keys.Need("name", "name the header, such as X-Api-Key")),
			Value: config.LoadSource(keys.Need("value", "give the header's value, as {env: NAME}")),
		}
	case "query":
		keys := n.Get(way).Only("name", "value")
		options.Query = &credential.Query{
			Name:  keys.Need("name", "name the parameter, such as api_key").Text(),
			Value: config.LoadSource(keys.Need("value", "give the parameter's value, as {env: NAME}")),
		}
	case "basic":
		keys := n.Get(way).Only("user", "password")
		options.Basic = &credential.Basic{User: config.LoadSource(keys.Need("user", "give the user's name")), Password: config.LoadSource(keys.Get("password"))}
		if options.Basic.Password == nil {
			// Some APIs take a key as the user, and no password.
			options.Basic.Password = func() (string, error) { return "", nil }
		}
	case "client_credentials":
		options.ClientCredentials = loadOAuthClient(n.Get(way))
	case "token_exchange":
		options.TokenExchange = loadOAuthClient(n.Get(way))
	}
	return options
}

func loadOAuthClient(n *yamldoc.Node) *credential.OAuthClient {
	n = n.Only("token_url", "id", "secret", "scopes", "audience", "resource")
	client := &credential.OAuthClient{
		TokenURL: config.CheckedSetting(n.Need("token_url", "give the provider's token endpoint"), setting.Setting.ResolveSecureURL).Resolve,
		ID:       config.LoadSource(n.Need("id", "give the OAuth client's id")),
		Secret:   config.LoadSource(n.Need("secret", "give the OAuth client's secret, as {env: NAME}")),
		Audience: n.Get("audience").Text(),
		Resource: n.Get("resource").Text(),
	}
	for _, scope := range n.Get("scopes").Items() {
		client.Scopes = append(client.Scopes, config.LoadScope(scope))
	}
	return client
}

// user is a tool that names a credential.
type user struct {
	tool *Tool
	at   *yamldoc.Node
}

// findCredential also keeps read and write tools from sharing one.
func (l *loader) findCredential(service *Service, name *yamldoc.Node, t *Tool) *Credential {
	if name.Text() == "" {
		return nil
	}
	found := service.Credentials[name.Text()]
	if found == nil {
		names := slices.Sorted(maps.Keys(service.Credentials))
		name.Errorf("%s has no credential `%s`; %s", service.Name, name.Text(), yamldoc.Instead(name.Text(), names))
		return nil
	}
	switch earlier, used := l.users[found]; {
	case !used:
		l.users[found] = user{tool: t, at: name}
	case earlier.tool.ReadOnly != t.ReadOnly && !found.shareable:
		name.Breaks(rule.SharedCredential, "the credential `%s` is named by both a read and a write tool (%s at %s); give each server its own",
			found.Name, earlier.tool.Name, earlier.at.Place())
	}
	return found
}
