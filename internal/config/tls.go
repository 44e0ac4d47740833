package config

import (
	"strings"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// LoadTLS reads the `tls` key of a client.
func LoadTLS(n *yamldoc.Node) credential.TLS {
	n = n.Only("cert", "key", "ca")
	if n.Get("cert") != nil || n.Get("key") != nil {
		n.Need("cert", "give the client certificate that goes with the key")
		n.Need("key", "give the private key of the certificate")
	}
	return credential.TLS{Cert: pemSource(n.Get("cert")), Key: pemSource(n.Get("key")), CA: pemSource(n.Get("ca"))}
}

func pemSource(n *yamldoc.Node) credential.Source {
	if n == nil {
		return nil
	}
	return loadPEM(n).Resolve
}

// loadPEM takes plain text that is not PEM for the path of a file that is.
func loadPEM(n *yamldoc.Node) setting.Setting {
	if n.IsText() && !strings.Contains(n.RawText(), "-----BEGIN") {
		return setting.File(n.Text(), setting.Origin{Place: n.Place(), Dir: n.Dir()})
	}
	return LoadSetting(n)
}
