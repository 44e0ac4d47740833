package mcp

import (
	"net/http"
	"net/url"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/server/health"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
)

// wrongOrigin is the reason that both refusals are counted under.
const wrongOrigin = "wrong_origin"

// checkHost stops DNS rebinding. Loopback is for sidecars and port forwards.
func (e *endpoint) checkHost(next http.Handler) http.Handler {
	refuse := health.Or(func(w http.ResponseWriter, r *http.Request) {
		e.refuseHeader(w, r, "Host", r.Host, "The Host header is not this server's. Use its public URL.",
			"have the proxy pass on the Host of this server's `url`, or add this one to its `hosts`")
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := &url.URL{Scheme: e.URL.Scheme, Host: r.Host}
		if safehttp.SameOrigin(asked, e.URL) || safehttp.IsLoopback(asked.Hostname()) || e.Hosts.Has(r.Host) {
			next.ServeHTTP(w, r)
		} else {
			refuse(w, r)
		}
	})
}

// checkOrigin keeps out other sites' pages, and lets the listed ones read the reply.
// It answers a browser's preflight itself, since that has no token.
func (e *endpoint) checkOrigin(w http.ResponseWriter, r *http.Request) bool {
	origins := r.Header["Origin"]
	for _, text := range origins {
		if origin, err := url.Parse(text); err != nil || !e.admits(origin) {
			e.refuseHeader(w, r, "Origin", text, "A page of another origin may not call this server.",
				"if that client is yours, add its origin to this server's `origins`")
			return false
		}
	}
	if len(origins) == 0 {
		return true
	}
	h := w.Header()
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", origins[0])
	if r.Method != http.MethodOptions {
		h.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
		return true
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h.Set("Access-Control-Allow-Headers", "Authorization, *") // The star leaves that one out.
	h.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func (e *endpoint) admits(origin *url.URL) bool {
	bothLoopback := safehttp.IsLoopback(e.URL.Hostname()) && safehttp.IsLoopback(origin.Hostname())
	return bothLoopback || safehttp.SameOrigin(origin, e.URL) || e.Origins.Has(origin)
}

func (e *endpoint) refuseHeader(w http.ResponseWriter, r *http.Request, name, text, answer, fix string) {
	e.Logger.WarnContext(r.Context(), "request refused", "header", name, "value", value.Shorten(text, 200), "fix", fix)
	telemetry.Refused(r.Context(), wrongOrigin)
	protocolError(http.StatusForbidden, codeRefused, nil, "%s", answer).send(w)
}
