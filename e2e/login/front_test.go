package login

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
)

// front is the ingress of a site. It sends each request to the next replica of the role that the path names.
type front struct {
	// url is on localhost, which is to a browser another site than the provider's 127.0.0.1.
	url  string
	line browser.SlowLine

	mu       sync.Mutex
	replicas map[string][]string
	turns    map[string]int
	// served counts the answers of each replica that were no error.
	served map[string]int
	// lenders has the replicas of the login that a server has asked for a person's token.
	lenders map[string]bool
}

func newFront(t *testing.T) *front {
	f := &front{replicas: map[string][]string{}, turns: map[string]int{}, served: map[string]int{}, lenders: map[string]bool{}}
	server := httptest.NewServer(f.line.Before(&httputil.ReverseProxy{Rewrite: f.pick, ModifyResponse: f.note}))
	t.Cleanup(server.Close)
	f.url = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	return f
}

func (f *front) route(t *testing.T, role string, urls ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replicas[role] = nil
	for _, text := range urls {
		replica, err := url.Parse(text)
		harness.Must(t, err)
		f.replicas[role] = append(f.replicas[role], replica.Host)
	}
}

func (f *front) pick(r *httputil.ProxyRequest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	steps := strings.Split(r.In.URL.Path+"///", "/")
	role := steps[1]
	if role == ".well-known" {
		role = steps[3]
	}
	if f.replicas[role] == nil {
		role = "read" // It answers 404.
	}
	f.turns[role]++
	r.Out.URL.Scheme, r.Out.URL.Host = "http", f.replicas[role][f.turns[role]%len(f.replicas[role])]
	if r.In.URL.Path == "/login/accounts/token" {
		f.lenders[r.Out.URL.Host] = true
	}
}

func (f *front) forgetLenders() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.lenders)
}

func (f *front) countLenders() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.lenders)
}

func (f *front) note(response *http.Response) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if response.StatusCode < http.StatusBadRequest {
		f.served[response.Request.URL.Host]++
	}
	return nil
}

func (f *front) wantBothLoginsServed(t *testing.T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, replica := range f.replicas["login"] {
		if f.served[replica] == 0 {
			t.Errorf("postern-login at %s served nothing", replica)
		}
	}
}
