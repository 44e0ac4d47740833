package config

import (
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Login is the `login` section, which postern-login serves.
type Login struct {
	// URL is the issuer. It and Internal.URL are all that the other servers resolve of the section.
	URL    setting.Setting
	Listen Listener
	Admin  setting.Setting
	Redis  Redis
	// Internal has no URL if the servers get people's tokens at the public one.
	Internal LoginInternal
	// Secrets is `secret`, followed by `previous_secrets`.
	Secrets  []setting.Setting
	Provider LoginProvider
	// Allow says, of `caller`, who may sign in at all. Nil admits everyone whom the provider does.
	Allow   *expr.Expr
	Clients []LoginClient
	// Registration and MetadataDocuments are nil if they are turned off.
	Registration      *Registration
	MetadataDocuments *MetadataDocuments
	// IDJAG is nil unless it is turned on.
	IDJAG *IDJAG

	AccessTTL, RefreshTTL, KeyRotation time.Duration
}

// LoginServerKeys are the keys of `login` that no account needs.
const LoginServerKeys = "url listen admin tls internal redis secret previous_secrets allow clients registration metadata_documents id_jag access_ttl refresh_ttl key_rotation"

func loadLogin(n *yamldoc.Node) (*Login, map[string]*Account) {
	if n == nil {
		return nil, nil
	}
	ofServer := func(e yamldoc.Entry) bool { return e.Name != "accounts" && e.Name != "provider" }
	if n.Get("accounts") != nil && !slices.ContainsFunc(n.Entries(), ofServer) {
		var provider LoginProvider
		if n.Get("provider") != nil {
			provider = loadLoginProvider(n.Get("provider"))
		}
		return nil, loadAccounts(n, provider)
	}
	n = Only(n, LoginServerKeys+" provider accounts")
	idJAG := loadIDJAG(n.Get("id_jag"))
	l := &Login{
		URL:      CheckedSetting(n.Need("url", "give the public URL of postern-login, such as https://mcp.example.com/login"), setting.Setting.ResolveSecureURL),
		Listen:   loadListener(n, ":8083"),
		Admin:    loadAddress(n, "admin", ":9083"),
		Internal: loadLoginInternal(n.Get("internal")),
		Redis:    loadRedis(n.Need("redis", "give a redis:// URL, such as {env: LOGIN_REDIS_URL}")),
		Secrets:  loadSecrets(n, "login_secret"),
		Provider: loadLoginProvider(n.Need("provider", "give the `url` and the `client` of the OIDC provider at which people sign in")),
		Allow:    Compiled(n.Get("allow"), expr.NewScope(expr.Fields{"caller": expr.Caller}).Condition),
		Clients:  loadLoginClients(n.Get("clients"), idJAG != nil),
		IDJAG:    idJAG,

		Registration:      loadRegistration(n.Get("registration")),
		MetadataDocuments: loadMetadataDocuments(n.Get("metadata_documents")),

		AccessTTL:   n.Get("access_ttl").Duration(10*time.Minute, time.Second, time.Hour),
		RefreshTTL:  n.Get("refresh_ttl").Duration(30*24*time.Hour, time.Second, Year),
		KeyRotation: n.Get("key_rotation").Duration(24*time.Hour, time.Second, Year),
	}
	if l.KeyRotation < l.AccessTTL {
		n.Get("key_rotation").Errorf("a token would outlive its signing key; write at least the %s of `access_ttl`", l.AccessTTL)
	}
	if l.RefreshTTL < l.AccessTTL {
		n.Get("refresh_ttl").Errorf("a token would outlive its sign-in; write at least the %s of `access_ttl`", l.AccessTTL)
	}
	if l.Provider.URL.SameSource(l.URL) {
		n.Errorf("`url` and `provider.url` are the same; the first is postern-login's own, and the second is the company's provider")
	}
	if l.Registration == nil && l.MetadataDocuments == nil && len(l.Clients) == 0 {
		n.Errorf("no MCP client could sign in; list `clients`, or turn on `registration` or `metadata_documents`")
	}
	return l, loadAccounts(n, l.Provider)
}

// authWithLogin returns the `auth` section with login.url as its first issuer,
// unless it is listed there already.
func authWithLogin(root *yamldoc.Node, login *Login) *yamldoc.Node {
	auth, url := root.Get("auth"), root.Get("login").Entry("url")
	listed := auth.Get("issuers")
	isLogin := func(issuer *yamldoc.Node) bool { return LoadSetting(issuer.Get("url")).SameSource(login.URL) }
	if url.Key == nil || slices.ContainsFunc(listed.Items(), isLogin) {
		return auth
	}
	if auth == nil {
		auth = url.Key
	} else {
		auth.Entries() // Notes a section that is no mapping, before it is made one.
	}
	issuers := url.Key.WithItems(append([]*yamldoc.Node{url.Key.With(url)}, listed.Items()...))
	return auth.With(yamldoc.Entry{Name: "issuers", Key: url.Key, Value: issuers})
}

func markLoginIssuer(c *Settings) {
	if c.Login == nil || c.Auth == nil {
		return
	}
	for i, issuer := range c.Auth.Issuers {
		c.Auth.Issuers[i].Consented = issuer.URL.SameSource(c.Login.URL)
	}
}

// checkLoginApart keeps the power to issue tokens from the servers that accept them.
func checkLoginApart(root *yamldoc.Node, c *Settings) {
	if c.Login == nil {
		return
	}
	var urls, secrets []setting.Setting
	if c.Auth != nil {
		secrets = append(secrets, c.Auth.ProofKey)
	}
	if c.Read != nil {
		urls = append(urls, c.Read.URL)
	}
	n := root.Get("login")
	if w := c.Write; w != nil {
		urls, secrets = append(urls, w.URL), append(secrets, w.Secrets...)
		if w.Approvals != nil {
			urls = append(urls, w.Approvals.URL)
		}
		if c.Login.Redis.sameSource(w.Redis) {
			orSection(n, "redis").Errorf("this is also `write.redis`, and anyone who can reach postern-login can add to its Redis; give it one of its own")
		}
	}
	if slices.ContainsFunc(urls, c.Login.URL.SameSource) {
		orSection(n, "url").Errorf("another section has this URL too; give postern-login its own path")
	}
	if shareSource(c.Login.Secrets, secrets) {
		orSection(n, "secret").Errorf("another server holds a secret of this section too, and so could issue tokens; run `postern keygen keys` and write {file: keys/login_secret}")
	}
}

// orSection is where to note a fault of a key that may have been misspelled.
func orSection(section *yamldoc.Node, key string) *yamldoc.Node {
	if n := section.Get(key); n != nil {
		return n
	}
	return section
}

func shareSource(some, others []setting.Setting) bool {
	return slices.ContainsFunc(some, func(s setting.Setting) bool { return slices.ContainsFunc(others, s.SameSource) })
}

func (r Redis) sameSource(other Redis) bool {
	if a, b := r.Sentinel, other.Sentinel; a != nil && b != nil {
		return a.Master == b.Master && a.Database == b.Database && shareSource(a.Addresses, b.Addresses)
	}
	return r.URL.SameSource(other.URL) || shareSource(r.Cluster, other.Cluster)
}
