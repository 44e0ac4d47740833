package httpspec

import (
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Login is a credential of a service that is reached over HTTP.
type Login struct {
	URL     setting.Setting
	Headers []Named
	Auth    credential.Options

	anonymous bool
}

// Named is a header or an environment variable.
type Named struct {
	Name  string
	Value setting.Setting
}

// Shareable implements spec.Login.
func (l *Login) Shareable() bool {
	return (l.anonymous || l.Auth.Account != nil) && l.Auth.TLS.Cert == nil
}

// NeedsToken implements spec.Login.
func (l *Login) NeedsToken() bool { return l.Auth.TokenExchange != nil }

// shortestPathSecret is longer than the usual words of a path, such as api and v1, which replies need for their links.
const shortestPathSecret = 16

// PathSecrets returns the long segments of the login's address, unless the catalog writes it out.
// Webhooks and some hosted servers take their key there.
func (l *Login) PathSecrets(address *url.URL) (secrets []string) {
	if _, written := l.URL.Written(); written {
		return nil
	}
	// A key in base64 may hold an escaped slash, which ends no segment.
	for escaped := range strings.SplitSeq(address.EscapedPath(), "/") {
		if segment, _ := url.PathUnescape(escaped); len(segment) >= shortestPathSecret {
			secrets = append(secrets, segment)
		}
	}
	return secrets
}

// Credential returns what the login presents. accounts may be nil.
func (l *Login) Credential(accounts *credential.Accounts) (*credential.Credential, error) {
	options := l.Auth
	if options.Account != nil {
		options.Account = &credential.Account{Name: options.Account.Name, Via: accounts}
	}
	return credential.New(options)
}

// LoadRemote reads the `url` and `headers` of a service, for logins that are a *Login.
func LoadRemote(n *yamldoc.Node) spec.Service {
	address := config.CheckedSetting(n.Need("url", "give the service's address"), setting.Setting.ResolveURL)
	headers := loadHeaders(n.Get("headers"))
	return spec.Service{CredentialKeys: slices.Concat(waysToAuthenticate, []string{"tls"}), Login: func(n *yamldoc.Node) spec.Login {
		return &Login{URL: address, Headers: headers, Auth: loadAuthentication(n), anonymous: n.Get("none") != nil}
	}}
}

var waysToAuthenticate = []string{"bearer", "header", "query", "basic", "client_credentials", "token_exchange", "account", "none"}

// ChosenWay returns the one of the keys that n has.
func ChosenWay(n *yamldoc.Node, ways ...string) string {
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
	switch way := ChosenWay(n, waysToAuthenticate...); way {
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
	case "account":
		options.Account = &credential.Account{Name: n.Get(way).Text()}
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
