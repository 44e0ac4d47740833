package command_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// tracker is an API that is its own OAuth provider. A token names the scope that it
// was given for, and a refresh token works once.
type tracker struct {
	*httptest.Server

	mu                  sync.Mutex
	issued, stale       int
	refreshes, requests int
	unspent             map[string]string
}

func newTracker(t *testing.T) *tracker {
	p := &tracker{unspent: map[string]string{}}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	t.Setenv("TRACKER_SECRET", "tracker-secret")
	return p
}

func (p *tracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token"}`, p.URL)
	case "/authorize":
		answer := url.Values{"state": {r.FormValue("state")}, "code": {strings.ReplaceAll(r.FormValue("scope"), " ", "+")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	case "/token":
		scope := r.FormValue("code")
		if presented := r.FormValue("refresh_token"); presented != "" {
			scope, p.refreshes = p.unspent[presented], p.refreshes+1
			delete(p.unspent, presented)
		}
		if scope == "" {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		p.issued++
		p.unspent[fmt.Sprint("refresh-", p.issued)] = scope
		fmt.Fprintf(w, `{"access_token":"%d/%s","token_type":"Bearer","expires_in":3600,"refresh_token":"refresh-%[1]d"}`, p.issued, scope)
	default:
		var number int
		var scope string
		p.requests++
		if _, err := fmt.Sscanf(r.Header.Get("Authorization"), "Bearer %d/%s", &number, &scope); err != nil || number <= p.stale {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"scope":%q}`, scope)
	}
}

func (p *tracker) endAccessTokens() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stale = p.issued
}

func (p *tracker) want(t *testing.T, what string, count *int, want int) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if *count != want {
		t.Errorf("the tracker got %d %s, want %d", *count, what, want)
	}
}

func (p *tracker) service(account string) string {
	return `  tracker:
    type: http
    url: ` + p.URL + `
    credentials:
      me: {account: ` + account + `}
    read:
      look: {does: Look., credential: me, http: {path: /look}, returns: {fields: [scope]}}
    write:
      edit: {does: Edit., credential: me, http: {method: POST, path: /edit}, returns: {fields: [scope]}}
`
}

func (p *tracker) login() string {
	return `login:
  accounts:
    tracker:
      authorize_url: ` + p.URL + `/authorize
      token_url: ` + p.URL + `/token
      client: {id: postern, secret: {env: TRACKER_SECRET}}
      scopes: {read: [looking], write: [editing]}
`
}

func (p *tracker) catalog() string { return p.login() + "services:\n" + p.service("tracker") }

// connectBy follows the link in an answer, and signs in under the name that the form suggests.
func connectBy(t *testing.T, answer string) *visitor {
	t.Helper()
	link := regexp.MustCompile(`http://[\d.:]+/login/accounts\?connect=([\w.]+)&for=\w+`).FindStringSubmatch(answer)
	if link == nil || !strings.Contains(answer, "connection_required") {
		t.Fatalf("got no link to connect in:\n%s", answer)
	}
	form := visit(link[0])
	wantText(t, form.page, `name="name" value="developer"`)
	done := form.submit("name=developer").submit("connect=" + link[1])
	wantText(t, done.page, "is connected")
	return done
}

func TestDevKeepsConnectionsThroughARestart(t *testing.T) {
	newSandbox(t)
	p := newTracker(t)
	write(t, "postern.yaml", p.catalog())
	stack, stop := startDev(t, anyPort)
	if got, want := stack.Accounts.RedirectURIs["tracker"], stack.Accounts.Page+"/tracker/callback"; got != want {
		t.Errorf("got the redirect URI %s, want %s", got, want)
	}
	connectBy(t, call(t, stack.Read, "tracker_look", "{}"))
	connectBy(t, call(t, stack.Write, "tracker_edit", "{}"))
	p.want(t, "requests before anyone connected", &p.requests, 0)
	stop()

	stack, _ = startDev(t, anyPort)
	wantText(t, call(t, stack.Read, "tracker_look", "{}"), `"scope":"looking"`)
	wantText(t, call(t, stack.Write, "tracker_edit", "{}"), `"scope":"editing"`)
}

func TestDevTakesAnAccountThatIsAddedWhileItRuns(t *testing.T) {
	newSandbox(t)
	p := newTracker(t)
	newNotes(t, bothTools)
	stack := startByHand(t)
	added := p.login() + bothTools + p.service("tracker")
	reloadWith(t, stack, added)
	connectBy(t, call(t, stack.Write, "tracker_edit", "{}"))
	reloadWith(t, stack, strings.Replace(added, "edit:", "change:", 1))
	wantText(t, call(t, stack.Write, "tracker_change", "{}"), `"scope":"editing"`)
}

func TestDevNamesTheRedirectURIToWhoeverHasNoClientYet(t *testing.T) {
	newSandbox(t)
	write(t, "postern.yaml", newTracker(t).catalog())
	t.Setenv("TRACKER_SECRET", "")
	addr := testbed.FreeAddr(t)
	_, stderr := run(t, 1, "dev", "--listen", addr)
	wantText(t, stderr, "TRACKER_SECRET is unset", "http://"+addr+"/login/accounts/tracker/callback")
}

// None of the production secrets is there.
func TestDevConnectsTheProviderLikeAnyOtherAccount(t *testing.T) {
	newSandbox(t)
	p := newTracker(t)
	write(t, "postern.yaml", `login:
  url: https://mcp.example.com/login
  redis: {env: POSTERN_TEST_UNSET}
  secret: {file: keys/login_secret}
  provider: {url: `+p.URL+`, client: {id: postern, secret: {env: TRACKER_SECRET}}}
read: {url: https://mcp.example.com/read/mcp, accounts_secret: {file: keys/read_accounts}}
services:
`+p.service("provider"))
	addr := testbed.FreeAddr(t)
	guide, _ := serveUntil(t, "Ctrl-C", "dev", "--listen", addr)
	wantText(t, guide, "you connect `account: provider` as you do any other", "redirect URI http://"+addr+"/login/callback")
	answer, _ := run(t, 1, "call", "tracker_look")
	connectBy(t, answer)
	answer, _ = run(t, 0, "call", "tracker_look")
	wantText(t, answer, "email+openid+profile")
}

const trackerTests = `tests:
  - {name: real, calls: [{tool: tracker_look, expect: result.scope == "looking"}]}
  - {name: pretended, calls: [{tool: tracker_edit, replies: [{json: {scope: none}}]}]}
`

const lookLine = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"tracker_look"}}` + "\n"

func TestCallTestAndStdioUseTheAccountsOfDev(t *testing.T) {
	newSandbox(t)
	p := newTracker(t)
	write(t, "postern.yaml", p.catalog()+trackerTests)
	_, stop := startDev(t, anyPort)
	answer, next := run(t, 1, "call", "tracker_look")
	wantText(t, next, "start 'postern dev -c postern.yaml', open the link and sign in as developer")
	report, _ := run(t, 1, "test")
	wantText(t, report, "has not connected the tool's account", "1 passed, 1 failed")
	line, _ := runWithInput(t, lookLine, 0, "stdio")
	wantText(t, line, "connection_required", "only while `postern dev` serves")
	connectBy(t, answer)
	stop()

	run(t, 0, "test")
	answer, _ = run(t, 0, "call", "tracker_look")
	line, _ = runWithInput(t, lookLine, 0, "stdio")
	wantText(t, answer, "looking")
	wantText(t, line, "looking")
	for _, args := range [][]string{{"call", "tracker_look", "--subject", "other"}, {"call", "tracker_edit"}} {
		answer, _ = run(t, 1, args...)
		wantText(t, answer, "connection_required")
	}
	p.want(t, "requests", &p.requests, 3)
}

func TestWhatReachesNoAccountNeedsNoneOfItsSecrets(t *testing.T) {
	newSandbox(t)
	p := newTracker(t)
	t.Setenv("TRACKER_SECRET", "")
	newNotes(t, p.login()+bothTools+p.service("tracker")+trackerTests)
	run(t, 0, "tools")
	run(t, 0, "test", "--run", "pretended")
	run(t, 0, "call", "notes_add_note", "text=hello")
	_, stderr := run(t, 1, "ops", "resolve", "op_none", "--as", "failed", "--reason", "I looked.")
	wantText(t, stderr, "op_none")
}

func TestDevAndACallShareOneRefreshToken(t *testing.T) {
	newSandbox(t)
	p := newTracker(t)
	write(t, "postern.yaml", p.catalog())
	stack, _ := startDev(t, anyPort)
	page := connectBy(t, call(t, stack.Read, "tracker_look", "{}"))

	// A 401 has the token refreshed, and the next call gets the new one.
	p.endAccessTokens()
	run(t, 1, "call", "tracker_look")
	answer, _ := run(t, 0, "call", "tracker_look")
	wantText(t, answer, "looking")
	p.endAccessTokens()
	wantText(t, call(t, stack.Read, "tracker_look", "{}"), "unavailable")
	wantText(t, call(t, stack.Read, "tracker_look", "{}"), "looking")
	p.want(t, "refreshes", &p.refreshes, 2)

	page.submit("disconnect=read.tracker")
	answer, _ = run(t, 1, "call", "tracker_look")
	wantText(t, answer, "connection_required")
}

func TestAClientOfDevStaysSignedInThroughARestart(t *testing.T) {
	newSandbox(t)
	newNotes(t, bothTools+"        scope: add\n")
	addr := testbed.FreeAddr(t)
	stack, stop := startDev(t, "--listen", addr)
	refresh := signInToRefresh(t, stack.Write.URL, "decision=allow&scope=add")
	stop()
	startDev(t, "--listen", addr)
	http.DefaultClient.CloseIdleConnections()
	wantText(t, call(t, refresh(), "notes_add_note", addNote), `"status":"succeeded"`)
}
