// Package signintest is an OpenID Connect provider for tests, with the habits
// that keep MCP clients from using one directly: it registers no client, names
// no PKCE method though it insists on one, and refuses `resource`.
package signintest

import (
	"crypto/ed25519"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
)

// The one client that the provider knows.
const (
	ClientID     = "postern"
	ClientSecret = "the-providers-secret"
)

// Claims is a JSON object.
type Claims = map[string]any

// Failure is a reply in place of an endpoint's own.
type Failure struct {
	Status int
	Code   string
}

// State is what a test may change and read.
type State struct {
	// ID and UserInfo describe the one account. Metadata is laid over the usual.
	ID, UserInfo, Metadata Claims
	// Failures is by path.
	Failures map[string]Failure
	// Audience, if set, must be in each authorization request.
	Audience string
	// OnlyAuth is "basic" or "post", if the other is refused.
	OnlyAuth string

	NoRefreshToken, Rotates, NoNewIDToken bool

	// Asked is the last authorization request, and Refreshes counts the refresh grants that succeeded.
	Asked     url.Values
	Refreshes int
}

// Provider signs its one account in without a page.
type Provider struct {
	URL string
	key ed25519.PrivateKey

	mu      sync.Mutex
	state   State
	codes   map[string]url.Values
	refresh map[string]bool
}

// New serves on loopback until the test ends.
func New(t testing.TB) *Provider {
	_, key, _ := ed25519.GenerateKey(nil)
	p := &Provider{key: key, codes: map[string]url.Values{}, refresh: map[string]bool{}, state: State{
		ID:       Claims{"sub": "u1", "email": "lead@example.com", "email_verified": true, "groups": []string{"finance"}},
		UserInfo: Claims{"sub": "u1"}, Metadata: Claims{}, Failures: map[string]Failure{},
	}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// With changes or reads the state between requests.
func (p *Provider) With(use func(*State)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use(&p.state)
}

// Accept makes a refresh token valid.
func (p *Provider) Accept(token string) { p.With(func(*State) { p.refresh[token] = true }) }

// Visit opens an authorization URL, and returns where the browser is sent.
func (p *Provider) Visit(t testing.TB, address string) *url.URL {
	t.Helper()
	w := httptest.NewRecorder()
	p.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
	back, err := url.Parse(w.Header().Get("Location"))
	if err != nil || w.Code != http.StatusFound {
		t.Fatalf("%s answered %d", address, w.Code)
	}
	return back
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	reply := func(status int, body any) {
		w.WriteHeader(status)
		_ = json.MarshalWrite(w, body)
	}
	switch failure, fails := p.state.Failures[r.URL.Path]; {
	case fails:
		reply(failure.Status, Claims{"error": failure.Code, "error_description": "it was sent " + ClientSecret})
	case r.URL.Path == "/.well-known/openid-configuration":
		metadata := Claims{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token",
			"userinfo_endpoint": p.URL + "/userinfo", "jwks_uri": p.URL + "/keys", "id_token_signing_alg_values_supported": []string{"EdDSA"},
		}
		maps.Copy(metadata, p.state.Metadata)
		reply(http.StatusOK, metadata)
	case r.URL.Path == "/keys":
		reply(http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), KeyID: "k"}}})
	case r.URL.Path == "/authorize":
		http.Redirect(w, r, p.authorize(r.URL.Query()), http.StatusFound)
	case r.URL.Path == "/token":
		reply(p.token(r))
	case r.URL.Path == "/userinfo" && r.Header.Get("Authorization") == "Bearer opaque":
		reply(http.StatusOK, p.state.UserInfo)
	default:
		reply(http.StatusNotFound, nil)
	}
}

func (p *Provider) authorize(asked url.Values) string {
	p.state.Asked = asked
	answer := url.Values{"state": {asked.Get("state")}}
	if asked.Has("resource") || asked.Get("audience") != p.state.Audience || asked.Get("code_challenge_method") != "S256" {
		answer.Set("error", "invalid_request")
	} else {
		answer.Set("code", rand.Text())
		p.codes[answer.Get("code")] = asked
	}
	return asked.Get("redirect_uri") + "?" + answer.Encode()
}

func (p *Provider) token(r *http.Request) (int, Claims) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	if id != ClientID || secret != ClientSecret || (p.state.OnlyAuth != "" && basic != (p.state.OnlyAuth == "basic")) {
		return http.StatusUnauthorized, Claims{"error": "invalid_client", "error_description": secret + " is wrong"}
	}
	tokens := Claims{"access_token": "opaque", "token_type": "Bearer"}
	issue := func() {
		token := rand.Text()
		tokens["refresh_token"], p.refresh[token] = token, true
	}
	switch asked, used := p.codes[r.PostFormValue("code")], r.PostFormValue("refresh_token"); {
	case r.PostFormValue("resource") != "":
		return http.StatusBadRequest, Claims{"error": "invalid_target"}
	case p.refresh[used]:
		p.state.Refreshes++
		if p.state.Rotates {
			delete(p.refresh, used)
			issue()
		}
		if !p.state.NoNewIDToken {
			tokens["id_token"] = p.idToken(Claims{})
		}
	case asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")):
		delete(p.codes, r.PostFormValue("code"))
		tokens["id_token"] = p.idToken(Claims{"nonce": asked.Get("nonce")})
		if !p.state.NoRefreshToken {
			issue()
		}
	default:
		return http.StatusBadRequest, Claims{"error": "invalid_grant"}
	}
	return http.StatusOK, tokens
}

func (p *Provider) idToken(own Claims) string {
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: p.key, KeyID: "k"}}, nil)
	usual := Claims{"iss": p.URL, "aud": ClientID, "exp": time.Now().Add(time.Hour).Unix()}
	token, _ := jwt.Signed(signer).Claims(usual).Claims(own).Claims(p.state.ID).Serialize()
	return token
}
