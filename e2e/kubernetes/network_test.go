package kubernetes

import (
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/setting"
)

func (p *pod) addr(t testing.TB, port string) string {
	t.Helper()
	addr, declared := p.addrs[port]
	if !declared {
		t.Fatalf("%s does not declare the port %s", p.Metadata.Name, port)
	}
	return addr
}

// listeners returns the addresses that a binary listens on, by their keys in the catalog.
func listeners(t testing.TB, binary string, c *catalog.Catalog) map[string]setting.Setting {
	t.Helper()
	switch binary {
	case "postern-read":
		return map[string]setting.Setting{"read.listen": c.Read.Listen.Address, "read.admin": c.Read.Admin}
	case "postern-write":
		found := map[string]setting.Setting{"write.listen": c.Write.Listen.Address, "write.admin": c.Write.Admin}
		if c.Write.Approvals != nil {
			found["write.approvals.listen"] = c.Write.Approvals.Listen.Address
		}
		return found
	case "postern-login":
		found := map[string]setting.Setting{"login.listen": c.Login.Listen.Address, "login.admin": c.Login.Admin}
		if c.Login.Internal.URL.IsSet() {
			found["login.internal.listen"] = c.Login.Internal.Listen.Address
		}
		return found
	}
	t.Fatalf("the pod runner does not know where %s listens", binary)
	return nil
}

// bindToLoopback edits the pod's copy of the catalog. Each port that the server
// would open, by default or not, becomes the address that stands for that port.
func (p *pod) bindToLoopback(t testing.TB, path string) {
	t.Helper()
	loaded, err := catalog.Load(catalog.Source{File: path})
	harness.Must(t, err)
	for _, issuer := range loaded.Auth.Issuers {
		if url, _ := issuer.URL.Written(); url != p.node.issuer && url != loginURL(p.node.loginAddr) {
			t.Fatalf("the catalog's issuer must be %s or %s, which the test replaces with its own", exampleIssuer, exampleLogin)
		}
	}
	document := readYAML[object](t, path)
	for key, address := range listeners(t, p.binary(), loaded) {
		written, _ := address.Written()
		host, port, err := net.SplitHostPort(written)
		if err != nil || host != "" {
			t.Fatalf("%s is %q, want a port on every address of the pod", key, written)
		}
		section, keys := document, strings.Split(key, ".")
		for _, name := range keys[:len(keys)-1] {
			section = section[name].(object)
		}
		section[keys[len(keys)-1]] = p.addr(t, port)
	}
	text, err := yaml.Marshal(document)
	harness.Must(t, err)
	harness.Must(t, os.Chmod(path, 0o600))
	harness.Must(t, os.WriteFile(path, text, 0o600))
}

// endpoint follows a Service's port, given by name or number, to the one running pod behind it.
func (n *node) endpoint(t testing.TB, name, port string) string {
	t.Helper()
	var found []string
	for _, s := range n.services {
		for _, offered := range s.Spec.Ports {
			if s.Metadata.Name != name || port != offered.Name && port != strconv.Itoa(offered.Port) {
				continue
			}
			for _, p := range n.running {
				if selects(s.Spec.Selector, p.Metadata.Labels) {
					found = append(found, p.addr(t, offered.TargetPort.Text()))
				}
			}
		}
	}
	if len(found) != 1 {
		t.Fatalf("the Service %s:%s leads to %d pods, want 1", name, port, len(found))
	}
	return found[0]
}

func selects(selector, labels map[string]string) bool {
	for key, value := range selector {
		if labels[key] != value {
			return false
		}
	}
	return len(selector) > 0
}

// resolve points an argument that is a Service's URL at the pod behind it.
func (n *node) resolve(t testing.TB, arg string) string {
	t.Helper()
	u, err := url.Parse(arg)
	if err != nil || u.Host == "" {
		return arg
	}
	u.Host = n.endpoint(t, u.Hostname(), u.Port())
	return u.String()
}
