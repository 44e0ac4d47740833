package auth

import (
	"net/http"
	"net/url"

	"github.com/postern-mcp/postern/internal/oidc"
)

// metadata is the document of RFC 9728, section 2.
type metadata struct {
	Resource      string   `json:"resource"`
	Issuers       []string `json:"authorization_servers"`
	Scopes        []string `json:"scopes_supported,omitempty"`
	BearerMethods []string `json:"bearer_methods_supported"`
}

// newMetadata names the first issuer's scopes, since clients sign in at the first.
func newMetadata(opts Options, all issuers) metadata {
	m := metadata{Resource: opts.Resource, Issuers: all.urls(), Scopes: all[0].scopesToAsk(nil), BearerMethods: []string{"header"}}
	if len(m.Scopes) == 0 {
		m.Scopes = all[0].scopesToAsk(opts.Scopes)
	}
	return m
}

// MetadataPath is where ServeMetadata must be served: for /read/mcp, at
// /.well-known/oauth-protected-resource/read/mcp.
func (g *Guard) MetadataPath() string {
	return g.metadataURL().Path
}

// ServeMetadata serves the RFC 9728 document that tells a client where to
// sign in. It is public, so a page of any origin may read it.
func (g *Guard) ServeMetadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		oidc.WriteJSON(w, http.StatusOK, g.metadata)
	case http.MethodOptions:
		w.Header().Set("Access-Control-Allow-Headers", "*")
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", "GET, HEAD, OPTIONS")
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

// metadataURL follows RFC 9728, section 3.1. It comes from the public URL and
// never from a request, so it holds behind a proxy that terminates TLS.
func (g *Guard) metadataURL() *url.URL {
	path := g.resource.Path
	if path == "/" {
		path = ""
	}
	return &url.URL{Scheme: g.resource.Scheme, Host: g.resource.Host, Path: "/.well-known/oauth-protected-resource" + path}
}
