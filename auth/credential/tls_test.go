package credential

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// identity is a self-signed certificate, and so its own authority.
type identity struct{ cert, key string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIdentity(t *testing.T, host string) identity {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: host}, NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return identity{
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
}

// serve answers with the name in the client's certificate, on a new connection each time.
func (id identity) serve(t *testing.T) *httptest.Server {
	t.Helper()
	pair, err := tls.X509KeyPair([]byte(id.cert), []byte(id.key))
	must(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello")
		for _, cert := range r.TLS.PeerCertificates {
			fmt.Fprint(w, " ", cert.Subject.CommonName)
		}
		fmt.Fprint(w, ", resumed: ", r.TLS.DidResume)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.SetKeepAlivesEnabled(false)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func wantReply(t *testing.T, transport *http.Transport, url, want string) {
	t.Helper()
	response, err := (&http.Client{Transport: transport}).Get(url)
	got := fmt.Append(nil, err)
	if err == nil {
		defer response.Body.Close()
		got, _ = io.ReadAll(response.Body)
	}
	if !strings.Contains(string(got), want) {
		t.Errorf("%s: got %s, want %s", url, got, want)
	}
}

func TestCertificatesAndAuthoritiesRotate(t *testing.T) {
	old, renewed := newIdentity(t, "127.0.0.1"), newIdentity(t, "127.0.0.1")
	oldURL, renewedURL := old.serve(t).URL, renewed.serve(t).URL
	first, second := newIdentity(t, "first"), newIdentity(t, "second")
	var cert, key, ca atomic.Value
	source := func(v *atomic.Value, text string) Source {
		v.Store(text)
		return func() (string, error) { return v.Load().(string), nil }
	}
	transport := mustNew(t, Options{TLS: TLS{source(&cert, first.cert), source(&key, first.key), source(&ca, old.cert)}}).Transport()

	wantReply(t, transport, oldURL, "hello first")
	wantReply(t, transport, renewedURL, "unknown authority")
	cert.Store(second.cert)
	wantReply(t, transport, oldURL, "hello first")
	key.Store(second.key)
	ca.Store(renewed.cert)
	wantReply(t, transport, renewedURL, "hello second")
	wantReply(t, transport, oldURL, "unknown authority")
	ca.Store("garbage")
	wantReply(t, transport, renewedURL, "no PEM certificate")
}

func TestASessionIsResumedOnlyWhileItsServerIsTrusted(t *testing.T) {
	id := newIdentity(t, "127.0.0.1")
	url, ca := id.serve(t).URL, id.cert
	transport := mustNew(t, Options{TLS: TLS{CA: func() (string, error) { return ca, nil }}}).Transport()
	wantReply(t, transport.Clone(), url, "resumed: false")
	wantReply(t, transport.Clone(), url, "resumed: true")
	ca = newIdentity(t, "127.0.0.1").cert
	wantReply(t, transport.Clone(), url, "unknown authority")
}

func TestAPrivateCAStillChecksTheName(t *testing.T) {
	for _, certified := range []string{"127.0.0.1", "localhost"} {
		id := newIdentity(t, certified)
		url, c := id.serve(t).URL, mustNew(t, Options{TLS: TLS{CA: fixed(id.cert)}})
		for _, asked := range []string{"127.0.0.1", "localhost"} {
			want := map[bool]string{true: "hello", false: "failed to verify certificate"}[asked == certified]
			wantReply(t, c.Transport(), strings.Replace(url, "127.0.0.1", asked, 1), want)
		}
		wantReply(t, mustNew(t, Options{}).Transport(), url, "failed to verify certificate")
	}
}

// Go reads these variables once, so a child process does the checking.
func TestTheEnvironmentNamesRootsAndProxy(t *testing.T) {
	if url := os.Getenv("POSTERN_TEST_BACKEND"); url != "" {
		checkEnvironment(t, url)
		return
	}
	id, roots := newIdentity(t, "127.0.0.1"), filepath.Join(t.TempDir(), "roots.pem")
	must(t, os.WriteFile(roots, []byte(id.cert), 0o600))
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = []string{
		"POSTERN_TEST_BACKEND=" + id.serve(t).URL, "SSL_CERT_FILE=" + roots,
		"HTTPS_PROXY=http://proxy.invalid:3128", "NO_PROXY=inside.invalid",
	}
	if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v: %s", err, out)
	}
}

func checkEnvironment(t *testing.T, url string) {
	plain, private := mustNew(t, Options{}), mustNew(t, Options{TLS: TLS{CA: fixed(newIdentity(t, "other").cert)}})
	toIssuer := newTokenEndpoint(private.tls).client.Transport.(*http.Transport)
	wantReply(t, plain.Transport(), url, "hello")
	wantReply(t, toIssuer, url, "hello")
	wantReply(t, private.Transport(), url, "unknown authority")
	for _, transport := range []*http.Transport{plain.Transport(), private.Transport(), toIssuer} {
		for target, want := range map[string]string{"https://outside.invalid": "http://proxy.invalid:3128", "https://inside.invalid": "<nil>"} {
			if got, err := transport.Proxy(httptest.NewRequest(http.MethodGet, target, nil)); err != nil || fmt.Sprint(got) != want {
				t.Errorf("%s: got the proxy %v and %v, want %s", target, got, err, want)
			}
		}
	}
}
