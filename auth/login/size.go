package login

import (
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	// usualHeaderBytes is what many proxies take in one header of a request.
	usualHeaderBytes = 8 << 10
	fewerScopes      = "give related tools one `scope`, or let `grants` give each person fewer"
)

// accessToken makes no token that the servers would refuse for its size.
func (s *Server) accessToken(in signIn, scopes []string) (string, error) {
	token, err := s.Issue(s.grantOf(in, scopes))
	if len(token) > oidc.MaxTokenBytes {
		return "", refuse("invalid_scope", fmt.Sprintf("a token with %d scopes, %d groups and %d bytes of further claims has %d bytes, and the server takes %d; "+
			"ask for fewer scopes, or have its operator %s, or have the provider send fewer groups or shorter claims",
			len(scopes), len(in.Person.Groups), len(in.Person.Further), len(token), oidc.MaxTokenBytes, fewerScopes))
	}
	return token, err
}

func (s *Server) warnOfLargeTokens() {
	for _, r := range s.resources {
		// A token is in base64.
		if size := len(strings.Join(r.names(), " ")) * 4 / 3; size > usualHeaderBytes {
			s.log.Warn("a token with all of this server's scopes is too large for many proxies, and past the limit none is issued; "+fewerScopes,
				"resource", r.URL, "scopes", len(r.Scopes), "bytes", size, "limit", oidc.MaxTokenBytes)
		}
	}
}
