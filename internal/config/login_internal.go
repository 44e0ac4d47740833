package config

import (
	"net/url"

	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// LoginInternal is `login.internal`: a listener for the two servers alone, at which they get people's tokens.
type LoginInternal struct {
	URL    setting.Setting
	Listen Listener
}

func loadLoginInternal(n *yamldoc.Node) LoginInternal {
	if n == nil {
		return LoginInternal{}
	}
	n = Only(n, "url listen tls")
	return LoginInternal{
		URL:    CheckedSetting(n.Need("url", "give the address at which the servers reach this listener, such as http://postern-login:8084"), ResolveInternalURL),
		Listen: loadListener(n, ":8084"),
	}
}

// ResolveInternalURL resolves `login.internal.url`. It may be plain http, as the way from a proxy to a server may.
func ResolveInternalURL(s setting.Setting) (*url.URL, error) {
	u, err := s.ResolveURL()
	if err != nil {
		return nil, err
	}
	if u.Path != "" && u.Path != "/" {
		return nil, s.Errorf("this listener serves no path of your choice; end the URL at its port")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}
