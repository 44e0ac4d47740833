package login

import (
	"net/http"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern-mcp/postern/internal/config/safehttp"
)

// metadata is the document of RFC 8414, section 2, and of OpenID Connect Discovery.
// It lists no scopes: a client that asked for the list would ask one server for another's.
type metadata struct {
	Issuer            string   `json:"issuer"`
	KeysURL           string   `json:"jwks_uri"`
	ResponseTypes     []string `json:"response_types_supported"`
	AuthorizationURL  string   `json:"authorization_endpoint,omitzero"`
	TokenURL          string   `json:"token_endpoint,omitzero"`
	RevocationURL     string   `json:"revocation_endpoint,omitzero"`
	RegistrationURL   string   `json:"registration_endpoint,omitzero"`
	ResponseModes     []string `json:"response_modes_supported,omitzero"`
	GrantTypes        []string `json:"grant_types_supported,omitzero"`
	ChallengeMethods  []string `json:"code_challenge_methods_supported,omitzero"`
	TokenMethods      []string `json:"token_endpoint_auth_methods_supported,omitzero"`
	TokenSigning      []string `json:"token_endpoint_auth_signing_alg_values_supported,omitzero"`
	RevocationMethods []string `json:"revocation_endpoint_auth_methods_supported,omitzero"`
	RevocationSigning []string `json:"revocation_endpoint_auth_signing_alg_values_supported,omitzero"`
	SubjectTypes      []string `json:"subject_types_supported,omitzero"`
	Algorithms        []string `json:"id_token_signing_alg_values_supported,omitzero"`
	NamesIssuer       bool     `json:"authorization_response_iss_parameter_supported,omitzero"`
	TakesDocuments    bool     `json:"client_id_metadata_document_supported,omitzero"`
}

// publish puts each document's name both before the issuer's path, as RFC 8414
// does, and after it, as OpenID Connect does. Clients of MCP's 2025-03-26
// revision leave the path out.
func (s *Server) publish() {
	about := anyOrigin(s.serveMetadata, http.MethodGet, http.MethodHead)
	for _, name := range []string{"/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"} {
		for _, path := range []string{name + s.path(""), name + s.path("/"), s.path(name), name} {
			s.routes[path] = about
		}
	}
	s.routes[s.path("/keys")] = anyOrigin(s.serveKeys, http.MethodGet, http.MethodHead)
}

func (s *Server) serveMetadata(w http.ResponseWriter, r *http.Request) {
	m := metadata{Issuer: s.opts.URL, KeysURL: s.link("/keys"), ResponseTypes: []string{}}
	if r.Host == s.stable.Host {
		m.Issuer = s.issuer
	}
	if s.opts.Provider != nil {
		s.describeSignIn(&m)
	}
	safehttp.WriteJSON(w, http.StatusOK, m)
}

func (s *Server) describeSignIn(m *metadata) {
	m.AuthorizationURL, m.TokenURL, m.RevocationURL = s.link("/authorize"), s.link("/token"), s.link("/revoke")
	m.ResponseTypes, m.ResponseModes = []string{"code"}, []string{"query"}
	m.GrantTypes, m.ChallengeMethods = []string{"authorization_code", "refresh_token"}, []string{"S256"}
	m.TokenMethods, m.TokenSigning = s.clients.Methods(), s.clients.Algorithms()
	m.RevocationMethods, m.RevocationSigning = m.TokenMethods, m.TokenSigning
	m.SubjectTypes, m.Algorithms = []string{"public"}, []string{string(jose.ES256)}
	m.NamesIssuer, m.TakesDocuments = true, s.opts.MetadataDocuments != nil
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
	safehttp.WriteJSON(w, http.StatusOK, set)
}
