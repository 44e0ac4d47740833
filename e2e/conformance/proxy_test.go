package conformance

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// signingIn starts a server and its upstream. It returns the server's path, and a proxy that adds a token, since the suite sends none.
func signingIn(t *testing.T, role *harness.Role, scope string) (proxy http.HandlerFunc, path string) {
	watch := &progressWatch{enough: make(chan struct{})}
	role.Env = append(role.Env, "UPSTREAM_URL="+startUpstream(t, watch.enough))
	t.Cleanup(watch.release)
	target, err := url.Parse(role.Start(t).URL)
	harness.Must(t, err)
	token := role.Token(t, harness.Identity{Subject: "suite", Scopes: []string{scope}})
	// Host and Origin pass as they came, so that it is Postern that judges them.
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}}
	return func(w http.ResponseWriter, r *http.Request) { forward.ServeHTTP(watched{w, watch}, r) }, target.Path
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	front := httptest.NewServer(handler)
	t.Cleanup(front.Close)
	return front.URL
}
