package kubernetes

import (
	"crypto/rand"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

var provider = testbed.Shared(&harness.Suite, func(t testing.TB) *harness.Provider { return harness.StartProvider(t) })

// site is what an operator has before installing the chart's ci values.
type site struct {
	namespace
	shop *harness.Database
	// secrets holds each server's Secret, by the server's name.
	secrets map[string]map[string]string
	// loginAddr is where postern-login will listen.
	loginAddr string
}

// newBackends is a site whose namespace is still empty.
func newBackends(t testing.TB) site {
	t.Helper()
	s := site{namespace: newNamespace(t), shop: harness.NewDatabase(t, harness.PostgreSQL, `
		CREATE TABLE payments (id serial PRIMARY KEY, order_id integer, cents integer);
		INSERT INTO payments (order_id, cents) VALUES (1, 700);`)}
	keys := t.TempDir()
	harness.Run(t, exec.Command(harness.Binary(t, "postern"), "keygen", keys)).Succeeded(t)
	proofKey := readFile(t, filepath.Join(keys, "proof_key"))
	readAccounts, writeAccounts := readFile(t, filepath.Join(keys, "read_accounts")), readFile(t, filepath.Join(keys, "write_accounts"))
	s.loginAddr = testbed.FreeAddr(t)
	clientID, clientSecret := provider(t).Register(t, loginURL(s.loginAddr)+"/callback")
	s.secrets = map[string]map[string]string{
		"login": {
			"LOGIN_REDIS_URL":      testbed.Redis(t).URL(),
			"CLIENT_ID":            clientID,
			"CLIENT_SECRET":        clientSecret,
			"login_secret":         readFile(t, filepath.Join(keys, "login_secret")),
			"TRACKER_READ_SECRET":  rand.Text(),
			"TRACKER_WRITE_SECRET": rand.Text(),
			"read_accounts":        readAccounts,
			"write_accounts":       writeAccounts,
		},
		"read": {"SHOP_READER_DSN": s.shop.Reader, "proof_key": proofKey, "read_accounts": readAccounts},
		"write": {
			"SHOP_WRITER_DSN": s.shop.Writer,
			"AUDIT_DSN":       harness.NewDatabase(t, harness.PostgreSQL, "").AuditStore(),
			"REDIS_URL":       testbed.Redis(t).URL(),
			"PAGES_SECRET":    rand.Text(),
			"proof_key":       proofKey,
			"secret":          readFile(t, filepath.Join(keys, "secret")),
			"audit.pem":       readFile(t, filepath.Join(keys, "audit.pem")),
			"write_accounts":  writeAccounts,
		},
	}
	return s
}

func newSite(t testing.TB) site {
	t.Helper()
	s := newBackends(t)
	objects := []object{{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"name": "postern-catalog"},
		"data": object{"postern.yaml": exampleCatalog(t)},
	}}
	for server, data := range s.secrets {
		objects = append(objects, secret("postern-"+server, data))
	}
	s.create(t, append(objects, secret("postern-auditor", map[string]string{"AUDIT_DSN": s.secrets["write"]["AUDIT_DSN"]}))...)
	return s
}

func secret(name string, data map[string]string) object {
	return object{"apiVersion": "v1", "kind": "Secret", "metadata": object{"name": name}, "stringData": data}
}

// exampleCatalog has both servers.
func exampleCatalog(t testing.TB) string {
	return readYAML[struct{ Catalog struct{ Text string } }](t, valuesFile("both")).Catalog.Text
}

// install installs the chart, and runs one pod of each server. It returns them by server.
func (s site) install(t testing.TB, args ...string) (*node, map[string]*pod) {
	t.Helper()
	s.helm(t, append([]string{"install", release, chart}, args...)...)
	return s.runPods(t)
}

func (s site) runPods(t testing.TB) (*node, map[string]*pod) {
	t.Helper()
	n, pods := newNode(t, s.namespace, provider(t).URL, s.loginAddr), map[string]*pod{}
	for _, admitted := range s.serverPods(t) {
		if admitted.Get("metadata.name").Text() == release+"-audit-export" {
			n.exporter = n.schedule(t, admitted)
			continue
		}
		p := n.start(t, admitted)
		pods[strings.TrimPrefix(p.Metadata.Name, release+"-")] = p
	}
	return n, pods
}
