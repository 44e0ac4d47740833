package pages_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

const clientSecret = "the-pages-own-secret"

type claims = map[string]any

// account is what the issuer says of whoever signs in next.
type account struct {
	// id is laid over the usual claims of an ID token. A nil userinfo makes that endpoint fail.
	id, userinfo claims
	// key signs in the place of the issuer's.
	key ed25519.PrivateKey
}

func staff(role string, groups ...string) account {
	return account{id: claims{"sub": role, "email": role + "@example.com", "email_verified": true, "groups": append([]string{}, groups...)}}
}

// issuer stands in for an OIDC provider that insists on PKCE and takes each code once.
type issuer struct {
	*httptest.Server
	key ed25519.PrivateKey

	mu   sync.Mutex
	next account
	down bool
	// subjects is the kinds of subject that it offers.
	subjects []string
	secret   string
	pending  map[string]url.Values
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func newIssuer(t testing.TB) *issuer {
	i := &issuer{key: newKey(), secret: clientSecret, pending: map[string]url.Values{}, subjects: []string{"public"}}
	i.Server = httptest.NewServer(i)
	t.Cleanup(i.Close)
	return i
}

func (i *issuer) change(change func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change()
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	reply := func(status int, body any) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	switch path := r.URL.Path; {
	case i.down:
		reply(http.StatusServiceUnavailable, nil)
	case path == "/.well-known/openid-configuration":
		reply(http.StatusOK, claims{
			"issuer": i.URL, "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
			"userinfo_endpoint": i.URL + "/userinfo", "jwks_uri": i.URL + "/keys", "id_token_signing_alg_values_supported": []string{"EdDSA"},
			"subject_types_supported": i.subjects,
		})
	case path == "/keys":
		reply(http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: i.key.Public(), KeyID: "k"}}})
	case path == "/authorize":
		code, asked := rand.Text(), r.URL.Query()
		i.pending[code] = asked
		http.Redirect(w, r, asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode(), http.StatusFound)
	case path == "/token":
		reply(i.redeem(r))
	case path == "/userinfo" && i.next.userinfo != nil && r.Header.Get("Authorization") == "Bearer opaque":
		reply(http.StatusOK, i.next.userinfo)
	default:
		reply(http.StatusNotFound, nil)
	}
}

func (i *issuer) redeem(r *http.Request) (int, claims) {
	_, secret, basic := r.BasicAuth()
	if !basic {
		secret = r.PostFormValue("client_secret")
	}
	if secret != i.secret {
		return http.StatusUnauthorized, claims{"error": "invalid_client", "error_description": secret + " is wrong"}
	}
	asked := i.pending[r.PostFormValue("code")]
	delete(i.pending, r.PostFormValue("code"))
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
		return http.StatusBadRequest, claims{"error": "invalid_grant"}
	}
	id := claims{"aud": asked.Get("client_id"), "nonce": asked.Get("nonce")}
	maps.Copy(id, i.next.id)
	return http.StatusOK, claims{"access_token": "opaque", "token_type": "Bearer", "id_token": i.sign(id, i.next.key)}
}

func (i *issuer) sign(own claims, key ed25519.PrivateKey) string {
	if key == nil {
		key = i.key
	}
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: key, KeyID: "k"}}, nil)
	token, _ := jwt.Signed(signer).Claims(claims{"iss": i.URL, "exp": time.Now().Add(time.Hour).Unix()}).Claims(own).Serialize()
	return token
}
