package config

import (
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Redis says how to reach Redis. One of URL, Sentinel and Cluster is set.
type Redis struct {
	// Place is "file:line:column".
	Place    string
	URL      setting.Setting
	Sentinel *Sentinel
	// Cluster is some of the cluster's nodes.
	Cluster RedisAddresses
	RedisLogin
	// TLS is nil if the key is absent.
	TLS *credential.TLS
}

// Sentinel names a primary, and the Sentinels that know where it is.
type Sentinel struct {
	Master    string
	Addresses RedisAddresses
	Database  int
	// RedisLogin is for the Sentinels themselves.
	RedisLogin
}

// RedisLogin is an ACL user. Without a Username it is the default user.
type RedisLogin struct{ Username, Password setting.Setting }

// RedisAddresses is settings that each hold one host:port, or several with commas between.
type RedisAddresses []setting.Setting

// Resolve returns every host:port.
func (a RedisAddresses) Resolve() ([]string, error) {
	var all []string
	for _, s := range a {
		addresses, err := resolveRedisAddresses(s)
		if err != nil {
			return nil, err
		}
		all = append(all, addresses...)
	}
	return all, nil
}

func resolveRedisAddresses(s setting.Setting) ([]string, error) {
	text, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	var addresses []string
	for address := range strings.SplitSeq(text, ",") {
		address = strings.TrimSpace(address)
		if !isHostPort(address) {
			return nil, s.Errorf("this is not a node's address; write it as host:6379, with no scheme or login")
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func isHostPort(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && host != "" && !strings.ContainsAny(host, "@/ \t\n")
}

// RedisURL is the parts of a redis:// or rediss:// URL.
type RedisURL struct {
	Address            string
	Username, Password string
	Database           int
	TLS                bool
}

// ResolveURL resolves r.URL. Its errors never quote it.
func (r Redis) ResolveURL() (RedisURL, error) {
	u, err := resolveRedisURL(r.URL)
	switch {
	case err != nil:
		return RedisURL{}, err
	case r.TLS != nil && !u.TLS:
		return RedisURL{}, r.URL.Errorf("`tls` is given, but this URL asks for none; start it with rediss://")
	case r.Username.IsSet() && u.Username != "", r.Password.IsSet() && u.Password != "":
		return RedisURL{}, r.URL.Errorf("the login is given both in this URL and beside it; keep one")
	}
	return u, nil
}

func resolveRedisURL(s setting.Setting) (RedisURL, error) {
	text, err := s.Resolve()
	if err != nil {
		return RedisURL{}, err
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "redis" && u.Scheme != "rediss") || strings.ContainsAny(text, "?#") {
		return RedisURL{}, notRedisURL(s)
	}
	parts := RedisURL{Address: u.Host, Username: u.User.Username(), TLS: u.Scheme == "rediss"}
	parts.Password, _ = u.User.Password()
	if u.Port() == "" {
		parts.Address = net.JoinHostPort(u.Hostname(), "6379")
	}
	database, err := strconv.ParseUint("0"+strings.Trim(u.Path, "/"), 10, 31)
	if err != nil || !isHostPort(parts.Address) {
		return RedisURL{}, notRedisURL(s)
	}
	parts.Database = int(database)
	return parts, nil
}

func notRedisURL(s setting.Setting) error {
	return s.Errorf("this is not a Redis URL; write it as redis://user:password@host:6379/0 or rediss://…, " +
		"with no options, and percent-encode any / ? # or %% in the password")
}

func loadRedis(n *yamldoc.Node) Redis {
	if n == nil {
		return Redis{}
	}
	if !n.IsMapping() || n.Get("env") != nil || n.Get("file") != nil {
		return Redis{Place: n.Place(), URL: CheckedSetting(n, resolveRedisURL)}
	}
	n = n.Only("url", "sentinel", "cluster", "username", "password", "tls")
	r := Redis{
		Place:      n.Place(),
		URL:        CheckedSetting(n.Get("url"), resolveRedisURL),
		Sentinel:   loadSentinel(n.Get("sentinel")),
		RedisLogin: loadRedisLogin(n),
	}
	if cluster := n.Get("cluster"); cluster != nil {
		r.Cluster = loadRedisAddresses(cluster.Only("addresses"))
	}
	if tls := n.Get("tls"); tls != nil {
		r.TLS = new(LoadTLS(tls))
	}
	ways := n.Without(func(e yamldoc.Entry) bool { return e.Name != "url" && e.Name != "sentinel" && e.Name != "cluster" })
	if len(ways.Entries()) != 1 {
		n.Errorf("Redis is reached in one way; give one of `url`, `sentinel` and `cluster`, or a URL alone as {env: NAME}")
	}
	return r
}

func loadSentinel(n *yamldoc.Node) *Sentinel {
	if n == nil {
		return nil
	}
	n = n.Only("master", "addresses", "database", "username", "password")
	return &Sentinel{
		Master:     n.Need("master", "give the name under which the Sentinels monitor the primary").Text(),
		Addresses:  loadRedisAddresses(n),
		Database:   n.Get("database").Int(0, 0, math.MaxInt32),
		RedisLogin: loadRedisLogin(n),
	}
}

func loadRedisLogin(n *yamldoc.Node) RedisLogin {
	return RedisLogin{Username: LoadSetting(n.Get("username")), Password: LoadSetting(n.Get("password"))}
}

func loadRedisAddresses(parent *yamldoc.Node) RedisAddresses {
	n := parent.Need("addresses", "list one host:port or more")
	if !n.IsList() {
		return RedisAddresses{CheckedSetting(n, resolveRedisAddresses)}
	}
	if n.IsEmpty() {
		n.Errorf("this list is empty; list one host:port or more")
	}
	var addresses RedisAddresses
	for _, item := range n.Items() {
		addresses = append(addresses, CheckedSetting(item, resolveRedisAddresses))
	}
	return addresses
}
