package login

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestTwoPeopleActAsThemselvesAtAnUpstream(t *testing.T) {
	t.Parallel()
	provider := backendProvider(t)
	notebook, url := harness.StartNotebook(t, provider)
	s := newAccountSite(t, newFront(t), fixture(t, "notebook.yaml"), url, settings{
		"login.access_ttl": "1h", "login.accounts.notebook": settings{"mcp": url, "scopes": noteScopes},
	})
	s.serve(t, "write", s.Write)
	ana, ben := newPerson(t, "ana"), newPerson(t, "ben")
	reads, writes := map[string]*agent{}, map[string]*agent{}
	read := func(p, of person) harness.Reply {
		return reads[p.name].call("notebook_read", harness.JSONf(`{"of":%q}`, of.there()))
	}
	add := func(p person, text string) harness.Reply {
		return writes[p.name].call("notebook_add", harness.JSONf(`{"text":%q,"idempotency_key":%[1]q}`, text))
	}
	for _, p := range []person{ana, ben} {
		reads[p.name], writes[p.name] = s.signIn(t, p, s.Read), s.signIn(t, p, s.Write)
		p.connect(read(p, p), atProvider)
		p.connect(add(p, "of-"+p.name), atProvider)
		add(p, "of-"+p.name).Result(t)
	}

	clients := map[string]bool{}
	for i, grant := range provider.Grants(t) {
		if want := []string{"notes:read", "notes:write"}[i%2]; grant.Resource != url || grant.Scope != want || clients[grant.Client] {
			t.Errorf("grant %d is for %q at %q, want %q at %s and a client of its own", i, grant.Scope, grant.Resource, want, url)
		}
		clients[grant.Client] = true
	}

	var calls sync.WaitGroup
	replies := make([]harness.Reply, 20)
	for i := range replies {
		p := []person{ana, ben}[i%2]
		calls.Go(func() { replies[i] = read(p, p) })
	}
	calls.Wait()
	for i, reply := range replies {
		reply.Result(t).Want(t, "texts", []harness.JSON{`["of-ana"]`, `["of-ben"]`}[i%2])
		reply.Result(t).Want(t, "opened", replies[i%2].Result(t).Get("opened"))
	}
	if first := replies[0].Result(t).Get("opened"); first == replies[1].Result(t).Get("opened") {
		t.Errorf("both people are in session %s", first)
	}
	read(ben, ana).Error(t, "rejected")

	// The upstream's 401 comes in a session that is open.
	for _, grant := range grantsOf(t, provider, ana) {
		provider.Revoke(t, grant)
	}
	ana.connect(read(ana, ana), atProvider)
	read(ana, ana).Result(t).Want(t, "texts", `["of-ana"]`)
	ana.connect(add(ana, "again"), atProvider)
	add(ana, "again").Result(t)

	// An account that is connected in the place of another must not get its session.
	ana.disconnect(s, "write.notebook")
	other := newPerson(t, "ana")
	atWork := func(p person) { p.PassProvider(http.StatusOK, "ana@work") }
	other.connect(add(ana, "elsewhere"), atWork)
	add(ana, "elsewhere").Result(t)
	other.connectAt(s.Login.URL+"/accounts?connect=read.notebook", atWork)
	testbed.Eventually(t, "Ana to read as her other account", func() bool {
		reply := reads[ana.name].call("notebook_read", `{"of":"ana@work"}`)
		if reply.Code() != "" {
			reply.Error(t, "rejected")
		}
		return reply.Code() == ""
	})

	ben.disconnect(s, "write.notebook")
	publish := func() harness.Reply { return writes[ben.name].call("notebook_publish", `{"text":"approved"}`) }
	provider.SetAccessLifetime(t, 3*time.Second)
	ben.connect(publish(), atProvider)
	request := linkIn(t, publish(), "approval_required")
	provider.SetAccessLifetime(t, time.Hour)
	awaitExpiry(t, provider, ben)
	ana.approve(request, "The write succeeded")

	want := []string{"ana@there of-ana", "ben@there of-ben", "ana@there again", "ana@work elsewhere", "ben@there approved"}
	testbed.Eventually(t, "the last note", func() bool { return strings.Contains(notebook.Output(), " approved;") })
	var got []string
	for _, line := range regexp.MustCompile(`(?:note|stranger): (.*);`).FindAllStringSubmatch(notebook.Output(), -1) {
		got = append(got, line[1])
	}
	if !slices.Equal(got, want) {
		t.Errorf("the upstream saw %q, want %q", got, want)
	}
	s.wantKeptSecret(t, "notebook_publish", tokensOf(t, provider))
}
