package config

import (
	"crypto/sha256"
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/value"
)

// Fixed is a key that a server acts on only when it starts.
type Fixed struct {
	// Key is its path, such as write.redis.
	Key string
	// Place is that of the key, or of the section that lacks it.
	Place string
	// Digest covers what is written there, and the values of the files that it names.
	Digest [sha256.Size]byte
}

// FixedForRead lists what postern-read cannot change while it runs.
func (c *Settings) FixedForRead() []Fixed {
	if c.Read == nil {
		return nil
	}
	return append(c.fixedListener("read", c.Read.URL, c.Read.Listen), c.fixed("read.admin", c.Read.Admin), c.fixed("read.pauses", c.Read.Pauses))
}

// FixedForWrite lists what postern-write cannot change while it runs.
func (c *Settings) FixedForWrite() []Fixed {
	w := c.Write
	if w == nil {
		return nil
	}
	var pages Approvals
	if w.Approvals != nil {
		pages = *w.Approvals
	}
	all := append(c.fixedListener("write", w.URL, w.Listen), c.fixedListener("write.approvals", pages.URL, pages.Listen)...)
	return append(all,
		c.fixed("write.admin", w.Admin), c.fixed("write.redis", w.Redis.URL), c.fixed("write.notify"),
		c.fixed("write.secret", w.Secrets[0]), c.fixed("write.previous_secrets", w.Secrets[1:]...),
		c.fixed("write.lease"), c.fixed("write.wait"), c.fixed("write.key_ttl"),
		c.fixed("write.audit.store", withoutLogin(w.Audit.Store)), c.fixed("write.audit.signing_key", w.Audit.SigningKey),
		c.fixed("write.audit.previous_keys", w.Audit.PreviousKeys...))
}

// FixedForLogin lists what postern-login cannot change while it runs.
func (c *Settings) FixedForLogin() []Fixed {
	l := c.Login
	if l == nil {
		return nil
	}
	return append(c.fixedListener("login", l.URL, l.Listen),
		c.fixed("login.internal", l.Internal.Listen.Address), c.fixed("login.admin", l.Admin), c.fixed("login.redis", l.Redis.URL),
		c.fixed("login.secret", l.Secrets[0]), c.fixed("login.previous_secrets", l.Secrets[1:]...),
		c.fixed("login.key_rotation"), c.fixed("login.provider.url", l.Provider.URL))
}

// withoutLogin leaves out a URL's user and password, which are read for each connection.
func withoutLogin(s setting.Setting) setting.Setting {
	text, _ := s.Resolve()
	if address, err := url.Parse(text); err == nil && address.User != nil {
		address.User = nil
		return setting.Literal(address.String(), setting.Origin{})
	}
	return s
}

// fixedListener leaves out what the TLS files hold, which is read for each handshake.
func (c *Settings) fixedListener(section string, url setting.Setting, l Listener) []Fixed {
	return []Fixed{c.fixed(section+".url", url), c.fixed(section+".listen", l.Address), c.fixed(section + ".tls")}
}

func (c *Settings) fixed(key string, settings ...setting.Setting) Fixed {
	n, place := c.root, c.root.Place()
	for name := range strings.SplitSeq(key, ".") {
		if n = n.Get(name); n != nil {
			place = n.Place()
		}
	}
	held := value.List{n.Value()}
	for _, s := range settings {
		text, _ := s.Resolve() // One that can no longer be read has changed.
		held = append(held, value.String(text))
	}
	return Fixed{Key: key, Place: place, Digest: sha256.Sum256(value.Canonical(held))}
}
