package login

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
	"github.com/postern-mcp/postern/internal/oidc"
)

// maxRequestBytes bounds a query or a form. It has room for a thousand scopes.
const maxRequestBytes = 64 << 10

// forAnyOrigin routes a path for clients that run in a page. That is safe where no cookie counts.
func forAnyOrigin(r chi.Router, path string, handler http.HandlerFunc, methods ...string) {
	r = r.With(
		middleware.SetHeader("Access-Control-Allow-Origin", "*"),
		middleware.SetHeader("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate"),
	)
	for _, method := range methods {
		r.Method(method, path, handler)
	}
	r.Options(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Methods", strings.Join(methods, ", "))
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, *") // The star leaves that one out.
		w.Header().Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
	})
}

// forClients serves a form from a client that has authenticated.
func (s *Server) forClients(handler func(ctx context.Context, client clients.Client, form url.Values) (tokens, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.ParseForm() != nil || len(r.PostForm) == 0 || hasRepeats(r.PostForm) {
			s.answerClient(w, r, refuse("invalid_request", "send a small application/x-www-form-urlencoded body, with each parameter once"))
			return
		}
		client, err := s.clients.Authenticate(r)
		if err != nil {
			s.answerClient(w, r, clientRefusal(err, http.StatusUnauthorized))
			return
		}
		answer, err := handler(r.Context(), client, r.PostForm)
		if err != nil {
			s.answerClient(w, r, err, "client", client.ID)
			return
		}
		oidc.WriteJSON(w, http.StatusOK, answer)
	}
}

func (s *Server) answerClient(w http.ResponseWriter, r *http.Request, err error, about ...any) {
	refused := s.report(r.Context(), err, about...)
	if refused.status == http.StatusUnauthorized && r.Header.Get("Authorization") != "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="login"`)
	}
	adviseRetry(w, refused)
	oidc.WriteJSON(w, refused.status, refused)
}

func adviseRetry(w http.ResponseWriter, refused *refusal) {
	if refused.Code == "temporarily_unavailable" {
		w.Header().Set("Retry-After", "5")
	}
}

// hasRepeats finds what RFC 6749, section 3.1, forbids. RFC 8707 excepts resource.
func hasRepeats(parameters url.Values) bool {
	for name, values := range parameters {
		if len(values) > 1 && name != "resource" {
			return true
		}
	}
	return false
}
