package login

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const maxQueryBytes = 8 << 10

// Client is an application that people sign in to. It has no secret: PKCE
// binds each code to whoever asked for it.
type Client struct {
	ID string
	// RedirectURIs are matched exactly.
	RedirectURIs []string
}

// Person is who signed in. Subject is required.
type Person struct {
	Subject       string
	Email         string
	EmailVerified bool
	Groups        []string
}

func register(clients []Client) (map[string]Client, error) {
	byID := map[string]Client{}
	for _, c := range clients {
		if _, taken := byID[c.ID]; taken || c.ID == "" || len(c.RedirectURIs) == 0 {
			return nil, fmt.Errorf("the client %q needs an id of its own and a redirect URI", c.ID)
		}
		for _, uri := range c.RedirectURIs {
			if _, err := pathOf(uri); err != nil {
				return nil, fmt.Errorf("a redirect URI of the client %q %w", c.ID, err)
			}
		}
		byID[c.ID] = Client{c.ID, slices.Clone(c.RedirectURIs)}
	}
	return byID, nil
}

// refusal is an error of RFC 6749, sections 4.1.2.1 and 5.2.
type refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

// authorize is the authorization endpoint. The request is always in the query,
// so that a POST's body is left for Identify.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Frame-Options", "DENY")
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || len(r.URL.RawQuery) > maxQueryBytes || hasRepeats(query) {
		http.Error(w, "This sign-in link is malformed. Start again from the application.", http.StatusBadRequest)
		return
	}
	asked := authorization{client: query.Get("client_id"), redirectURI: query.Get("redirect_uri"), challenge: query.Get("code_challenge"), nonce: query.Get("nonce")}
	if !slices.Contains(s.clients[asked.client].RedirectURIs, asked.redirectURI) {
		http.Error(w, "This client_id and redirect_uri are not registered here.", http.StatusBadRequest)
		return
	}

	var code string
	refused := checkRequest(query)
	if refused == nil {
		var known bool
		if asked.person, known = s.identify(w, r); !known {
			return
		}
		code, refused = s.codes.issue(asked)
	}
	answer := url.Values{"code": {code}}
	if refused != nil {
		answer = url.Values{"error": {refused.Code}, "error_description": {refused.Description}}
	}
	answer.Set("iss", s.issuer) // RFC 9207
	if query.Has("state") {
		answer.Set("state", query.Get("state"))
	}
	http.Redirect(w, r, asked.redirectURI+"?"+answer.Encode(), http.StatusSeeOther)
}

func checkRequest(query url.Values) *refusal {
	lists := func(name, word string) bool { return slices.Contains(strings.Split(query.Get(name), " "), word) }
	challenge, err := base64.RawURLEncoding.DecodeString(query.Get("code_challenge"))
	switch {
	case query.Get("response_type") != "code":
		return &refusal{"unsupported_response_type", "response_type must be code"}
	case !lists("scope", "openid"):
		return &refusal{"invalid_scope", "scope must include openid"}
	case query.Get("code_challenge_method") != "S256" || err != nil || len(challenge) != sha256.Size:
		return &refusal{"invalid_request", "send a code_challenge, with the code_challenge_method S256"}
	case lists("prompt", "none"):
		return &refusal{"login_required", "nobody is signed in without being asked"}
	default:
		return nil
	}
}

// hasRepeats finds what RFC 6749, section 3.1, forbids.
func hasRepeats(parameters url.Values) bool {
	for _, values := range parameters {
		if len(values) > 1 {
			return true
		}
	}
	return false
}
