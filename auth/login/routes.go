package login

import (
	"context"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/server/health"
)

func (s *Server) router() http.Handler {
	r := chi.NewRouter()
	r.Use(middleware.RequestSize(maxRequestBytes))
	r.NotFound(health.Or(func(w http.ResponseWriter, r *http.Request) {
		// A client in a page tries several places for the metadata, and must see that one is empty.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		http.NotFound(w, r)
	}))
	at := func(below string) string { return literal(s.path(below)) }

	// Each document's name stands both before the issuer's path, as in RFC 8414, and
	// after it, as in OpenID Connect. Clients of MCP's 2025-03-26 revision leave the path out.
	for _, name := range []string{oidc.OAuthPath, oidc.OpenIDPath} {
		for _, path := range []string{name + at(""), name + at("/"), at(name), name} {
			forAnyOrigin(r, path, s.serveMetadata, http.MethodGet, http.MethodHead)
		}
	}
	forAnyOrigin(r, at("/keys"), s.serveKeys, http.MethodGet, http.MethodHead)
	if s.opts.Provider == nil {
		return r
	}

	r.Get(at("/authorize"), s.forPeople(s.authorize))
	r.Get(at("/callback"), s.forPeople(s.callback))
	r.Get(at("/consent"), s.forPeople(s.consent))
	r.With(http.NewCrossOriginProtection().Handler).Post(at("/consent"), s.forPeople(s.consent))
	r.Get(at(accountsPath), s.forPeople(s.accounts))
	r.With(http.NewCrossOriginProtection().Handler).Post(at(accountsPath), s.forPeople(s.accounts))
	r.Get(at(accountsPath)+"/{name}/callback", s.forPeople(s.finishConnecting))
	if !s.opts.Internal {
		r.Post(at(oidc.AccountTokenPath), s.serveAccountToken)
	}
	forAnyOrigin(r, at("/token"), s.forClients(s.exchange), http.MethodPost)
	forAnyOrigin(r, at("/revoke"), s.forClients(s.revoke), http.MethodPost)
	if s.opts.Registration != nil {
		forAnyOrigin(r, at("/register"), s.clients.Register, http.MethodPost)
	}
	return r
}

// ServeHTTP serves the issuer's metadata, its public keys, and the sign-in.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A host's own chi router would else hand over only the path below its mount.
	route := chi.NewRouteContext()
	route.RoutePath = literal(r.URL.Path)
	s.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, route)))
}

// InternalHandler gives the Resources people's tokens, at /accounts/token. Let nobody else reach it.
func (s *Server) InternalHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+oidc.AccountTokenPath, s.serveAccountToken)
	return http.MaxBytesHandler(mux, maxRequestBytes)
}

// literal escapes a path, so that chi takes no * or { in it for a wildcard.
func literal(path string) string { return (&url.URL{Path: path}).EscapedPath() }
