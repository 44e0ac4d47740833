package config

import (
	"math"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

// DefaultKeyTTL is `write.key_ttl` where it is not given.
const DefaultKeyTTL = 24 * time.Hour

// Server is what the `read` and `write` sections share.
type Server struct {
	// URL is the public URL: its path is served, and it is the tokens' audience.
	URL     setting.Setting
	Listen  Listener
	Admin   setting.Setting
	Rate    ratelimit.Rate
	Hosts   Hosts
	Origins Origins
	// AccountsSecret gets people's tokens from postern-login, for this server alone.
	AccountsSecret setting.Setting
}

// Read is the `read` section.
type Read struct {
	Server
	AccessLog bool
	// Pauses is the path of a file, if it is set.
	Pauses setting.Setting
}

// Write is the `write` section.
type Write struct {
	Server
	Redis Redis
	// Secrets is `secret`, followed by `previous_secrets`.
	Secrets []setting.Setting
	Lease   time.Duration
	Wait    time.Duration
	KeyTTL  time.Duration
	Audit   Audit
	// Approvals is nil if there are no pages.
	Approvals *Approvals
	// Tasks lets a client follow a request for approval as an MCP task.
	Tasks bool
	// Notify is nil if there is no webhook.
	Notify *Notify
}

// Audit is the `write.audit` section.
type Audit struct {
	Store      setting.Setting
	SigningKey setting.Setting
	// PreviousKeys are the public keys of the signing keys that it has replaced.
	PreviousKeys []setting.Setting
}

// ResolveStore returns the store's address, with a SQLite path made absolute.
func (a Audit) ResolveStore() (string, error) {
	store, err := a.Store.Resolve()
	if path, isFile := strings.CutPrefix(store, "sqlite:"); isFile && path != "" {
		path, err = a.Store.Locate(path)
		return "sqlite:" + path, err
	}
	return store, err
}

func loadRead(n *yamldoc.Node) *Read {
	if n == nil {
		return nil
	}
	n = Only(n, "url listen admin tls hosts origins rate_limit accounts_secret access_log pauses")
	return &Read{
		Server:    loadServer(n, ":8080", ":9080", ratelimit.Rate{PerSecond: 50, Burst: 100}),
		AccessLog: n.Get("access_log").Bool(true),
		Pauses:    LoadSetting(n.Get("pauses")),
	}
}

func loadWrite(n *yamldoc.Node, login *Login) *Write {
	if n == nil {
		return nil
	}
	n = Only(n, "url listen admin tls hosts origins rate_limit accounts_secret redis secret previous_secrets lease wait key_ttl audit notify approvals tasks")
	audit := n.Need("audit", "give its `store` and `signing_key`")
	audit = Only(audit, "store signing_key previous_keys")
	var previousKeys []setting.Setting
	for _, previous := range audit.Get("previous_keys").Items() {
		previousKeys = append(previousKeys, LoadSetting(previous))
	}
	return &Write{
		Server:    loadServer(n, ":8081", ":9081", ratelimit.Rate{PerSecond: 10, Burst: 50}),
		Redis:     loadRedis(n.Need("redis", "give a redis:// URL, such as {env: REDIS_URL}")),
		Secrets:   loadSecrets(n, "secret"),
		Lease:     n.Get("lease").Duration(30*time.Second, 100*time.Millisecond, time.Hour),
		Wait:      n.Get("wait").Duration(5*time.Second, 0, time.Minute),
		KeyTTL:    n.Get("key_ttl").Duration(DefaultKeyTTL, time.Second, Year),
		Notify:    loadNotify(n.Get("notify")),
		Approvals: loadApprovals(n.Get("approvals"), login),
		Tasks:     n.Get("tasks").Bool(false),
		Audit: Audit{
			Store:      LoadSetting(audit.Need("store", "give a postgres:// URL or sqlite:PATH")),
			SigningKey: LoadSetting(audit.Need("signing_key", "run `postern keygen keys` and write {file: keys/audit.pem}")),

			PreviousKeys: previousKeys,
		},
	}
}

// loadSecrets reads `secret` and `previous_secrets`. keygenFile is the file that suits the first.
func loadSecrets(section *yamldoc.Node, keygenFile string) []setting.Setting {
	secrets := []setting.Setting{LoadSetting(section.Need("secret", "run `postern keygen keys` and write {file: keys/"+keygenFile+"}"))}
	for _, previous := range section.Get("previous_secrets").Items() {
		secrets = append(secrets, LoadSetting(previous))
	}
	return secrets
}

func loadServer(n *yamldoc.Node, listen, admin string, rate ratelimit.Rate) Server {
	return Server{
		URL:     CheckedSetting(n.Need("url", "give the URL that clients will use"), setting.Setting.ResolveSecureURL),
		Listen:  loadListener(n, listen),
		Admin:   loadAddress(n, "admin", admin),
		Rate:    LoadRate(n.Get("rate_limit"), rate),
		Hosts:   loadHosts(n),
		Origins: loadOrigins(n),

		AccountsSecret: LoadSetting(n.Get("accounts_secret")),
	}
}

// LoadRate reads a `rate_limit` of `per_second` and `burst`.
func LoadRate(n *yamldoc.Node, usual ratelimit.Rate) ratelimit.Rate {
	if n == nil {
		return usual
	}
	n = n.Only("per_second", "burst")
	perSecond := n.Get("per_second").Positive(usual.PerSecond)
	return ratelimit.Rate{PerSecond: perSecond, Burst: n.Get("burst").Int(int(math.Ceil(2*perSecond)), 1, math.MaxInt32)}
}

// checkServersApart keeps a token for one server from working at the other.
func checkServersApart(root *yamldoc.Node, c *Settings) {
	if c.Read == nil || c.Write == nil {
		return
	}
	read, _ := c.Read.URL.Written()
	if write, _ := c.Write.URL.Written(); c.Read.URL.SameSource(c.Write.URL) || oneAudience(read, write) {
		orSection(root.Get("write"), "url").Errorf("both servers have this URL, so they would accept each other's tokens; give each its own path")
	}
}
