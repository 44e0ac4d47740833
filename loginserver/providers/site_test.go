package providers_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/server/gateway"
	"github.com/postern-mcp/postern/loginserver"
	"github.com/postern-mcp/postern/readserver"
)

const (
	readURL     = "https://mcp.example.com/read/mcp"
	writeURL    = "https://mcp.example.com/write/mcp"
	loginURL    = "https://mcp.example.com/login"
	redirectURI = "https://mcp.example.com/client"

	// servers is what the recipes assume.
	servers = `
read: {url: ` + readURL + `}
write: {url: ` + writeURL + `, redis: "redis://unused", secret: unused, audit: {store: "sqlite:unused", signing_key: unused}}
services:
  billing:
    type: sqlite
    credentials: {file: {dsn: billing.db}}
    read:
      balance: {does: Read it., credential: file, sql: SELECT 1 AS n}
    write:
      record_payment: {does: Pay., credential: file, sql: INSERT INTO payments DEFAULT VALUES}
`
	loginSection = `
login:
  url: ` + loginURL + `
  redis: redis://%s
  secret: thirty-two-bytes-or-more-of-a-secret
  clients: {app: {redirect_uris: [` + redirectURI + `]}}
`
)

// site is a recipe at work. As a transport, it reaches its own handlers and its provider, and nothing else.
type site struct {
	*mock
	catalog *catalog.Catalog
	guards  config.BySide[*auth.Guard]
	read    http.Handler
	login   http.Handler
}

var providerURL = regexp.MustCompile(`url: (https://[^/\s]+)(\S*)`)

func newSite(t *testing.T, h habits, recipe string) *site {
	named := providerURL.FindStringSubmatch(recipe)
	s := &site{mock: newMock(t, h, named[2])}
	overrides := []byte(strings.NewReplacer(named[1], s.origin, "{env: PROVIDER_SECRET}", "a-secret").Replace(recipe))
	base := servers
	if strings.HasPrefix(recipe, "login:") {
		base += fmt.Sprintf(loginSection, miniredis.RunT(t).Addr())
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "postern.yaml")
	if err := errors.Join(os.WriteFile(file, []byte(base), 0o600), os.WriteFile(filepath.Join(dir, "billing.db"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	client, log := &http.Client{Transport: s}, slog.New(slog.NewTextHandler(t.Output(), nil))
	s.catalog = must(catalog.Load(catalog.Source{File: file, Overrides: overrides}))
	for side := range s.guards {
		s.guards[side] = must(gateway.Guard(s.catalog, config.Side(side), client, log))
	}
	read := must(readserver.New(t.Context(), readserver.Options{Catalog: file, Overrides: overrides, IssuerClient: client, Logger: log}))
	t.Cleanup(func() { read.Close() })
	s.read = read.Handler()
	if s.catalog.Login != nil {
		login := must(loginserver.New(t.Context(), loginserver.Options{Catalog: file, Overrides: overrides, ProviderClient: client, Logger: log}))
		t.Cleanup(func() { login.Close() })
		s.login = login.Handler()
	}
	return s
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	w, address := httptest.NewRecorder(), r.URL.String()
	inbound := httptest.NewRequestWithContext(r.Context(), r.Method, address, r.Body)
	inbound.Header = r.Header
	switch {
	case strings.HasPrefix(address, s.origin+"/"):
		return http.DefaultTransport.RoundTrip(r)
	case address == readURL:
		s.read.ServeHTTP(w, inbound)
	case strings.HasPrefix(address, loginURL+"/"):
		s.login.ServeHTTP(w, inbound)
	case !strings.HasPrefix(address, redirectURI):
		return nil, fmt.Errorf("%s is not part of the site", address)
	}
	response := w.Result()
	response.Request = r
	return response, nil
}

// asks returns the scopes that a server tells a client to ask for.
func (s *site) asks(side config.Side) []string {
	w := httptest.NewRecorder()
	s.guards[side].ServeMetadata(w, httptest.NewRequest(http.MethodGet, "/", nil))
	var metadata struct {
		Scopes []string `json:"scopes_supported"`
	}
	_ = json.Unmarshal(w.Body.Bytes(), &metadata)
	return metadata.Scopes
}

// call returns the status and the body of a call at the read server.
func (s *site) call(token string) (int, string) {
	request := must(http.NewRequest(http.MethodPost, readURL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"billing_balance"}}`)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, body := page(s.RoundTrip(request))
	return response.StatusCode, body
}

var formToken = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

// signIn goes through postern-login as a client and a browser do. It returns "" for someone who is turned away.
func (s *site) signIn(t *testing.T, resource string, scopes []string) string {
	t.Helper()
	browser, verifier := &http.Client{Transport: s, Jar: must(cookiejar.New(nil))}, oauth2.GenerateVerifier()
	app := oauth2.Config{ClientID: "app", RedirectURL: redirectURI, Scopes: slices.Clone(scopes), Endpoint: oauth2.Endpoint{AuthURL: loginURL + "/authorize"}}
	consent, text := page(browser.Get(app.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", resource))))
	form := formToken.FindStringSubmatch(text)
	if form == nil {
		t.Logf("no consent was asked for at %s", consent.Request.URL)
		return ""
	}
	back, _ := page(browser.PostForm(consent.Request.URL.String(), url.Values{"csrf": {form[1]}, "decision": {"allow"}, "scope": scopes}))
	_, text = page(browser.PostForm(loginURL+"/token", url.Values{
		"grant_type": {"authorization_code"}, "code": {back.Request.URL.Query().Get("code")}, "code_verifier": {verifier},
		"client_id": {"app"}, "redirect_uri": {redirectURI}, "resource": {resource},
	}))
	var tokens oauth2.Token
	if json.Unmarshal([]byte(text), &tokens) != nil || tokens.AccessToken == "" {
		t.Fatalf("after %s, the token endpoint said %s", back.Request.URL, text)
	}
	return tokens.AccessToken
}

type answer struct {
	StatusCode int
	Request    *http.Request
}

func page(response *http.Response, err error) (answer, string) {
	defer must(response, err).Body.Close()
	return answer{response.StatusCode, response.Request}, string(must(io.ReadAll(response.Body)))
}
