package login

import (
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// accountSite is a site whose tools act under people's own accounts.
type accountSite struct {
	*site
	// replies is all that clients were told, and traces all that the servers exported.
	replies, traces transcript
	servers         []*harness.Server
}

type transcript struct {
	mu    sync.Mutex
	parts []string
}

func (tr *transcript) add(part string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.parts = append(tr.parts, part)
}

func (tr *transcript) all() []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.parts)
}

func (tr *transcript) String() string { return strings.Join(tr.all(), "\n") }

func fixture(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	harness.Must(t, err)
	return string(text)
}

// newAccountSite starts the logins and a read server, with the services' BACKEND_URL.
func newAccountSite(t *testing.T, front *front, services, backend string, more settings) *accountSite {
	t.Helper()
	pages := testbed.FreeAddr(t)
	front.route(t, "approvals", "http://"+pages)
	options := loginOptions(t, settings{
		"write.approvals.url": front.url + "/approvals", "write.approvals.listen": pages,
		"read.accounts_secret.file": "read_accounts", "write.accounts_secret.file": "write_accounts",
	})
	maps.Copy(options.Settings, more)
	options.Services = services
	s := &accountSite{site: newSite(t, front, options)}
	s.WriteFile(t, "read_accounts", rand.Text()+rand.Text())
	s.WriteFile(t, "write_accounts", rand.Text()+rand.Text())

	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A server that is killed leaves half of one.
		s.traces.add(string(body))
	}))
	t.Cleanup(collector.Close)
	for _, role := range []*harness.Role{s.Read, s.Write, s.Login} {
		role.Env = append(role.Env, "BACKEND_URL="+backend, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=100")
	}
	s.logins = [2]*harness.Server{s.run(t, s.Login), s.run(t, s.Login)}
	front.route(t, "login", s.logins[0].URL, s.logins[1].URL)
	s.read = s.serve(t, "read", s.Read)
	return s
}

func (s *accountSite) run(t *testing.T, role *harness.Role) *harness.Server {
	t.Helper()
	server := role.Start(t)
	s.servers = append(s.servers, server)
	return server
}

// serve starts the one replica that the front then sends a path to.
func (s *accountSite) serve(t *testing.T, path string, role *harness.Role) *harness.Server {
	t.Helper()
	server := s.run(t, role)
	s.front.route(t, path, server.URL)
	return server
}

func (s *accountSite) setAccessTTL(t *testing.T, ttl string) {
	t.Helper()
	s.restartLogins(t, settings{"login.access_ttl": ttl})
	s.servers = append(s.servers, s.logins[:]...)
}

// wantKeptSecret looks for the backend's tokens, once a span of the tool has been exported.
func (s *accountSite) wantKeptSecret(t *testing.T, tool string, tokens []string) {
	t.Helper()
	testbed.Eventually(t, "a span of "+tool, func() bool { return strings.Contains(s.traces.String(), tool) })
	places := map[string]string{"a reply": s.replies.String(), "a trace": s.traces.String(), "the chain": fmt.Sprint(s.Records(t))}
	for _, server := range s.servers {
		places["the log of "+server.URL] = server.Output()
	}
	if tokens = slices.DeleteFunc(tokens, func(token string) bool { return token == "" }); len(tokens) == 0 {
		t.Fatal("the backend gave no token")
	}
	for place, text := range places {
		if slices.ContainsFunc(tokens, func(token string) bool { return strings.Contains(text, token) }) {
			t.Errorf("%s holds a token of the backend's", place)
		}
	}
}

// agent is an application that a person has signed in to one server.
type agent struct {
	site   *accountSite
	client client
	tokens harness.JSON
}

func (s *accountSite) newClient(t *testing.T, server *harness.Role) client {
	t.Helper()
	c := s.register(t, "Sample assistant", callback(t))
	c.resource = server.URL
	return c
}

func (s *accountSite) signIn(t *testing.T, p person, server *harness.Role) *agent {
	t.Helper()
	c := s.newClient(t, server)
	return &agent{s, c, c.signIn(t, p)}
}

func (a *agent) callAt(url, tool string, arguments harness.JSON) harness.Reply {
	reply := harness.Client{URL: url, Token: a.tokens.Get("access_token").Text()}.Call(tool, arguments)
	a.site.replies.add(string(reply.Body))
	return reply
}

func (a *agent) call(tool string, arguments harness.JSON) harness.Reply {
	return a.callAt(a.client.resource, tool, arguments)
}

// operation returns how the write with that idempotency key stands.
func (a *agent) operation(t *testing.T, key string) harness.JSON {
	t.Helper()
	return a.call("postern_get_operation", harness.JSONf(`{"idempotency_key":%q}`, key)).Result(t)
}

func (a *agent) await(t *testing.T, key, status string) {
	t.Helper()
	testbed.Eventually(t, key+" to be "+status, func() bool { return a.operation(t, key).Get("status").Text() == status })
}

// linkIn returns the link of an error with that code.
func linkIn(t *testing.T, reply harness.Reply, code string) string {
	t.Helper()
	link := reply.Error(t, code).Get("details.url").Text()
	if link == "" {
		t.Fatalf("there is no link in %s", reply.Body)
	}
	return link
}

// connect follows the link in a reply. allow takes the person through the backend's own pages.
func (p person) connect(reply harness.Reply, allow func(person)) {
	p.t.Helper()
	p.connectAt(linkIn(p.t, reply, "connection_required"), allow)
}

func (p person) connectAt(link string, allow func(person)) {
	p.t.Helper()
	p.SignIn(link, p.name)
	p.Follow(chromedp.Click(chromedp.CSS("button[name=connect]")))
	allow(p)
	p.WantText("is connected for")
}

// there is a person's name at a backend's provider, which is not the one that they sign in with.
func (p person) there() string { return p.name + "@there" }

func atProvider(p person) {
	p.t.Helper()
	p.PassProvider(http.StatusOK, p.there())
}

func (p person) openAccounts(s *accountSite) {
	p.t.Helper()
	p.SignIn(s.Login.URL+"/accounts", p.name)
	p.WantText("Your accounts")
}

// disconnect removes an account, such as "write.tracker", on the person's page.
func (p person) disconnect(s *accountSite, account string) {
	p.t.Helper()
	p.openAccounts(s)
	p.Follow(chromedp.Click(chromedp.CSS(`button[name=disconnect][value="` + account + `"]`)))
	p.WantText("Not connected")
}

func (p person) approve(link string, outcome string) {
	p.t.Helper()
	p.SignIn(link, p.name)
	p.Press("Approve")
	p.AwaitText(outcome)
}

// backendProvider is where people have their accounts. It is the test's own.
func backendProvider(t *testing.T) *harness.Provider {
	t.Helper()
	return harness.StartProviderWith(t, harness.ProviderOptions{Scopes: []string{"notes:read", "notes:write"}, OpaqueTokens: true, RotateRefreshTokens: true})
}

var noteScopes = settings{"read": []string{"notes:read"}, "write": []string{"notes:write"}}

func grantsOf(t *testing.T, provider *harness.Provider, p person) []harness.Grant {
	t.Helper()
	return slices.DeleteFunc(provider.Grants(t), func(g harness.Grant) bool { return g.Person != p.there() })
}

func newestGrant(t *testing.T, provider *harness.Provider, p person) harness.Grant {
	t.Helper()
	grants := grantsOf(t, provider, p)
	return grants[len(grants)-1]
}

func tokensOf(t *testing.T, provider *harness.Provider) (tokens []string) {
	t.Helper()
	for _, grant := range provider.Grants(t) {
		tokens = append(tokens, grant.AccessToken, grant.RefreshToken)
	}
	return tokens
}

// awaitExpiry waits until the provider has turned down a person's newest token for a whole second,
// since it counts in those and Postern does not.
func awaitExpiry(t *testing.T, provider *harness.Provider, p person) {
	t.Helper()
	token := newestGrant(t, provider, p).AccessToken
	testbed.Eventually(t, "the token of "+p.name+" to expire", func() bool {
		holder, err := provider.Holder(token)
		harness.Must(t, err)
		return holder == ""
	})
	time.Sleep(time.Second)
}
