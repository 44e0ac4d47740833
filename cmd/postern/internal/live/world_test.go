package live_test

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/postern-mcp/postern/cmd/postern/internal/live"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/readserver"
)

type object = map[string]any

const (
	readMetadata = "/.well-known/oauth-protected-resource/read/mcp"
	openID       = "/idp/.well-known/openid-configuration"

	// base has ORIGIN for the world's address.
	base = `read:
  url: ORIGIN/read/mcp
auth:
  issuers:
    - url: ORIGIN/idp
services:
  shop:
    type: sqlite
    credentials: {file: {dsn: shop.db}}
    defaults: {read: {credential: file}}
    read:
      open: {does: Read., sql: SELECT 1 AS n}
      capped: {does: Read., sql: "SELECT :n AS n", args: {n: {type: integer, description: N.}}, allow: [{if: args.n < 5}]}
      leads: {does: Read., sql: SELECT 1 AS n, allow: [{if: '"leads" in caller.groups'}]}
      books: {does: Read., sql: SELECT 1 AS n, scope: "shop:books"}
`
	withWrite = `write: {url: ORIGIN/write/mcp, redis: {env: POSTERN_TEST_UNSET}, secret: {file: absent}, audit: {store: {file: absent}, signing_key: {file: absent}}}
`
	withLogin = `auth: null
login:
  url: ORIGIN/login
  redis: {env: POSTERN_TEST_UNSET}
  secret: {file: absent}
  provider: {url: ORIGIN/idp, client: {id: postern, secret: right-secret}}
`
)

// world is one loopback host, with a real read server and a sound provider.
// A test spoils it before the check begins.
type world struct {
	origin string
	// checked is laid over the catalog for the check, and served for the read server.
	checked, served string
	metadata        object
	routes          map[string]http.HandlerFunc
	key             ed25519.PrivateKey
	server          *httptest.Server
}

func newWorld(t *testing.T) *world {
	w := &world{server: httptest.NewUnstartedServer(nil)}
	t.Cleanup(w.server.Close)
	w.origin = "http://" + w.server.Listener.Addr().String()
	_, w.key, _ = ed25519.GenerateKey(nil)
	w.metadata = object{
		"issuer": w.origin + "/idp", "jwks_uri": w.origin + "/keys", "authorization_endpoint": w.origin + "/authorize", "token_endpoint": w.origin + "/token",
		"registration_endpoint": w.origin + "/register", "introspection_endpoint": w.origin + "/introspect", "code_challenge_methods_supported": []string{"S256"},
	}
	forClient := func(next http.HandlerFunc) http.HandlerFunc {
		return func(rw http.ResponseWriter, r *http.Request) {
			if _, secret, _ := r.BasicAuth(); secret != "right-secret" {
				answer(401, object{"error": "invalid_client"})(rw, r)
				return
			}
			next(rw, r)
		}
	}
	w.routes = map[string]http.HandlerFunc{
		openID:        answer(200, w.metadata),
		"/keys":       answer(200, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: w.key.Public()}}}),
		"/authorize":  redirect(w.origin + "/login/callback?error=login_required"),
		"/token":      forClient(answer(400, object{"error": "invalid_grant"})),
		"/introspect": forClient(answer(200, object{"active": false})),
		"/write/mcp":  answer(503, nil),
		"/register":   func(http.ResponseWriter, *http.Request) { t.Error("the check registered a client") },
	}
	return w
}

func answer(status int, body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func redirect(to string) http.HandlerFunc {
	return http.RedirectHandler(to, http.StatusFound).ServeHTTP
}

func (w *world) configure(overrides string) { w.checked, w.served = overrides, overrides }

// addLogin puts what looks like postern-login in front of the provider.
func (w *world) addLogin() {
	w.configure(withLogin)
	w.routes["/.well-known/oauth-authorization-server/login"] = answer(200, object{
		"issuer": w.origin + "/login", "jwks_uri": w.origin + "/keys", "code_challenge_methods_supported": []string{"S256"},
		"authorization_endpoint": w.origin + "/login/authorize", "token_endpoint": w.origin + "/login/token",
	})
	delete(w.metadata, "registration_endpoint")
}

func (w *world) token(claims object) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: w.key}, nil))
	usual := object{"iss": w.origin + "/idp", "aud": w.origin + "/read/mcp", "sub": "clerk", "scope": "shop:read", "exp": time.Now().Add(time.Hour).Unix()}
	return must(jwt.Signed(signer).Claims(usual).Claims(claims).Serialize())
}

// start serves the routes, and gives any other path to rest.
func (w *world) start(rest http.Handler) {
	w.server.Config.Handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if route := w.routes[r.URL.Path]; route != nil {
			route(rw, r)
		} else {
			rest.ServeHTTP(rw, r)
		}
	})
	w.server.Start()
}

func (w *world) check(t *testing.T, token string) *live.Report {
	t.Helper()
	here := func(text string) []byte { return []byte(strings.ReplaceAll(text, "ORIGIN", w.origin)) }
	dir := t.TempDir()
	file := filepath.Join(dir, "postern.yaml")
	if err := errors.Join(os.WriteFile(file, here(base), 0o600), os.WriteFile(filepath.Join(dir, "shop.db"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	read := must(readserver.New(t.Context(), readserver.Options{Catalog: file, Overrides: here(w.served), Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { read.Close() })
	w.start(read.Handler())
	report := live.Check(t.Context(), must(catalog.Load(catalog.Source{File: file, Overrides: here(w.checked)})), token)
	for _, secret := range []string{token, "right-secret", "wrong-secret"} {
		if secret != "" && strings.Contains(encode(report), secret) {
			t.Errorf("the report holds a secret: %s", encode(report))
		}
	}
	return report
}

// wantFindings takes each as "level rule", and words that the report must hold.
func wantFindings(t *testing.T, report *live.Report, want, words string) {
	t.Helper()
	var got []string
	for _, f := range report.Findings {
		got = append(got, string(f.Level)+" "+f.Rule)
		if slices.Contains([]string{f.File, f.Why, f.Fix}, "") || f.Line == 0 || f.Column == 0 {
			t.Errorf("a finding lacks a part: %+v", f)
		}
	}
	if strings.Join(got, ", ") != want || !strings.Contains(encode(report), words) {
		t.Errorf("got %q, want %q and the words %q, in %s", got, want, words, encode(report))
	}
}

func encode(report *live.Report) string { return string(must(json.Marshal(report))) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
