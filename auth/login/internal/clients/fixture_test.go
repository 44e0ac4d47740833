package clients

import (
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	issuer    = "https://mcp.example.com/login"
	redirects = `"redirect_uris":["https://app.example.com/cb"]`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// replicas returns two registries on one new Redis.
func replicas(t *testing.T, opts Options) (a, b *Registry) {
	t.Helper()
	if opts.URL = issuer; opts.Redis == nil {
		opts.Redis = redis.NewClient(&redis.Options{Addr: testbed.Redis(t).Addr(), MaxRetries: -1, DialerRetries: 1})
	}
	t.Cleanup(func() { opts.Redis.Close() })
	return must(New(opts)), must(New(opts))
}

type answer struct {
	*httptest.ResponseRecorder
	ID      string `json:"client_id"`
	Secret  string `json:"client_secret"`
	Expires *int   `json:"client_secret_expires_at"`
	Method  string `json:"token_endpoint_auth_method"`
	Error   string `json:"error"`
	Why     string `json:"error_description"`
}

func register(t *testing.T, r *Registry, body string) answer {
	t.Helper()
	return registerFrom(t, r, "10.0.0.1", body)
}

func registerFrom(t *testing.T, r *Registry, source, body string) answer {
	t.Helper()
	req := httptest.NewRequest(http.MethodPost, "/register", strings.NewReader(body))
	req.RemoteAddr = source + ":1234"
	got := answer{ResponseRecorder: httptest.NewRecorder()}
	r.Register(got.ResponseRecorder, req)
	if err := json.Unmarshal(got.Body.Bytes(), &got); err != nil {
		t.Errorf("%v: %s", err, got.Body)
	}
	return got
}

// authenticate sends a form, and a user and a password if there are any.
func authenticate(r *Registry, form url.Values, basic ...string) (Client, error) {
	req := httptest.NewRequest(http.MethodPost, "/token", strings.NewReader(form.Encode()))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if basic != nil {
		req.SetBasicAuth(basic[0], basic[1])
	}
	return r.Authenticate(req)
}

// wantError takes "" for no error.
func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

// host is a client's web server, on loopback.
type host struct {
	*httptest.Server
	pages       sync.Map
	connections atomic.Int32
}

func newHost(t *testing.T) *host {
	h := &host{}
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, found := h.pages.Load(r.URL.Path); found {
			page.(http.HandlerFunc)(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	h.Listener = countingListener{h.Listener, &h.connections}
	h.Config.ErrorLog = log.New(io.Discard, "", 0)
	h.StartTLS()
	t.Cleanup(h.Close)
	return h
}

type countingListener struct {
	net.Listener
	count *atomic.Int32
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.count.Add(1)
	}
	return conn, err
}

func (h *host) allowed() Documents {
	roots := x509.NewCertPool()
	roots.AddCert(h.Certificate())
	return Documents{RootCAs: roots, AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
}

func (h *host) handle(path string, page http.HandlerFunc) (address string) {
	h.pages.Store(path, page)
	return h.URL + path
}

func (h *host) serve(path, body string) (address string) {
	return h.handle(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}

func (h *host) document(path, fields string) (id string) {
	return h.serve(path, `{"client_id":"`+h.URL+path+`",`+fields+`}`)
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// age makes all that a cache holds older.
func age[T any](r *remote[T], by time.Duration) {
	before := r.now
	r.now = func() time.Time { return before().Add(by) }
}
