package login

import (
	"net/http"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern-mcp/postern/internal/oidc"
)

// serveMetadata lists no scopes: a client that asked for the list would ask one server for another's.
func (s *Server) serveMetadata(w http.ResponseWriter, r *http.Request) {
	m := oidc.Metadata{Issuer: s.opts.URL, KeysURL: s.link("/keys"), ResponseTypes: []string{}}
	if r.Host == s.stable.Host {
		m.Issuer = s.issuer
	}
	if s.opts.Provider != nil {
		s.describeSignIn(&m)
	}
	oidc.WriteJSON(w, http.StatusOK, m)
}

func (s *Server) describeSignIn(m *oidc.Metadata) {
	m.AuthorizationURL, m.TokenURL, m.RevocationURL = s.link("/authorize"), s.link("/token"), s.link("/revoke")
	m.ResponseTypes, m.ResponseModes = []string{"code"}, []string{"query"}
	m.GrantTypes, m.ChallengeMethods = []string{"authorization_code", "refresh_token"}, []string{"S256"}
	m.TokenMethods, m.TokenSigning = s.clients.Methods(), s.clients.Algorithms()
	m.RevocationMethods, m.RevocationSigning = m.TokenMethods, m.TokenSigning
	m.SubjectTypes, m.Algorithms = []string{"public"}, []string{string(jose.ES256)}
	m.NamesIssuer, m.TakesDocuments = true, s.opts.MetadataDocuments != nil
	s.describeIDJAG(m)
	if s.opts.Registration != nil {
		m.RegistrationURL = s.link("/register")
	}
}

func (s *Server) serveKeys(w http.ResponseWriter, r *http.Request) {
	set, err := s.keys.published(s.now())
	if err != nil {
		s.answerClient(w, r, err)
		return
	}
	oidc.WriteJSON(w, http.StatusOK, set)
}
