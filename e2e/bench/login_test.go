//go:build bench

package bench

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
)

// The usual sizes, and how often each visit to the login is made.
const usualGroups, usualScopes, usualSignIns, loginVisits = 20, 20, 10, 100

func visitLogin(t *testing.T, w *world, r *report) {
	timeVisits(t, w, r, loginVisits, func(t *testing.T, scale int) []visit {
		const back, secret = "http://127.0.0.1/back", "the-agents-secret"
		services := "services: {crm: {type: http, url: " + w.apiURL + ", credentials: {me: {account: provider}}, read: {\n"
		var scopes []string
		for i := range usualScopes * scale {
			scopes = append(scopes, fmt.Sprint("crm:read_", i))
			services += fmt.Sprintf("  get_%d: {does: Get a record., scope: %q, credential: me, http: {path: /}},\n", i, scopes[i])
		}
		provider := signintest.New(t)
		d := harness.Deploy(t, harness.Options{Services: services + "}}}", Provider: w.provider, Login: true, AuditStore: "unused", RedisURL: "unused", Settings: map[string]any{
			"login.provider.url": provider.URL, "login.provider.client": map[string]string{"id": signintest.ClientID, "secret": signintest.ClientSecret},
			"login.id_jag": true, "login.clients.agent": map[string]any{"secret": secret, "redirect_uris": []string{back}},
			"login.allow": `"finance" in caller.groups`, "auth.grants": []map[string]any{{"if": `"finance" in caller.groups`, "scopes": scopes}},
			"read.accounts_secret": map[string]string{"file": "keys/read_accounts"},
		}})
		login, read, at := d.Login.Start(t), d.Read.Start(t), d.Login.URL
		accountsSecret, err := os.ReadFile(filepath.Join(d.Dir, "keys", "read_accounts"))
		harness.Must(t, err)

		// Each browser stops at every redirect, so that the steps of a sign-in are timed apart.
		browsers, tokens := make([]*visitor, loginVisits), make([]harness.JSON, loginVisits)
		for i := range browsers {
			browsers[i] = newVisitor(t)
			browsers[i].client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		}
		person := func(i int) signintest.Claims {
			return describe(provider, fmt.Sprint("person-", i/(usualSignIns*scale)), usualGroups*scale)
		}
		agent, verifier := newVisitor(t), oauth2.GenerateVerifier()
		grant := func(i int, form url.Values) {
			form.Set("client_id", "agent")
			form.Set("client_secret", secret)
			agent.open(at+"/token", form, `"access_token"`)
			tokens[i] = agent.last.Body
		}
		ping := func(i int) {
			harness.Client{URL: read.URL, Token: tokens[i].Get("access_token").Text(), HTTP: &agent.client}.Initialize().WantStatus(t, http.StatusOK)
		}
		config := oauth2.Config{ClientID: "agent", RedirectURL: back, Scopes: scopes, Endpoint: oauth2.Endpoint{AuthURL: at + "/authorize"}}
		consent := make([]string, loginVisits)
		return []visit{
			{"`/authorize`", login, func(i int) {
				browsers[i].open(config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", read.URL)), nil, provider.URL)
			}},
			{"the return from the provider", login, func(i int) {
				person(i)
				browsers[i].open(provider.Visit(t, browsers[i].next()).String(), nil, "/consent")
				consent[i] = browsers[i].next()
			}},
			{"the consent page", login, func(i int) { browsers[i].open(consent[i], nil, scopes[len(scopes)-1]) }},
			{"Allow", login, func(i int) { browsers[i].open(consent[i], browsers[i].form("decision", "allow"), back+"?code=") }},
			{"redeeming a code", login, func(i int) {
				answer, _ := url.ParseQuery(strings.TrimPrefix(browsers[i].next(), back+"?"))
				grant(i, url.Values{"grant_type": {"authorization_code"}, "code": answer["code"], "code_verifier": {verifier}})
			}},
			{"a refresh", login, func(i int) {
				person(i)
				grant(i, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {tokens[i].Get("refresh_token").Text()}})
			}},
			{"an ID-JAG grant", login, func(i int) {
				claims := signintest.Claims{
					"iss": provider.URL, "aud": at, "client_id": "agent", "resource": read.URL, "scope": strings.Join(scopes, " "),
					"jti": rand.Text(), "iat": time.Now().Unix(), "exp": time.Now().Add(time.Minute).Unix(),
				}
				maps.Copy(claims, person(i))
				grant(i, url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {signintest.Sign(t, provider.Key(), "oauth-id-jag+jwt", claims)}})
			}},
			{"a request with a new token", read, ping},
			{"a request with a cached token", read, ping},
			{"lending a person's token to a server", login, func(int) {
				form := url.Values{"account": {"provider"}, "subject": {"person-0"}}
				server := http.Client{Transport: bearer(strings.TrimSpace(string(accountsSecret)))}
				harness.PostFormWith(&server, at+"/accounts/token", form).WantStatus(t, http.StatusOK).Body.Want(t, "access_token", `"opaque"`)
			}},
			{"the page of a person's accounts", login, func(int) { agent.open(at+"/accounts", nil, "Active") }},
			{"the login's keys", login, func(int) { agent.open(at+"/keys", nil, "ES256") }},
		}
	})
}

// bearer adds a token to each request.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}
