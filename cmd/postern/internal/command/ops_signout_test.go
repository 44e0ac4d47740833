package command_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/loginserver"
)

const withAccounts = `login:
  url: ORIGIN/login
  redis: {env: LOGIN_REDIS_URL}
  secret: {file: keys/login_secret}
  provider: {url: PROVIDER, client: &client {id: postern, secret: {file: keys/client}}}
  clients: {editor: {redirect_uris: [http://localhost/callback]}}
  accounts: {crm: {issuer: PROVIDER, client: *client}}
read: {url: ORIGIN/read/mcp, accounts_secret: {file: keys/read_accounts}}
services:
  crm: {type: http, url: PROVIDER, credentials: {me: {account: crm}}, read: {me: {does: Read., credential: me, http: {path: /me}}}}
`

func TestSignOutEndsAllOfOnePersonsAndNothingOfAnothers(t *testing.T) {
	newSandbox(t)
	provider, front := signintest.New(t), httptest.NewUnstartedServer(nil)
	origin := "http://" + front.Listener.Addr().String()
	t.Setenv("LOGIN_REDIS_URL", testbed.Redis(t).URL())
	run(t, 0, "keygen", "keys")
	write(t, "keys/client", signintest.ClientSecret)
	write(t, "postern.yaml", strings.NewReplacer("ORIGIN", origin, "PROVIDER", provider.URL).Replace(withAccounts))
	server := must(loginserver.New(t.Context(), loginserver.Options{Catalog: "postern.yaml", Logger: slog.New(slog.DiscardHandler)}))
	defer server.Close()
	front.Config.Handler = server.Handler()
	front.Start()
	defer front.Close()

	editor := oauth2.Config{ClientID: "editor", RedirectURL: "http://localhost/callback", Endpoint: oauth2.Endpoint{
		AuthURL: origin + "/login/authorize", TokenURL: origin + "/login/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	vouchFor := func(subject string) {
		provider.With(func(s *signintest.State) { s.ID["sub"], s.UserInfo["sub"] = subject, subject })
	}
	arrive := func(subject string) *oauth2.Token {
		vouchFor(subject)
		verifier := oauth2.GenerateVerifier()
		back := submit(t, editor.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)), url.Values{"decision": {"allow"}})
		submit(t, origin+"/login/accounts", url.Values{"connect": {"read.crm"}})
		return must(editor.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier)))
	}
	arrive("leaver")
	tokens := map[string]*oauth2.Token{"leaver": arrive("leaver"), "stayer": arrive("stayer")}

	// The operator has none of the keys.
	if err := os.Rename("keys", "elsewhere"); err != nil {
		t.Fatal(err)
	}
	got, _ := run(t, 0, "ops", "sign-out", "leaver")
	wantText(t, got, `Ended 2 sign-ins and 1 account connection of "leaver"`, "10m0s", "can sign in again")
	got, _ = run(t, 0, "ops", "sign-out", "leaver")
	wantText(t, got, "check the subject")
	if err := os.Rename("elsewhere", "keys"); err != nil {
		t.Fatal(err)
	}
	for subject, token := range tokens {
		vouchFor(subject)
		_, err := editor.TokenSource(t.Context(), &oauth2.Token{RefreshToken: token.RefreshToken}).Token()
		if (err == nil) != (subject == "stayer") {
			t.Errorf("the refresh of %s gave %v", subject, err)
		}
	}
	got, _ = run(t, 0, "ops", "sign-out", "stayer", "--json")
	wantText(t, got, `{"subject":"stayer","sign_ins":1,"accounts":1}`)
}

// submit opens a page in a new browser, posts its form, and returns where the browser is then sent, if it stops short of that.
func submit(t *testing.T, address string, form url.Values) *url.URL {
	t.Helper()
	browser := &http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Host == "localhost" { // The client's, where nothing listens.
			return http.ErrUseLastResponse
		}
		return nil
	}}
	page, err := browser.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	text := must(io.ReadAll(page.Body))
	token := regexp.MustCompile(`name="csrf" value="([^"]+)"`).FindSubmatch(text)
	if token == nil {
		t.Fatalf("%s has no form: %s", page.Request.URL, text)
	}
	form.Set("csrf", string(token[1]))
	post := must(http.NewRequestWithContext(t.Context(), http.MethodPost, page.Request.URL.String(), strings.NewReader(form.Encode())))
	post.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	answer, err := browser.Do(post)
	if err != nil {
		t.Fatal(err)
	}
	answer.Body.Close()
	next, _ := answer.Location()
	return next
}

func TestSignOutSaysWhatItLacks(t *testing.T) {
	newSandbox(t)
	write(t, "services.yaml", readTool)
	write(t, "postern.yaml", strings.NewReplacer("ORIGIN", "https://mcp.example.com", "PROVIDER", "https://id.example.com").Replace(withAccounts))
	fails := func(status int, want string, args ...string) {
		t.Helper()
		_, got := run(t, status, append([]string{"ops", "sign-out"}, args...)...)
		wantText(t, got, want)
	}
	fails(2, "name one person", " ")
	fails(1, "has no login.redis", "a", "-c", "services.yaml")
	t.Setenv("LOGIN_REDIS_URL", "")
	fails(1, "LOGIN_REDIS_URL", "a")
	t.Setenv("LOGIN_REDIS_URL", "redis://"+testbed.FreeAddr(t))
	fails(1, "may still be signed in", "a")
}
