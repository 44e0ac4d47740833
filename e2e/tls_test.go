package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func newShopWithTLS(t *testing.T) shop {
	t.Helper()
	files := map[string]any{"cert": "tls.crt", "key": map[string]any{"file": "tls.key"}}
	return newShop(t, harness.SQLite, harness.Options{
		Origin: "https://127.0.0.1", Settings: map[string]any{"read.tls": files, "write.tls": files},
	})
}

func readPEM(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

// trusting returns a client that trusts one certificate, and shakes hands for each request.
func trusting(t *testing.T, server *harness.Server, c *testbed.Certificate) harness.Client {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(readPEM(t, c.Cert)))
	client := server.As(t, clerk)
	client.URL = strings.Replace(client.URL, "http:", "https:", 1)
	client.HTTP = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true, ForceAttemptHTTP2: true}}
	return client
}

func TestListenersServeTLSAndReloadTheirCertificates(t *testing.T) {
	t.Parallel()
	s := newShopWithTLS(t)
	first, second := testbed.NewCertificate(t), testbed.NewCertificate(t)
	s.WriteFile(t, "tls.crt", readPEM(t, first.Cert))
	s.WriteFile(t, "tls.key", readPEM(t, first.Key))
	read, write := s.Read.Start(t), s.Write.Start(t)
	wantServed := func(served, other *testbed.Certificate) {
		t.Helper()
		for _, server := range []*harness.Server{read, write} {
			trusting(t, server, served).List().WantStatus(t, http.StatusOK)
			if trusting(t, server, other).List().Err == nil {
				t.Error("a client that trusts only the other certificate got an answer")
			}
		}
	}
	wantServed(first, second)
	trusting(t, read, first).Call("shop_get_order", `{"id":1}`).Result(t)
	trusting(t, write, first).Call("shop_pay", keyedPayment).Result(t)
	s.wantPayments(t, 1)
	if plain := read.As(t, clerk).List(); plain.Status == http.StatusOK {
		t.Errorf("plain HTTP was served: %s", plain.Body)
	}
	read.AwaitLog(t, "HTTP request to an HTTPS server")

	s.WriteFile(t, "tls.crt", "\ufeff"+strings.ReplaceAll(readPEM(t, second.Cert), "\n", "\r\n"))
	wantServed(first, second)
	read.AwaitLog(t, "the last good certificate still serves", "belong together")
	harness.Must(t, os.Remove(filepath.Join(s.Dir, "tls.key")))
	wantServed(first, second)

	s.WriteFile(t, "tls.key", readPEM(t, second.Key))
	wantServed(second, first)
	wantNoText(t, read.Output(), "PRIVATE KEY")
}

func TestAServerDoesNotStartWithoutItsCertificate(t *testing.T) {
	t.Parallel()
	s := newShopWithTLS(t)
	wantText(t, s.Read.Refusal(t), "tls.crt", "create the file")
	s.WriteFile(t, "tls.crt", readPEM(t, testbed.NewCertificate(t).Cert))
	s.WriteFile(t, "tls.key", readPEM(t, testbed.NewCertificate(t).Key))
	wantText(t, s.Write.Refusal(t), "postern.yaml:", "belong together")
}
