package login

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// request is what a client asked for. Its RedirectURI is one that the client registered.
type request struct {
	Client string `json:"client"`
	// ClientName is the operator's name for a listed client, and any other's own.
	ClientName  string `json:"client_name,omitzero"`
	RedirectURI string `json:"redirect_uri"`
	State       string `json:"state,omitzero"`
	Challenge   string `json:"challenge"`
	// OpenID asks for an ID token, which repeats the Nonce.
	OpenID bool   `json:"openid,omitzero"`
	Nonce  string `json:"nonce,omitzero"`
	// Resource is empty for a client that only signs people in.
	Resource string `json:"resource,omitzero"`
	// Scopes is empty for all of the resource's.
	Scopes []string `json:"scopes,omitzero"`
	// Afresh has the provider ask who is there, though it may remember someone.
	Afresh bool `json:"afresh,omitzero"`
	// Page is set in place of a client, if this server's own page at that path asks who is there.
	Page string `json:"page,omitzero"`
}

// query asks for the same again.
func (asked request) query() url.Values {
	query := url.Values{
		"response_type": {"code"}, "client_id": {asked.Client}, "redirect_uri": {asked.RedirectURI}, "state": {asked.State}, "nonce": {asked.Nonce},
		"code_challenge": {asked.Challenge}, "code_challenge_method": {"S256"}, "resource": {asked.Resource},
	}
	scopes := slices.Clip(asked.Scopes)
	if asked.OpenID {
		scopes = append(scopes, "openid")
	}
	if query.Set("scope", strings.Join(scopes, " ")); asked.Afresh {
		query.Set("prompt", "login")
	}
	return query
}

// authorize sends the browser to the provider. An error that it returns is shown
// to the person, since the redirect URI is not yet trusted.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || len(r.URL.RawQuery) > maxRequestBytes || hasRepeats(query) {
		return refuse("invalid_request", "the sign-in link is malformed or too long")
	}
	client, err := s.clients.Find(r.Context(), query.Get("client_id"))
	if err != nil {
		return clientRefusal(err, http.StatusBadRequest)
	}
	redirectURI, registered := client.Redirect(query.Get("redirect_uri"))
	if !registered {
		return refuse("invalid_request", "the application did not register this redirect_uri")
	}
	asked := request{Client: client.ID, ClientName: client.Name, RedirectURI: redirectURI, State: query.Get("state")}
	if err = s.readRequest(&asked, query); err == nil {
		err = s.depart(w, r, asked)
	}
	if err != nil {
		s.stopEarly(w, r, signIn{Request: asked}, err)
	}
	return nil
}

func (s *Server) readRequest(asked *request, query url.Values) error {
	asked.Challenge, asked.Nonce = query.Get("code_challenge"), query.Get("nonce")
	challenge, err := base64.RawURLEncoding.DecodeString(asked.Challenge)
	scopes, openID := s.resources.parseScopes(query.Get("scope"))
	named := namedResources(query)
	asked.OpenID, asked.Afresh = openID, prompts(query, "login") || prompts(query, "select_account")
	switch _, posesAsServer := s.resources.find(asked.Client); {
	case query.Get("response_type") != "code":
		return refuse("unsupported_response_type", "response_type must be code")
	case query.Get("code_challenge_method") != "S256" || err != nil || len(challenge) != sha256.Size:
		return refuse("invalid_request", "send a code_challenge, with the code_challenge_method S256")
	case query.Get("response_mode") != "" && query.Get("response_mode") != "query":
		return refuse("invalid_request", "response_mode must be query")
	case !utf8.ValidString(asked.State) || !utf8.ValidString(asked.Nonce):
		return refuse("invalid_request", "state and nonce must be text")
	case prompts(query, "none"):
		return refuse("login_required", "nobody is signed in without being asked")
	case posesAsServer: // Its ID tokens would have that server as their audience.
		return refuse("unauthorized_client", "a client's id cannot be a server's URL")
	case s.signInOnly(asked.Client) && len(named) > 0:
		return refuse("invalid_target", "this client only signs people in, and has access to no resource")
	case s.signInOnly(asked.Client) && !openID:
		return refuse("invalid_scope", "scope must include openid")
	case s.signInOnly(asked.Client):
		return nil
	}
	resource, err := s.resources.choose(named, scopes)
	if asked.Resource = resource.URL; len(scopes) < len(resource.Scopes) {
		asked.Scopes = scopes
	}
	return err
}

// namedResources leaves out an empty parameter, as RFC 6749, section 3.1, asks.
func namedResources(parameters url.Values) []string {
	return slices.DeleteFunc(slices.Clone(parameters["resource"]), func(address string) bool { return address == "" })
}

func prompts(query url.Values, word string) bool {
	return slices.Contains(strings.Fields(query.Get("prompt")), word)
}

func (s *Server) depart(w http.ResponseWriter, r *http.Request, asked request) error {
	flow := rand.Text()
	address, pending, err := s.opts.Provider.Begin(r.Context(), Attempt{State: flow, Afresh: asked.Afresh, SignInOnly: s.onlyIdentifies(asked), OwnPage: asked.Page != ""})
	if err != nil {
		return unavailable("the provider cannot be reached; try again shortly", err)
	}
	if err := s.flows.keep(w, r, flow, departure{asked, pending, s.now().Add(stepLifetime)}); err != nil {
		return err
	}
	redirect(w, address)
	return nil
}
