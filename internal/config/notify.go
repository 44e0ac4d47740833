package config

import (
	"net/url"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Notify is the `write.notify` key.
type Notify struct {
	// URL is a secret, since whoever has it can post.
	URL setting.Setting
}

// ResolveURL returns the webhook's URL. Unlike other URLs it may have a query
// or a login, where some receivers keep their token.
func (n Notify) ResolveURL() (*url.URL, error) { return resolveWebhook(n.URL) }

func resolveWebhook(s setting.Setting) (*url.URL, error) {
	text, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" {
		return nil, s.Errorf("this is not a webhook's URL; write it in full, as https://host/path")
	}
	if !safehttp.IsSecure(u) {
		return nil, s.Errorf("plain http is for loopback alone; use an https URL")
	}
	return u, nil
}

func loadNotify(n *yamldoc.Node) *Notify {
	if n == nil {
		return nil
	}
	return &Notify{URL: CheckedSetting(n, resolveWebhook)}
}
