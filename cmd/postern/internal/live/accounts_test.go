package live_test

import (
	"cmp"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/live"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/loginserver"
)

const (
	readSecret, writeSecret = "the-read-servers-own-" + secret + "-1", "the-write-servers-own-" + secret + "-2"
	tokenRoute              = "/login/accounts/token"
	byURLs                  = "authorize_url: ORIGIN/crm/authorize, token_url: ORIGIN/token"
	crmClient               = ", client: {id: crm, secret: right-secret}"

	withAccounts = `login:
  url: ORIGIN/login
  redis: REDIS
  secret: a-secret-for-the-login-of-32-bytes
  provider: {url: ORIGIN/idp, client: {id: postern, secret: right-secret}}
  accounts: {crm: {` + byURLs + crmClient + `, scopes: {read: [see], write: [change]}}}
read: {url: ORIGIN/read/mcp, accounts_secret: ` + readSecret + `}
write: {url: ORIGIN/write/mcp, accounts_secret: ` + writeSecret + `, redis: {env: UNSET}, secret: {env: UNSET}, audit: {store: {env: UNSET}, signing_key: {env: UNSET}}}
services:
  crm:
    type: http
    url: ORIGIN/crm
    credentials: {me: {account: crm}}
    read: {me: {does: Read., credential: me, http: {path: /me}}}
    write: {add: {does: Add., credential: me, http: {method: POST, path: /deals}}}
`
)

// addAccounts gives the world a provider for them, and an MCP server that it protects.
func (w *world) addAccounts() {
	w.addLogin()
	w.routes["/read/mcp"], w.routes["/crm/mcp"] = answer(503, nil), answer(401, nil)
	w.routes["/.well-known/oauth-protected-resource/crm/mcp"] = answer(200, object{"resource": w.origin + "/crm/mcp", "authorization_servers": []string{w.origin + "/idp"}})
	w.metadata["id_token_signing_alg_values_supported"] = []string{"EdDSA"}
	w.routes["/authorize"] = func(rw http.ResponseWriter, r *http.Request) {
		if r.FormValue("prompt") == "none" {
			redirect(r.FormValue("redirect_uri")+"?error=login_required")(rw, r)
		}
	}
	w.routes["/crm/authorize"] = func(rw http.ResponseWriter, r *http.Request) {
		if back := w.origin + "/login/accounts/crm/callback"; r.FormValue("redirect_uri") != back || r.Form.Has("prompt") {
			answer(400, nil)(rw, r)
		} else if scope := r.FormValue("scope"); scope != "see" && scope != "change" {
			redirect(back+"?error=invalid_scope")(rw, r)
		}
	}
}

func TestAccounts(t *testing.T) {
	t.Parallel()
	redis, nowhere := testbed.Redis(t).URL(), "http://"+testbed.FreeAddr(t)
	twice := func(finding string) string { return finding + ", " + finding }
	const issuer, mcp = "issuer: ORIGIN/idp", "mcp: ORIGIN/crm/mcp"
	type edit = []string
	inside := func(address string) edit {
		return edit{"  redis: REDIS", "  internal: {url: " + address + "}\n  redis: REDIS"}
	}
	for name, test := range map[string]struct {
		// account takes the place of its URLs and client. checked and served are pairs of old and new text, for the check and for postern-login.
		account         string
		checked, served edit
		route           http.HandlerFunc
		registers       bool
		want, words     string
	}{
		"sound":              {words: "takes the write server's secret, for crm"},
		"a missing secret":   {checked: edit{readSecret, "{file: absent}"}, want: "unchecked setting-missing", words: "read.accounts_secret was not"},
		"a short secret":     {checked: edit{readSecret, secret}, want: "error accounts-secret", words: "needs 32"},
		"one secret":         {checked: edit{writeSecret, "{file: copy}"}, want: "error accounts-secret", words: "both servers have one"},
		"another secret":     {served: edit{writeSecret, writeSecret + "0"}, want: "error accounts-secret", words: "refuses the write server's"},
		"swapped secrets":    {served: edit{readSecret, writeSecret, writeSecret, readSecret}, want: twice("error accounts-secret"), words: "the other server's"},
		"an older catalog":   {served: edit{"account: crm", "account: provider"}, want: twice("error accounts-route"), words: "does not keep the account crm"},
		"not routed":         {route: http.NotFound, want: twice("error accounts-route"), words: "answers 404"},
		"a proxy's login":    {route: answer(401, "sign in"), want: twice("error accounts-route"), words: "no login of its own"},
		"for servers alone":  {route: answer(403, nil), want: twice("unchecked accounts-route"), words: "where the server runs"},
		"internal":           {checked: inside("ORIGIN"), served: inside("ORIGIN"), words: "takes the write server's secret, for crm"},
		"internal, unknown":  {served: inside("ORIGIN"), want: twice("error accounts-route"), words: "answers 404"},
		"internal, far away": {checked: inside(nowhere), want: twice("unchecked accounts-route"), words: "where the server runs"},
		"login down":         {route: answer(502, nil), want: twice("unchecked accounts-route"), words: "502"},
		"of signing in":      {checked: edit{"account: crm", "account: provider"}, served: edit{"account: crm", "account: provider"}, words: "secret, for provider"},
		"a page":             {account: byURLs + crmClient, want: twice("unchecked provider-redirect"), words: "/login/accounts/crm/callback"},
		"a wrong scope":      {account: byURLs + crmClient, checked: edit{"[see]", "[sea]"}, want: "error provider-request, unchecked provider-redirect", words: "invalid_scope"},
		"a wrong client":     {account: issuer + ", client: {read: {id: a, secret: right-secret}, write: {id: b, secret: wrong-secret}}", want: "error provider-secret", words: "the write client of the account crm"},
		"no client's secret": {checked: edit{crmClient, ", client: {id: crm, secret: {file: absent}}"}, want: "unchecked setting-missing", words: "knows the read client"},
		"no such issuer":     {account: "issuer: ORIGIN/other" + crmClient, want: "error account-provider", words: "404"},
		"issuer down":        {account: "issuer: " + nowhere + crmClient, want: "unchecked account-provider", words: "does not answer"},
		"its URLs down":      {account: strings.ReplaceAll(byURLs, "ORIGIN", nowhere) + crmClient, want: twice("unchecked provider-redirect, unchecked provider-secret")},
		"MCP":                {account: mcp, registers: true, words: "/crm/mcp offers registration"},
		"MCP, by hand":       {account: mcp + ", " + issuer + crmClient, words: "/crm/mcp knows the write client"},
		"MCP, other issuer":  {account: mcp + ", issuer: ORIGIN/other" + crmClient, want: "error account-provider", words: "not the account's `issuer`"},
		"MCP, closed":        {account: mcp, want: "error account-provider", words: "by hand"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, dir := newWorld(t), t.TempDir()
			if w.addAccounts(); test.registers {
				w.metadata["registration_endpoint"] = w.origin + "/register"
			}
			save := func(name, text string) string {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
				return filepath.Join(dir, name)
			}
			version := func(name string, changes edit) string {
				text := strings.NewReplacer(changes...).Replace(strings.Replace(withAccounts, byURLs+crmClient, cmp.Or(test.account, issuer+crmClient), 1))
				return save(name, strings.NewReplacer("ORIGIN", w.origin, "REDIS", redis).Replace(text))
			}
			save("copy", readSecret)
			login := must(loginserver.New(t.Context(), loginserver.Options{Catalog: version("served.yaml", test.served), Logger: slog.New(slog.DiscardHandler)}))
			defer login.Close()
			if w.routes[tokenRoute] = test.route; test.route == nil {
				w.routes[tokenRoute] = login.Handler().ServeHTTP
			}
			if internal := login.InternalHandler(); internal != nil {
				w.routes["/accounts/token"] = internal.ServeHTTP
			}
			w.start(http.NotFoundHandler())

			report := live.Check(t.Context(), must(catalog.Load(catalog.Source{File: version("checked.yaml", test.checked)})), "")
			const always = "unchecked backend-per-caller, unchecked server-down, unchecked server-down, "
			wantFindings(t, report, strings.TrimSuffix(always+test.want, ", "), test.words)
			if text := encode(report); strings.Contains(text, secret) || strings.Contains(text, "wrong-secret") || strings.Contains(text, "right-secret") {
				t.Errorf("the report holds a secret: %s", text)
			}
		})
	}
}
