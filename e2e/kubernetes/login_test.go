package kubernetes

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// callback is the client's redirect URI. Nothing is sent to it.
const callback = "com.example.app:/callback"

func loginURL(addr string) string { return "http://" + addr + "/login" }

// token comes from postern-login if the node runs it, and else from the provider.
func (n *node) token(t testing.TB, resource string) string {
	t.Helper()
	if !slices.ContainsFunc(n.running, func(p *pod) bool { return p.binary() == "postern-login" }) {
		return provider(t).Token(t, resource, harness.Identity{Subject: "clerk", Scopes: []string{"shop:read", "shop:pay", "shop:refund"}})
	}
	issuer := loginURL(n.endpoint(t, release+"-login", "login"))
	registered := harness.Post(issuer+"/register", harness.JSONf(`{"redirect_uris":[%q],"token_endpoint_auth_method":"none"}`, callback))
	client := oauth2.Config{
		ClientID: registered.Body.Get("client_id").Text(), RedirectURL: callback,
		Endpoint: oauth2.Endpoint{AuthURL: issuer + "/authorize", TokenURL: issuer + "/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	verifier := oauth2.GenerateVerifier()
	code := signIn(t, client.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", resource)))
	token, err := client.Exchange(t.Context(), code, oauth2.VerifierOption(verifier))
	harness.Must(t, err)
	return token.AccessToken
}

// wantLinksToConnect shows that each server reaches the login's route for accounts, and that its secret is known there as its own.
func (n *node) wantLinksToConnect(t *testing.T) {
	t.Helper()
	for server, call := range map[string][2]string{"read": {"tracker_whoami", `{}`}, "write": {"tracker_mark_read", `{"idempotency_key":"an-empty-inbox"}`}} {
		link := n.client(t, server, nil).Call(call[0], harness.JSON(call[1])).Error(t, "connection_required").Get("details.url").Text()
		if want := loginURL(n.loginAddr) + "/accounts?connect=" + server + ".tracker&"; !strings.HasPrefix(link, want) {
			t.Errorf("got the link %q, want %s…", link, want)
		}
	}
}

var filledInput = regexp.MustCompile(`<input [^>]*name="([^"]+)" value="([^"]*)"`)

// signIn submits the provider's forms and the consent page as they come, and returns the code.
func signIn(t testing.TB, address string) string {
	t.Helper()
	jar, err := cookiejar.New(nil)
	harness.Must(t, err)
	browser := &http.Client{Jar: jar, Timeout: testbed.Patience, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if strings.HasPrefix(next.URL.String(), callback) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	resp, err := browser.Get(address)
	for range 5 {
		harness.Must(t, err)
		page, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if back, _ := resp.Location(); back != nil && back.Query().Has("code") {
			return back.Query().Get("code")
		} else if resp.StatusCode != http.StatusOK {
			t.Fatalf("%s answered %d %v: %s", resp.Request.URL, resp.StatusCode, back, page)
		}
		form := url.Values{"login": {"clerk"}, "password": {"any"}, "decision": {"allow"}}
		for _, input := range filledInput.FindAllStringSubmatch(string(page), -1) {
			form.Add(input[1], html.UnescapeString(input[2]))
		}
		resp, err = browser.PostForm(resp.Request.URL.String(), form)
	}
	t.Fatal("the sign-in does not end")
	return ""
}
