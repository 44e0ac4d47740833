package config

import (
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Listener is the `listen` and `tls` keys of a section.
type Listener struct {
	Address setting.Setting
	// Cert and Key hold PEM. They are unset for plain HTTP.
	Cert, Key setting.Setting
}

func loadListener(section *yamldoc.Node, usual string) Listener {
	l := Listener{Address: loadAddress(section, "listen", usual)}
	if n := section.Get("tls").Only("cert", "key"); n != nil {
		l.Cert = loadPEM(n.Need("cert", "give the PEM file of the certificate and its chain"))
		l.Key = loadPEM(n.Need("key", "give the PEM file of the certificate's private key"))
	}
	return l
}

func loadAddress(section *yamldoc.Node, key, usual string) setting.Setting {
	if section.Get(key) == nil {
		return setting.Literal(usual, setting.Origin{Place: section.Place()})
	}
	return CheckedSetting(section.Get(key), setting.Setting.ResolveAddress)
}
