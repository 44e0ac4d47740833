package login

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
)

func TestMetadataIsWhereClientsLook(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, path := range []string{
		"/.well-known/oauth-authorization-server/login", "/.well-known/openid-configuration/login", "/.well-known/oauth-authorization-server",
		"/login/.well-known/openid-configuration", "/login/.well-known/oauth-authorization-server",
	} {
		wantText(t, s.send(get("https://mcp.test"+path)).Body.String(),
			`"issuer":"`+issuerURL+`"`, `"code_challenge_methods_supported":["S256"]`, issuerURL+"/register", issuerURL+"/revoke", `iss_parameter_supported":true`)
	}
	for path, want := range map[string]string{
		"/.well-known/openid-configuration": "*", "/keys": "*", "/token": "*", "/revoke": "*", "/register": "*", "/authorize": "", "/callback": "", "/consent": "",
	} {
		w := s.send(httptest.NewRequest(http.MethodOptions, issuerURL+path, nil))
		if got := w.Header().Get("Access-Control-Allow-Origin"); got != want || (w.Code == http.StatusNoContent) != (want != "") {
			t.Errorf("%s: got %d for the origin %q, want %q", path, w.Code, got, want)
		}
	}
	closed := newSite(t, func(o *Options) { o.Registration = nil })
	if about := closed.send(get(issuerURL + "/.well-known/openid-configuration")).Body.String(); strings.Contains(about, "regist") ||
		closed.send(post(issuerURL+"/register", nil)).Code != http.StatusNotFound {
		t.Errorf("registration is still offered: %s", about)
	}
}

func TestAKeyIsPublishedFromOnePeriodBeforeToOneAfter(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now()
	for _, replica := range s.replicas {
		replica.now = func() time.Time { return now }
	}
	token, signed := s.signIn().Access, now
	for days, want := range map[time.Duration]bool{-2: false, -1: true, 0: true, 1: true, 2: false} {
		now = signed.Add(days * 24 * time.Hour)
		if _, got := s.callerAt(writeURL, token); got != want {
			t.Errorf("under the keys of day %d: got accepted = %t", days, got)
		}
	}
	if keys := s.send(get(issuerURL + "/keys")).Body.String(); strings.Contains(keys, `"d"`) {
		t.Errorf("a private key is published: %s", keys)
	}
	if _, ok := newSite(t, func(o *Options) { o.Secrets = []string{"another " + secret} }).callerAt(writeURL, token); ok {
		t.Error("another secret has the same key")
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	good := newSite(t).replicas[0].opts
	for want, change := range map[string]func(*Options){
		"issuer's URL":     func(o *Options) { o.URL = "login.test" },
		"needs a secret":   func(o *Options) { o.Secrets = nil },
		"and a Redis":      func(o *Options) { o.Redis = nil },
		"needs 32":         func(o *Options) { o.Secrets = []string{"short"} },
		"outlive its key":  func(o *Options) { o.AccessTTL = 25 * time.Hour },
		"a second or more": func(o *Options) { o.RefreshTTL = -1 },
		"two servers":      func(o *Options) { o.Resources = []Resource{{URL: readURL}, {URL: readURL + "/"}} },
		"id of its own":    func(o *Options) { o.Clients = []Client{o.Clients[0], o.Clients[0]} },
	} {
		opts := good
		change(&opts)
		_, err := New(opts)
		wantText(t, fmt.Sprint(err), want)
	}
}

func TestIssueRefusesWhatWouldBeMisread(t *testing.T) {
	t.Parallel()
	issuer := must(New(Options{URL: issuerURL}))
	for _, grant := range []Grant{{Subject: "clerk"}, {Audience: readURL}, {Subject: "clerk", Audience: readURL, Scopes: []string{"a b"}}} {
		if _, err := issuer.Issue(grant); err == nil {
			t.Errorf("%+v was issued, want an error", grant)
		}
	}
}

func TestAHostMayMountTheServerAtAnyPath(t *testing.T) {
	for _, path := range []string{"/login", "/login/a*b/%7Bc", "/login/%C3%A9%20x"} {
		server := must(New(Options{URL: "https://mcp.test" + path, Secrets: []string{secret}}))
		host := chi.NewRouter()
		host.Mount("/login", server)
		for request, want := range map[string]int{"GET /keys": 200, "OPTIONS /keys": 204, "POST /keys": 405, "GET /other": 404} {
			method, below, _ := strings.Cut(request, " ")
			w := httptest.NewRecorder()
			if host.ServeHTTP(w, httptest.NewRequest(method, path+below, nil)); w.Code != want {
				t.Errorf("%s under %s: got status %d, want %d", request, path, w.Code, want)
			}
		}
	}
}
