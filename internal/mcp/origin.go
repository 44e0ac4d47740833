package mcp

import (
	"net/http"
	"net/url"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/server/telemetry"
)

// wrongOrigin is the reason that both refusals are counted under.
const wrongOrigin = "wrong_origin"

// checkHost stops DNS rebinding. Loopback is for sidecars and port forwards.
func (e *endpoint) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := &url.URL{Scheme: e.URL.Scheme, Host: r.Host}
		if !safehttp.SameOrigin(asked, e.URL) && !safehttp.IsLoopback(asked.Hostname()) {
			telemetry.Refused(r.Context(), wrongOrigin)
			protocolError(http.StatusForbidden, codeRefused, nil, "The Host header is not this server's. Use its public URL.").send(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkOrigin keeps out other sites' pages. Only browsers send an Origin.
func (e *endpoint) checkOrigin(w http.ResponseWriter, r *http.Request) bool {
	for _, text := range r.Header.Values("Origin") {
		if origin, err := url.Parse(text); err != nil || !e.isOwn(origin) {
			telemetry.Refused(r.Context(), wrongOrigin)
			protocolError(http.StatusForbidden, codeRefused, nil, "A page of another origin may not call this server.").send(w)
			return false
		}
	}
	return true
}

func (e *endpoint) isOwn(origin *url.URL) bool {
	return safehttp.SameOrigin(origin, e.URL) || safehttp.IsLoopback(e.URL.Hostname()) && safehttp.IsLoopback(origin.Hostname())
}
