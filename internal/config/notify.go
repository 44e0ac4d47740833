package config

import (
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Notify is the `write.notify` key.
type Notify struct {
	// URL is a secret, since whoever has it can post.
	URL setting.Setting
	// Format is empty if the catalog names none.
	Format NoticeFormat
}

// NoticeFormat is the form of a notice's body.
type NoticeFormat string

// The formats.
const (
	PosternNotice    NoticeFormat = "postern"
	SlackNotice      NoticeFormat = "slack"
	TeamsNotice      NoticeFormat = "teams"
	GoogleChatNotice NoticeFormat = "google_chat"
)

// For returns the format in which to post to the URL.
func (f NoticeFormat) For(webhook *url.URL) NoticeFormat {
	switch {
	case f != "":
		return f
	case strings.EqualFold(webhook.Hostname(), "chat.googleapis.com"): // It takes no other.
		return GoogleChatNotice
	default:
		return PosternNotice
	}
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
	if !n.IsMapping() || n.Get("env") != nil || n.Get("file") != nil {
		if format := n.Get("format"); format != nil {
			format.Errorf("with a `format`, the webhook goes under `url`; write {url: {env: NAME}, format: …}")
			return nil
		}
		return &Notify{URL: CheckedSetting(n, resolveWebhook)}
	}
	n = n.Only("url", "format")
	return &Notify{
		URL:    CheckedSetting(n.Need("url", "give the webhook's URL, such as {env: WEBHOOK_URL}"), resolveWebhook),
		Format: yamldoc.OneOf(n.Get("format"), "", PosternNotice, SlackNotice, TeamsNotice, GoogleChatNotice),
	}
}
