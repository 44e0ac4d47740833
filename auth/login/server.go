// Package login is a small authorization server. It signs access tokens for
// the program that embeds it, and publishes the metadata and the key with
// which a resource server checks them.
package login

import (
	"crypto"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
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
}

// Server issues tokens. As an http.Handler it expects whole paths, so mount it
// without stripping a prefix.
type Server struct {
	issuer    string
	signer    jose.Signer
	documents map[string][]byte // by path
}

// metadata is the document of RFC 8414, section 2.
type metadata struct {
	Issuer        string   `json:"issuer"`
	KeysURL       string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
}

// New returns a Server.
func New(opts Options) (*Server, error) {
	u, err := url.Parse(opts.URL)
	if err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") || u.User != nil || strings.ContainsAny(opts.URL, "?# ") {
		return nil, errors.New("the issuer's URL must be like https://example.com/login, with no user, query or fragment")
	}
	signer, publicKey, err := newSigner(opts.Key)
	if err != nil {
		return nil, err
	}
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{publicKey}})
	if err != nil {
		return nil, err
	}
	discovery, err := json.Marshal(metadata{Issuer: opts.URL, KeysURL: strings.TrimSuffix(opts.URL, "/") + "/keys", ResponseTypes: []string{}})
	if err != nil {
		return nil, err
	}
	path := strings.TrimSuffix(u.Path, "/")
	return &Server{issuer: opts.URL, signer: signer, documents: map[string][]byte{
		path + "/keys": keys,
		path + "/.well-known/openid-configuration":       discovery,
		"/.well-known/oauth-authorization-server" + path: discovery,
	}}, nil
}

// ServeHTTP serves the issuer's metadata, where both OpenID Connect and
// RFC 8414 look for it, and its public key.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	document, found := s.documents[r.URL.Path]
	switch {
	case !found:
		http.NotFound(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		w.WriteHeader(http.StatusMethodNotAllowed)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(document) // It fails only if the client has gone.
	}
}
