package login

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// tracker is a site before an API that asks a provider whose each token is.
type tracker struct {
	*accountSite
	provider *harness.Provider

	mu sync.Mutex
	// changes has a line for each effect, such as "ana@there POST /notes/a".
	changes []string
	checked int
	// fault, if set, is how the API answers in the place of serve.
	fault func(r *http.Request, serve func())
}

func newTracker(t *testing.T, front *front, more settings) *tracker {
	t.Helper()
	tr := &tracker{provider: backendProvider(t)}
	api := httptest.NewServer(tr)
	t.Cleanup(api.Close)
	client := func() settings {
		id, secret := tr.provider.Register(t, front.url+"/login/accounts/tracker/callback")
		return settings{"id": id, "secret": secret}
	}
	all := settings{"login.access_ttl": "1h", "write.lease": "2s", "login.accounts.tracker": settings{
		"issuer": tr.provider.URL, "client": settings{"read": client(), "write": client()},
		"scopes": noteScopes, "parameters": settings{"prompt": "consent"},
	}}
	maps.Copy(all, more)
	tr.accountSite = newAccountSite(t, front, fixture(t, "tracker.yaml"), api.URL, all)
	return tr
}

func (tr *tracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tr.mu.Lock()
	fault := tr.fault
	tr.mu.Unlock()
	if fault == nil {
		tr.answer(w, r)
		return
	}
	fault(r, func() { tr.answer(w, r) })
}

// answer repeats the token, as a careless API might.
func (tr *tracker) answer(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	who, err := tr.provider.Holder(cmp.Or(token, "none"))
	tr.mu.Lock()
	defer tr.mu.Unlock()
	switch {
	case err != nil:
		w.WriteHeader(http.StatusBadGateway)
	case r.URL.Path == "/version":
	case who == "":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method != http.MethodGet:
		tr.changes = append(tr.changes, who+" "+r.Method+" "+r.URL.Path)
	case r.URL.Path != "/user" && !slices.Contains(tr.changes, who+" POST "+r.URL.Path):
		w.WriteHeader(http.StatusNotFound)
	}
	fmt.Fprintf(w, `{"who":%q,"echo":%q}`, who, token)
}

func (tr *tracker) setFault(fault func(r *http.Request, serve func())) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.fault = fault
}

// wantChanges checks the effects since it was last called, in any order.
func (tr *tracker) wantChanges(t *testing.T, want ...string) {
	t.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	got := slices.Sorted(slices.Values(tr.changes[tr.checked:]))
	tr.checked = len(tr.changes)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the API made the changes %q, want %q", got, want)
	}
}

// user is a person whose application is signed in to one server, and whose account is connected for it.
type user struct {
	person
	*agent
}

func (tr *tracker) reader(t *testing.T, name string) user {
	t.Helper()
	p := newPerson(t, name)
	u := user{p, tr.signIn(t, p, tr.Read)}
	u.connect(u.whoami(), atProvider)
	return u
}

func (tr *tracker) writer(t *testing.T, name string) user {
	t.Helper()
	p := newPerson(t, name)
	u := user{p, tr.signIn(t, p, tr.Write)}
	u.connect(u.write("tracker_note", "first"), atProvider)
	return u
}

func (u user) in(t *testing.T) user { return user{u.person.in(t), u.agent} }

func (u user) whoami() harness.Reply { return u.call("tracker_whoami", `{}`) }

func (u user) wantThemselves(reply harness.Reply) {
	u.t.Helper()
	reply.Result(u.t).Want(u.t, "who", harness.JSONf("%q", u.there()))
}

// write has the text as its key too.
func (u user) write(tool, text string) harness.Reply {
	return u.call(tool, harness.JSONf(`{"text":%q,"idempotency_key":%[1]q}`, text))
}

// reconnect is for a person who has disconnected.
func (u user) reconnect() {
	u.t.Helper()
	u.connect(u.write("tracker_note", "never"), atProvider)
}
