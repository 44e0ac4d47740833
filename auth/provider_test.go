package auth_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/tool"
)

const (
	issuerURL    = "https://login.test/realm"
	discoveryURL = issuerURL + "/.well-known/openid-configuration"
	keysURL      = issuerURL + "/keys"
	readURL      = "https://mcp.test/read/mcp"
	writeURL     = "https://mcp.test/write/mcp"
)

type object = map[string]any

// provider is an issuer behind an http.RoundTripper. It opens no socket, so
// tests can run on synctest's clock.
type provider struct {
	mu       sync.Mutex
	replies  map[string]any // by URL: a document, or an http.Handler
	requests map[string]int
	down     bool
	hung     bool
}

func newProvider(keys ...jose.JSONWebKey) *provider {
	p := &provider{requests: map[string]int{}, replies: map[string]any{
		discoveryURL: object{"issuer": issuerURL, "jwks_uri": keysURL},
	}}
	p.publish(keys...)
	return p
}

func (p *provider) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

func (p *provider) publish(keys ...jose.JSONWebKey) {
	public := []jose.JSONWebKey{}
	for _, key := range keys {
		public = append(public, key.Public())
	}
	p.change(func() { p.replies[keysURL] = object{"keys": public} })
}

func (p *provider) wantRequests(t *testing.T, url string, want int) {
	t.Helper()
	p.change(func() {
		if got := p.requests[url]; got != want {
			t.Errorf("%s got %d requests, want %d", url, got, want)
		}
	})
}

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	p.mu.Lock()
	p.requests[r.URL.String()]++
	reply, down, hung := p.replies[r.URL.String()], p.down, p.hung
	p.mu.Unlock()
	if hung {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	if down {
		return nil, errors.New("connection refused")
	}
	w := httptest.NewRecorder()
	switch reply := reply.(type) {
	case nil:
		w.WriteHeader(http.StatusNotFound)
	case http.Handler:
		reply.ServeHTTP(w, r)
	default:
		if err := json.NewEncoder(w).Encode(reply); err != nil {
			return nil, err
		}
	}
	return w.Result(), nil
}

func newKey(id string) jose.JSONWebKey {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(seed), KeyID: id, Algorithm: "EdDSA"}
}

// sign makes a good token for the read server, changed by edits. A nil value
// removes a claim.
func sign(t testing.TB, key jose.JSONWebKey, edits object) string {
	t.Helper()
	return signWith(t, key, nil, edits)
}

func signWith(t testing.TB, key jose.JSONWebKey, header *jose.SignerOptions, edits object) string {
	t.Helper()
	claims := object{"iss": issuerURL, "sub": "clerk", "aud": readURL, "exp": in(24 * time.Hour), "jti": rand.Text()}
	maps.Copy(claims, edits)
	maps.DeleteFunc(claims, func(_ string, v any) bool { return v == nil })
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, header))
	return must(must(signer.Sign(must(json.Marshal(claims)))).CompactSerialize())
}

func in(d time.Duration) int64 { return time.Now().Add(d).Unix() }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// guarded is a Guard and its log.
type guarded struct {
	*auth.Guard
	log *bytes.Buffer
}

func newGuard(p *provider, edits ...func(*auth.Options)) guarded {
	log := new(bytes.Buffer)
	opts := auth.Options{
		Resource:   readURL,
		Issuers:    []auth.Issuer{{URL: issuerURL}},
		Scopes:     []string{"crm:read", "billing:read", "wiki:read"},
		HTTPClient: &http.Client{Transport: p},
		Logger:     slog.New(slog.NewJSONHandler(log, nil)),
	}
	for _, edit := range edits {
		edit(&opts)
	}
	return guarded{must(auth.New(opts)), log}
}

func (g guarded) send(authorization ...string) (tool.Caller, *httptest.ResponseRecorder) {
	r := httptest.NewRequest(http.MethodPost, "/read/mcp", nil)
	r.Header["Authorization"] = authorization
	w := httptest.NewRecorder()
	caller, ok := g.Authenticate(w, r)
	if ok != (w.Code == http.StatusOK) {
		panic("Authenticate's result disagrees with the status that it wrote")
	}
	return caller, w
}

func (g guarded) want(t *testing.T, what, token string, want int) {
	t.Helper()
	if _, w := g.send("Bearer " + token); w.Code != want {
		t.Errorf("%s: got status %d, want %d", what, w.Code, want)
	}
}
