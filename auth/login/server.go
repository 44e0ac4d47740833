// Package login is a small authorization server. It signs access tokens for
// the program that embeds it, signs people in to registered clients by OpenID
// Connect, and publishes the metadata and the key that check its tokens.
package login

import (
	"cmp"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// Options configures a Server.
type Options struct {
	// URL identifies the issuer. It may have a path.
	URL string
	// Key signs the tokens: RSA, ECDSA or Ed25519. Without one, a fresh key is
	// made, and tokens do not outlive the Server.
	Key crypto.Signer

	// Clients may sign people in. Without any, the Server has no sign-in.
	Clients []Client
	// Identify says who is at the browser, and is required with Clients. It
	// gets each valid authorization request: a GET, or a POST from a page of the
	// same origin. If it cannot tell yet, it answers the request itself and
	// returns false. The browser goes on by requesting the same URL again.
	Identify func(http.ResponseWriter, *http.Request) (Person, bool)
	// AuthorizationURL is where browsers are sent, if not to URL + "/authorize".
	AuthorizationURL string
}

// Server issues tokens. As an http.Handler it expects whole paths, so mount it
// without stripping a prefix. A sign-in must end on the Server where it began.
type Server struct {
	issuer   string
	keys     signers
	routes   map[string]http.Handler // by path
	clients  map[string]Client
	identify func(http.ResponseWriter, *http.Request) (Person, bool)
	codes    codes
}

// metadata is the document of RFC 8414, section 2, and of OpenID Connect Discovery.
type metadata struct {
	Issuer           string   `json:"issuer"`
	KeysURL          string   `json:"jwks_uri"`
	ResponseTypes    []string `json:"response_types_supported"`
	AuthorizationURL string   `json:"authorization_endpoint,omitempty"`
	TokenURL         string   `json:"token_endpoint,omitempty"`
	GrantTypes       []string `json:"grant_types_supported,omitempty"`
	ChallengeMethods []string `json:"code_challenge_methods_supported,omitempty"`
	ClientMethods    []string `json:"token_endpoint_auth_methods_supported,omitempty"`
	SubjectTypes     []string `json:"subject_types_supported,omitempty"`
	Algorithms       []string `json:"id_token_signing_alg_values_supported,omitempty"`
	NamesIssuer      bool     `json:"authorization_response_iss_parameter_supported,omitempty"`
}

// New returns a Server.
func New(opts Options) (*Server, error) {
	path, err := pathOf(opts.URL)
	if err != nil {
		return nil, fmt.Errorf("the issuer's URL %w", err)
	}
	s := &Server{issuer: opts.URL, routes: map[string]http.Handler{}, identify: opts.Identify}
	if s.keys, err = newSigners(opts.Key); err != nil {
		return nil, err
	}
	about := metadata{Issuer: opts.URL, KeysURL: s.below("/keys"), ResponseTypes: []string{}}
	if len(opts.Clients) > 0 {
		if err := s.offerSignIn(opts, path, &about); err != nil {
			return nil, err
		}
	}
	return s, errors.Join(
		s.publish(path+"/keys", jose.JSONWebKeySet{Keys: []jose.JSONWebKey{s.keys.public}}),
		s.publish(path+"/.well-known/openid-configuration", about),
		s.publish("/.well-known/oauth-authorization-server"+path, about),
	)
}

// ServeHTTP serves the issuer's metadata, where both OpenID Connect and
// RFC 8414 look for it, its public key, and the sign-in.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if route, found := s.routes[r.URL.Path]; found {
		route.ServeHTTP(w, r)
	} else {
		http.NotFound(w, r)
	}
}

func (s *Server) offerSignIn(opts Options, path string, about *metadata) (err error) {
	if opts.Identify == nil {
		return errors.New("clients need Identify, to say who signs in")
	}
	if s.clients, err = register(opts.Clients); err != nil {
		return err
	}
	about.AuthorizationURL, about.TokenURL = cmp.Or(opts.AuthorizationURL, s.below("/authorize")), s.below("/token")
	about.ResponseTypes, about.GrantTypes = []string{"code"}, []string{"authorization_code"}
	about.ChallengeMethods, about.ClientMethods = []string{"S256"}, []string{"none"}
	about.SubjectTypes, about.Algorithms, about.NamesIssuer = []string{"public"}, []string{s.keys.public.Algorithm}, true

	authorizePath, err := pathOf(about.AuthorizationURL)
	if err != nil {
		return fmt.Errorf("the authorization URL %w", err)
	}
	s.routes[authorizePath] = http.NewCrossOriginProtection().Handler(only(s.authorize, http.MethodGet, http.MethodPost))
	s.routes[path+"/token"] = only(s.exchange, http.MethodPost)
	return nil
}

func (s *Server) below(path string) string { return strings.TrimSuffix(s.issuer, "/") + path }

func (s *Server) publish(path string, document any) error {
	body, err := json.Marshal(document)
	s.routes[path] = only(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // It fails only if the client has gone.
	}, http.MethodGet, http.MethodHead)
	return err
}

func pathOf(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") || u.User != nil || strings.ContainsAny(address, "?# ") {
		return "", errors.New("must be like https://example.com/login, with no user, query or fragment")
	}
	return strings.TrimSuffix(u.Path, "/"), nil
}

// only refuses any other method, and a body that is larger than a form.
func only(handler http.HandlerFunc, methods ...string) http.Handler {
	const maxFormBytes = 16 << 10
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(methods, r.Method) {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		handler(w, r)
	}), maxFormBytes)
}
