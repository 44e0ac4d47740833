package login

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

const (
	issuerURL = "https://mcp.test/login"
	readURL   = "https://mcp.test/read/mcp"
	writeURL  = "https://mcp.test/write/mcp"
	returnURL = "https://app.test/callback"
	verifier  = "a-verifier-that-has-at-least-forty-three-characters"
	secret    = "a secret of thirty-two bytes or more"
	// databases keeps sites apart, since each has a person of one name.
	databases = 1000
)

var (
	suite       testbed.Suite
	sharedRedis = testbed.Shared(&suite, func(t testing.TB) *testbed.RedisServer { return testbed.Redis(t, "--databases", fmt.Sprint(databases)) })
	sites       atomic.Int64
)

func TestMain(m *testing.M) {
	code := m.Run()
	suite.Close()
	os.Exit(code)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// directory is a provider whose sessions work once.
type directory struct {
	mu       sync.Mutex
	person   Person
	sessions map[string]bool
	// failure is the next answer, after the session has rotated if rotatesFirst.
	failure      error
	rotatesFirst bool
	checks       int
	// keepsOne ends a session when the next is made.
	keepsOne    bool
	duringCheck func()
}

func (d *directory) Begin(_ context.Context, a Attempt) (string, []byte, error) {
	return issuerURL + "/callback?state=" + a.State, []byte(a.State), nil
}

func (d *directory) Finish(_ context.Context, callback url.Values, pending []byte) (Person, []byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if callback.Get("state") != string(pending) {
		return Person{}, nil, ErrRefused
	}
	return d.person, d.newSession(), d.failure
}

func (d *directory) Recheck(_ context.Context, session []byte) (Person, []byte, error) {
	if d.duringCheck != nil {
		d.duringCheck()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch d.checks++; {
	case d.failure != nil && !d.rotatesFirst:
		return Person{}, nil, d.failure
	case !d.sessions[string(session)]:
		return Person{}, nil, ErrRefused
	}
	delete(d.sessions, string(session))
	return d.person, d.newSession(), d.failure
}

func (d *directory) newSession() []byte {
	session := "session-" + rand.Text()
	if d.keepsOne {
		clear(d.sessions)
	}
	d.sessions[session] = true
	return []byte(session)
}

// site is two replicas that take requests in turn, and one browser.
type site struct {
	t        testing.TB
	replicas [2]*Server
	provider *directory
	cookies  http.CookieJar
	turn     atomic.Int64
	skew     atomic.Int64
	logs     bytes.Buffer
}

func redisAt(t testing.TB, server *testbed.RedisServer) func(*Options) { return redisIn(t, server, 0) }

func redisIn(t testing.TB, server *testbed.RedisServer, database int) func(*Options) {
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), DB: database, MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { _ = client.Close() })
	return func(o *Options) { o.Redis = client }
}

func newSite(t testing.TB, changes ...func(*Options)) *site {
	s := &site{t: t, cookies: must(cookiejar.New(nil)), provider: &directory{
		sessions: map[string]bool{},
		person:   Person{Subject: "clerk", Email: "clerk@example.com", EmailVerified: true, Groups: []string{"read", "pay", "refund"}},
	}}
	opts := Options{
		URL: issuerURL, Secrets: []string{secret}, Provider: s.provider, Registration: &Registration{Burst: 1000},
		Resources: []Resource{
			{URL: readURL, Name: "Reads", Scopes: []Scope{{Name: "read"}}},
			{URL: writeURL, Name: "Writes", Write: true, Scopes: []Scope{{Name: "pay"}, {Name: "refund"}, {Name: "erase"}}},
		},
		Clients: []Client{
			{ID: "app", Name: "The app", RedirectURIs: []string{returnURL, returnURL + "?a=b"}},
			{ID: "other", RedirectURIs: []string{"https://other.test/"}},
			{ID: "pages", RedirectURIs: []string{returnURL}, SignInOnly: true},
		},
		Admit:  func(c tool.Caller) bool { return !bytes.Contains(c.Claims, []byte("barred")) },
		Grants: func(c tool.Caller) []string { return c.Groups },
		Logger: slog.New(slog.NewJSONHandler(&s.logs, nil)),
	}
	redisIn(t, sharedRedis(t), int(sites.Add(1)%databases))(&opts)
	for _, change := range changes {
		change(&opts)
	}
	for i := range s.replicas {
		s.replicas[i] = must(New(opts))
		s.replicas[i].now = func() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }
	}
	return s
}

func (s *site) pass(d time.Duration) { s.skew.Add(int64(d)) }

func (s *site) send(r *http.Request) *httptest.ResponseRecorder {
	for _, cookie := range s.cookies.Cookies(r.URL) {
		r.AddCookie(cookie)
	}
	w := httptest.NewRecorder()
	s.replicas[s.turn.Add(1)%2].ServeHTTP(w, r)
	s.cookies.SetCookies(r.URL, w.Result().Cookies())
	return w
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	return s.send(r.Clone(r.Context())).Result(), nil
}

func get(address string) *http.Request { return httptest.NewRequest(http.MethodGet, address, nil) }

func post(address string, form url.Values) *http.Request {
	r := httptest.NewRequest(http.MethodPost, address, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

// changed lays a query over the values. An empty parameter removes one.
func changed(values url.Values, query string) url.Values {
	maps.Copy(values, must(url.ParseQuery(query)))
	maps.DeleteFunc(values, func(_ string, v []string) bool { return v[0] == "" })
	return values
}

func authorizeURL(changes string) string {
	return issuerURL + "/authorize?" + changed(url.Values{
		"client_id": {"app"}, "redirect_uri": {returnURL}, "response_type": {"code"}, "resource": {writeURL}, "state": {"a&b"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}, changes).Encode()
}

// page is where the browser stops. Its answer is nil unless it was sent to the client.
type page struct {
	*httptest.ResponseRecorder
	at     string
	answer url.Values
}

func (s *site) follow(r *http.Request) page {
	w := s.send(r)
	switch next := w.Header().Get("Location"); {
	case next == "":
		return page{w, r.URL.String(), nil}
	case strings.HasPrefix(next, issuerURL):
		return s.follow(get(next))
	default:
		return page{w, next, must(url.Parse(next)).Query()}
	}
}

func (s *site) begin(changes string) page { return s.follow(get(authorizeURL(changes))) }

// form is the page's, as it stands, with Allow pressed.
func (p page) form(changes string) *http.Request {
	fields := url.Values{"decision": {"allow"}}
	for _, input := range regexp.MustCompile(`<input [^>]*name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(p.Body.String(), -1) {
		fields.Add(input[1], input[2])
	}
	return post(p.at, changed(fields, changes))
}

func (s *site) code(changes string) string {
	return s.follow(s.begin(changes).form("")).answer.Get("code")
}

type reply struct {
	tokens
	Error  string `json:"error"`
	status int
}

func (s *site) call(path string, form url.Values, changes string) (r reply) {
	form.Set("client_id", "app")
	w := s.send(post(issuerURL+path, changed(form, changes)))
	r.status = w.Code
	if json.Unmarshal(w.Body.Bytes(), &r) != nil {
		r.Error = w.Body.String()
	}
	return r
}

func (s *site) redeem(code, changes string) reply {
	return s.call("/token", url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {returnURL}, "code_verifier": {verifier}}, changes)
}

func (s *site) refresh(token, changes string) reply {
	return s.call("/token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}}, changes)
}

func (s *site) revoke(token, changes string) reply {
	return s.call("/revoke", url.Values{"token": {token}}, changes)
}

func (s *site) signIn() reply { return s.want(s.redeem(s.code(""), ""), "pay refund") }

// want checks the error's code, or else the scopes.
func (s *site) want(got reply, want string) reply {
	s.t.Helper()
	if outcome := cmp.Or(got.Error, got.Scope); outcome != want || (got.status == http.StatusOK) != (got.Error == "") {
		s.t.Fatalf("got %d %q, want %q; the log:\n%s", got.status, outcome, want, &s.logs)
	}
	return got
}

// callerAt presents a token to a server that has just started.
func (s *site) callerAt(resource, token string) (tool.Caller, bool) {
	guard := must(auth.New(auth.Options{
		Resource: resource, Issuers: []auth.Issuer{{URL: issuerURL}}, HTTPClient: &http.Client{Transport: s}, Logger: slog.New(slog.DiscardHandler),
	}))
	r := get(resource)
	r.Header.Set("Authorization", "Bearer "+token)
	return guard.Authenticate(httptest.NewRecorder(), r)
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
