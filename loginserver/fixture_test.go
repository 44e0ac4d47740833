package loginserver_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/loginserver"
)

// site is two replicas that take turns, on one real Redis and one origin.
type site struct {
	*rig.Rig
	t        *testing.T
	origin   string
	mux      *http.ServeMux
	provider *signintest.Provider
	redis    *testbed.RedisServer
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, mux: http.NewServeMux(), provider: signintest.New(t), redis: testbed.Redis(t)}
	front := httptest.NewServer(s.mux)
	t.Cleanup(front.Close)
	text, err := os.ReadFile("testdata/shop.yaml")
	must(t, err)
	s.origin = front.URL
	s.Rig = rig.New(t, strings.NewReplacer("ORIGIN", s.origin, "LOGIN_REDIS", s.redis.URL(), "PROVIDER", s.provider.URL).Replace(string(text)))
	s.WriteFile(t, "login_secret", strings.Repeat("l", 32))
	s.WriteFile(t, "provider_secret", signintest.ClientSecret)
	s.SQLite(t, "shop.db", "CREATE TABLE refunds (id)")
	return s
}

func (s *site) open(overrides string) (*loginserver.Server, error) {
	server, err := loginserver.New(s.t.Context(), loginserver.Options{Catalog: s.Catalog, Overrides: []byte(overrides), Logger: s.Logger})
	if err == nil {
		s.t.Cleanup(func() { must(s.t, server.Close()) })
	}
	return server, err
}

func (s *site) start(overrides string) *site {
	s.t.Helper()
	var replicas [2]http.Handler
	for i := range replicas {
		server, err := s.open(overrides)
		must(s.t, err)
		replicas[i] = server.Handler()
	}
	var turn atomic.Int64
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { replicas[turn.Add(1)%2].ServeHTTP(w, r) })
	return s
}

// page is where a browser has ended up: a page, or the client's redirect URI.
type page struct {
	status int
	url    *url.URL
	text   string
}

type browser struct {
	t      *testing.T
	client *http.Client
}

func (s *site) browser() browser {
	jar, _ := cookiejar.New(nil)
	return browser{s.t, &http.Client{Jar: jar, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Host == "localhost" { // The client's, where nothing listens.
			return http.ErrUseLastResponse
		}
		return nil
	}}}
}

// open posts the form, if there is one.
func (b browser) open(address string, form url.Values) page {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, address, strings.NewReader(form.Encode()))
	must(b.t, err)
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	reply, err := b.client.Do(request)
	must(b.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(b.t, err)
	at, err := reply.Location()
	if err != nil {
		at = reply.Request.URL
	}
	return page{reply.StatusCode, at, string(text)}
}

const verifier = "a-verifier-of-at-least-forty-three-characters"

func (s *site) editor() *oauth2.Config {
	return &oauth2.Config{ClientID: "editor", RedirectURL: "http://localhost/callback", Endpoint: oauth2.Endpoint{
		AuthURL: s.origin + "/login/authorize", TokenURL: s.origin + "/login/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
}

// begin asks for all the scopes of the read or the write server.
func (s *site) begin(b browser, side string) page {
	resource := oauth2.SetAuthURLParam("resource", s.origin+"/"+side+"/mcp")
	return b.open(s.editor().AuthCodeURL("state", resource, oauth2.S256ChallengeOption(verifier)), nil)
}

var formToken = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

// signIn allows everything, and returns the consent page too.
func (s *site) signIn(side string) (*oauth2.Token, string) {
	s.t.Helper()
	b := s.browser()
	consent := s.begin(b, side)
	match := formToken.FindStringSubmatch(consent.text)
	if match == nil {
		s.t.Fatalf("got %+v, want the consent page", consent)
	}
	back := b.open(consent.url.String(), url.Values{"csrf": {match[1]}, "decision": {"allow"}, "scope": {"shop:refund", "shop:close"}})
	token, err := s.editor().Exchange(s.t.Context(), back.url.Query().Get("code"), oauth2.VerifierOption(verifier))
	must(s.t, err)
	return token, consent.text
}

func (s *site) refresh(token *oauth2.Token) (*oauth2.Token, error) {
	return s.editor().TokenSource(s.t.Context(), &oauth2.Token{RefreshToken: token.RefreshToken}).Token()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in: %s", want, got)
		}
	}
}
