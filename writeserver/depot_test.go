package writeserver_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

// depot is a site in front of an API whose previews a test can script.
type depot struct {
	*site
	server *writeserver.Server
	agent  *rig.Client
	// boss may approve.
	boss tool.Caller

	// stock gives the body of each preview.
	stock atomic.Pointer[func() string]
	// status is what changes are answered with, if not 204.
	status, changes atomic.Int32
	notices         chan string
}

func newDepot(t *testing.T) *depot {
	t.Helper()
	d := &depot{notices: make(chan string, 100)}
	api := httptest.NewServer(http.HandlerFunc(d.serve))
	t.Cleanup(api.Close)
	catalog, err := os.ReadFile("testdata/depot.yaml")
	must(t, err)
	d.site = newSite(t, strings.ReplaceAll(string(catalog), "API_URL", api.URL))
	d.WriteFile(t, "proof_key", strings.Repeat("k", 32))
	d.boss = tool.Caller{Issuer: d.IssuerURL, Subject: "boss", Groups: []string{"finance"}}
	d.setStock(`{"left":1}`)
	d.restart(t, "s", "p")
	return d
}

// restart takes the letters that the secret and the previous one are made of.
func (d *depot) restart(t *testing.T, secret, previous string) {
	t.Helper()
	if d.server != nil {
		must(t, d.server.Close())
	}
	d.WriteFile(t, "secret", strings.Repeat(secret, 32))
	d.WriteFile(t, "previous", strings.Repeat(previous, 32))
	d.server = d.start(t)
	d.agent = d.client(t, d.server, login.Grant{Subject: "agent"})
}

func (d *depot) serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/stock":
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, (*d.stock.Load())())
	case "/changes":
		d.changes.Add(1)
		w.WriteHeader(cmp.Or(int(d.status.Load()), http.StatusNoContent))
	case "/token":
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"exchanged-token","token_type":"Bearer","issued_token_type":"urn:ietf:params:oauth:token-type:access_token"}`)
	case "/hook":
		body, _ := io.ReadAll(r.Body)
		d.notices <- string(body)
	}
}

func (d *depot) setStock(body string) { d.stock.Store(new(func() string { return body })) }

func (d *depot) reader(t *testing.T, groups ...string) *rig.Client {
	t.Helper()
	server, err := readserver.New(t.Context(), readserver.Options{Catalog: d.Catalog, Overrides: d.options().Overrides, Logger: d.Logger})
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return d.Client(t, server.Handler(), login.Grant{Subject: "agent", Groups: groups, Audience: rig.ReadURL, Scopes: []string{"depot:read"}})
}

// ask makes a call that needs approval, and returns its request.
func (d *depot) ask(t *testing.T, tool, arguments string) string {
	t.Helper()
	return d.agent.Call(t.Context(), tool, arguments).Want(t, "error.code", "approval_required").Get("error.details.approval_id")
}

func (d *depot) approve(t *testing.T, id string) {
	t.Helper()
	must(t, d.server.Queue().Decide(t.Context(), id, d.boss, true, ""))
}

// outcome waits for a request's write to end, or for the request to.
func outcome(t *testing.T, agent *rig.Client, id, more string) rig.Answer {
	t.Helper()
	return agent.Call(t.Context(), "postern_get_operation", fmt.Sprintf(`{"approval_id":%q,"wait":25%s}`, id, more))
}

func (d *depot) wantChanges(t *testing.T, want int32) {
	t.Helper()
	if got := d.changes.Load(); got != want {
		t.Fatalf("the API got %d changes, want %d", got, want)
	}
}

func (d *depot) wantUnrecorded(t *testing.T, secret string) {
	t.Helper()
	_, export := d.chain(t)
	for line := range strings.Lines(export + d.Logs()) {
		if strings.Contains(line, secret) {
			t.Errorf("the chain or the log shows %q: %s", secret, line)
		}
	}
}
