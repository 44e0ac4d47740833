package login_test

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/tool"
)

const resource = "https://mcp.test/read/mcp"

// start serves an issuer on loopback, and returns a guard that trusts it.
func start(t *testing.T, path string, key crypto.Signer) (*login.Server, *auth.Guard, string) {
	t.Helper()
	web := httptest.NewUnstartedServer(nil)
	t.Cleanup(web.Close)
	url := "http://" + web.Listener.Addr().String() + path
	issuer, err := login.New(login.Options{URL: url, Key: key})
	if err != nil {
		t.Fatal(err)
	}
	web.Config.Handler = issuer
	web.Start()
	guard, err := auth.New(auth.Options{Resource: resource, Issuers: []auth.Issuer{{URL: url}}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return issuer, guard, url
}

func present(t *testing.T, issuer *login.Server, guard *auth.Guard, grant login.Grant) (tool.Caller, bool) {
	t.Helper()
	token, err := issuer.Issue(grant)
	if err != nil {
		t.Fatal(err)
	}
	r := httptest.NewRequest(http.MethodPost, resource, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	return guard.Authenticate(httptest.NewRecorder(), r)
}

func TestAGuardAcceptsWhatIsIssued(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	edKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	for path, key := range map[string]crypto.Signer{"": nil, "/": rsaKey, "/login": edKey} {
		issuer, guard, url := start(t, path, key)
		grant := login.Grant{Subject: "clerk", Email: "clerk@example.com", Client: "cli", Audience: resource, Scopes: []string{"a", "b"}, Groups: []string{"finance"}}
		got, _ := present(t, issuer, guard, grant)
		want := tool.Caller{Issuer: url, Subject: "clerk", Email: grant.Email, Client: "cli", Scopes: grant.Scopes, Groups: grant.Groups, Claims: got.Claims, Token: got.Token}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", url, got, want)
		}
		grant.Lifetime = -time.Hour
		if _, ok := present(t, issuer, guard, grant); ok {
			t.Errorf("%s: an expired token passed", url)
		}
	}
}

func TestTokensSurviveARestartOnlyWithAKey(t *testing.T) {
	for _, key := range []crypto.Signer{nil, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))} {
		_, guard, url := start(t, "/login", key)
		earlier, err := login.New(login.Options{URL: url, Key: key})
		if err != nil {
			t.Fatal(err)
		}
		if _, got := present(t, earlier, guard, login.Grant{Subject: "clerk", Audience: resource}); got != (key != nil) {
			t.Errorf("with a key of type %T: got accepted = %v", key, got)
		}
	}
}

func TestRoutes(t *testing.T) {
	issuer, _, _ := start(t, "/login", nil)
	for _, test := range []struct {
		method, path string
		want         int
	}{
		{http.MethodGet, "/.well-known/oauth-authorization-server/login", http.StatusOK},
		{http.MethodPost, "/login/keys", http.StatusMethodNotAllowed},
		{http.MethodPost, "/login/token", http.StatusNotFound},
	} {
		w := httptest.NewRecorder()
		issuer.ServeHTTP(w, httptest.NewRequest(test.method, test.path, nil))
		if w.Code != test.want {
			t.Errorf("%s %s: got %d, want %d", test.method, test.path, w.Code, test.want)
		}
	}
}

func TestBadInput(t *testing.T) {
	if _, err := login.New(login.Options{URL: "login.test"}); err == nil {
		t.Error("a URL without a scheme was accepted")
	}
	issuer, _, _ := start(t, "", nil)
	for _, grant := range []login.Grant{{Subject: "clerk"}, {Audience: resource}, {Subject: "clerk", Audience: resource, Scopes: []string{"a b"}}} {
		if _, err := issuer.Issue(grant); err == nil {
			t.Errorf("%+v was issued, want an error", grant)
		}
	}
}
