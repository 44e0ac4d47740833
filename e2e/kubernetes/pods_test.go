package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestPodsServe(t *testing.T) {
	eachValuesFile(t, func(t *testing.T, values string) {
		s := newSite(t)
		n, pods := s.install(t, "-f", values)
		given := readYAML[map[string]object](t, values)
		if enabled := given["login"]["enabled"] == true; enabled != (pods["login"] != nil) {
			t.Fatalf("login.enabled is %t, and the pods are %q", enabled, slices.Sorted(maps.Keys(pods)))
		}
		for server, call := range calls {
			if enabled := given[server]["enabled"] != false; enabled != (pods[server] != nil) {
				t.Fatalf("%s.enabled is %t, and the pods are %q", server, enabled, slices.Sorted(maps.Keys(pods)))
			} else if enabled {
				call(t, s, n.client(t, server, nil))
			}
		}
		if pods["login"] != nil {
			n.wantLinksToConnect(t)
		}
		if given["auditExport"]["enabled"] == true {
			export := testbed.StartProcess(t, n.exporter.command(t))
			export.Await(t, "the write's record", func() bool { return strings.Contains(export.Output(), "shop_pay") })
		}
		s.wantSecretsApart(t, pods)

		var checks []*pod
		for _, admitted := range s.testPods(t) {
			checks = append(checks, n.schedule(t, admitted))
		}
		failures := func() (count int) {
			for _, check := range checks {
				if exit := harness.Run(t, check.command(t)); exit.Status != 0 {
					t.Logf("%s: %s", check.Metadata.Name, exit.Output())
					count++
				}
			}
			return count
		}
		// `helm test` passes, and then notices each server that stops.
		stopped := 0
		if got := failures(); got != 0 {
			t.Fatalf("%d pods of `helm test` failed", got)
		}
		// postern-login goes last, since the others need it.
		for _, server := range slices.Backward(slices.Sorted(maps.Keys(pods))) {
			if status := pods[server].Stop(t, syscall.SIGTERM); status != 0 {
				t.Errorf("the %s pod stopped with status %d, want 0", server, status)
			}
			if stopped++; failures() != stopped {
				t.Errorf("`helm test` did not notice that the %s pod stopped", server)
			}
		}
	})
}

func TestPodsServeTLSFromASecret(t *testing.T) {
	t.Parallel()
	s, certificate := newSite(t), testbed.NewCertificate(t)
	cert, key := readFile(t, certificate.Cert), readFile(t, certificate.Key)
	s.create(t, secret("read-tls", map[string]string{"tls.crt": cert, "tls.key": key}), secret("write-tls", map[string]string{"tls.crt": cert, "tls.key": key}))
	catalog := strings.ReplaceAll(exampleCatalog(t), "/mcp\n", "/mcp\n  tls: {cert: /etc/postern/tls/tls.crt, key: /etc/postern/tls/tls.key}\n")
	n, _ := s.install(t, "-f", valuesFile("both"), "--set-literal", "catalog.text="+catalog, "--set", "read.tlsSecret=read-tls,write.tlsSecret=write-tls")

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(cert))
	for server, call := range calls {
		call(t, s, n.client(t, server, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}))
	}
}

func TestAProofPassesFromTheReadPodToTheWritePod(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	n, _ := s.install(t, "-f", valuesFile("everything"))
	n.wantAProofToPass(t, s)
}

func (n *node) wantAProofToPass(t *testing.T, s site) {
	t.Helper()
	refund := func(proof string) harness.Reply {
		return n.client(t, "write", nil).Call("shop_refund", harness.JSONf(`{"proof":%q,"idempotency_key":"refund-of-payment-1"}`, proof))
	}

	refund("verified").Error(t, "prerequisite_required")
	found := n.client(t, "read", nil).Call("shop_find_payment", `{"order_id":1,"cents":700}`).Result(t)
	refund(found.Get("proof").Text()).Result(t).Want(t, "status", `"succeeded"`)
	s.shop.Want(t, "SELECT count(*), sum(cents) FROM payments WHERE order_id = 1", "2|0")
}

// calls has a call for each MCP server of the ci values.
var calls = map[string]func(*testing.T, site, harness.Client){
	"read": func(t *testing.T, _ site, client harness.Client) {
		client.Call("shop_list_payments", `{"order_id":1}`).Result(t).Want(t, "items", `[{"id":1,"cents":700}]`)
	},
	"write": func(t *testing.T, s site, client harness.Client) {
		// The second is a retry.
		for range 2 {
			client.Call("shop_pay", `{"order_id":2,"cents":500,"idempotency_key":"payment-of-order-2"}`).Result(t).Want(t, "status", `"succeeded"`)
		}
		s.shop.Want(t, "SELECT count(*), sum(cents) FROM payments WHERE order_id = 2", "1|500")
	},
}

// client calls a server's Service as an ingress would, with the public URL's Host header.
func (n *node) client(t testing.TB, server string, secure *tls.Config) harness.Client {
	t.Helper()
	addr, public := n.endpoint(t, release+"-"+server, "mcp"), "https://mcp.example.com/"+server+"/mcp"
	transport := &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	client := harness.Client{
		URL:   public,
		Token: n.token(t, public),
		HTTP:  &http.Client{Transport: transport, Timeout: testbed.Patience},
	}
	if secure == nil {
		client.URL = strings.Replace(public, "https", "http", 1)
	}
	return client
}
