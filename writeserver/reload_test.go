package writeserver_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver"
)

func (s *site) edit(t *testing.T, old, with string) {
	t.Helper()
	text, err := os.ReadFile(s.Catalog)
	must(t, err)
	if !strings.Contains(string(text), old) {
		t.Fatalf("the catalog has no %q", old)
	}
	s.WriteFile(t, "postern.yaml", strings.Replace(string(text), old, with, 1))
}

func TestApprovalsAndConfirmationsOutlastOnlyAReloadThatSparesTheirTool(t *testing.T) {
	d := newDepot(t)
	d.setStock(`{"lots":[{"id":1}]}`)
	confirmed := func(n int) string {
		asked := d.agent.Call(t.Context(), "depot_purge", fmt.Sprintf(`{"n":%d}`, n)).Want(t, "error.code", "confirmation_required")
		return fmt.Sprintf(`{"n":%d,"confirmation":%q}`, n, asked.Get("error.details.confirmation"))
	}
	first, second := confirmed(1), confirmed(2)
	spared, approved, pending := d.ask(t, "depot_ask", `{"n":1}`), d.ask(t, "depot_ask", `{"n":2}`), d.ask(t, "depot_ask", `{"n":3}`)

	d.edit(t, "None is left.", "Nothing is left.")
	must(t, d.server.Reload(t.Context()))
	d.agent.Call(t.Context(), "depot_purge", first).Want(t, "status", "succeeded")
	d.approve(t, spared)
	outcome(t, d.agent, spared, "").Want(t, "status", "succeeded")

	d.server.StopRunning()
	d.approve(t, approved)
	d.edit(t, "path: /changes}", "path: /changes, query: {all: 'yes'}}")
	must(t, d.server.Reload(t.Context()))
	d.agent.Call(t.Context(), "depot_purge", second).Want(t, "error.code", "confirmation_required")
	d.start(t)
	outcome(t, d.agent, approved, "").Want(t, "status", "not_run", "code", "stale")
	d.ask(t, "depot_ask", `{"n":2}`)
	wantRefusal(t, d.server.Queue().Decide(t.Context(), pending, d.boss, true, ""), "outdated")
	d.wantChanges(t, 2)
}

func TestANewSecretOrStoreNeedsARestart(t *testing.T) {
	d := newDepot(t)
	d.WriteFile(t, "secret", strings.Repeat("n", 32))
	d.edit(t, "/hook", "/other")
	d.edit(t, `  approvals: {url: "http://localhost/approvals", client: {id: pages}}`+"\n", "")
	err := d.server.Reload(t.Context())
	for _, key := range []string{"write.secret", "write.notify", "write.approvals.url"} {
		wantRefusal(t, err, "`"+key+"` has changed, which needs a restart")
	}
	d.agent.Call(t.Context(), "depot_guess", `{}`).Want(t, "status", "succeeded")
}

func TestAWriteThatEndsUnknownOnTheOldCatalogIsSettledByTheNew(t *testing.T) {
	d := newOffice(t, "lease: 100ms")
	finish := d.hold(t, d.agent, "office_looked_up", "a", `,"note":"hush"`)
	d.edit(t, "      looked_up:\n", "      renamed:\n")
	must(t, d.server.Reload(t.Context()))
	id := finish(http.StatusBadGateway).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	d.mu.Lock()
	d.visible = true
	d.mu.Unlock()
	d.awaitStatus(t, d.unknown(t, "keyed_change", "control", ""), "succeeded")
	d.operation(t, id).Want(t, "status", "unknown")

	d.edit(t, "      renamed:\n", "      looked_up:\n")
	must(t, d.server.Reload(t.Context()))
	d.awaitStatus(t, id, "succeeded")
	d.wantRequests(t, "a", 1)
}

func TestADomainLeavesAnothersUnknownAlone(t *testing.T) {
	d := newOffice(t, "lease: 100ms")
	serve := func(service string) {
		must(t, d.server.Close())
		options := d.options()
		options.Services = []string{service}
		server, err := writeserver.New(t.Context(), options)
		must(t, err)
		t.Cleanup(func() { _ = server.Close() })
		d.server, d.agent = server, d.client(t, server, login.Grant{Subject: "agent-1"})
	}
	serve("office")
	id := d.unknown(t, "office_looked_up", "a", `,"note":"hush"`)
	testbed.Eventually(t, "a look-up", func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.lookUps > 0
	})

	serve("keyed")
	d.awaitStatus(t, d.unknown(t, "keyed_change", "first", ""), "succeeded")
	d.mu.Lock()
	d.visible = true
	d.mu.Unlock()
	d.awaitStatus(t, d.unknown(t, "keyed_change", "second", ""), "succeeded")
	d.operation(t, id).Want(t, "status", "unknown")

	serve("office")
	d.awaitStatus(t, id, "succeeded")
	d.wantRequests(t, "a", 1)
}

func TestARetryThatAReloadMadeInvalidIsToldOfItsFirstCall(t *testing.T) {
	d := newDepot(t)
	first := d.agent.Call(t.Context(), "depot_refuse", `{"n":1,"idempotency_key":"k"}`).Want(t, "status", "succeeded").Get("operation_id")
	d.edit(t, "n: {type: integer, default: 0}", "n: {type: integer, default: 0, maximum: 0}")
	must(t, d.server.Reload(t.Context()))
	d.agent.Call(t.Context(), "depot_refuse", `{"n":1,"idempotency_key":"k"}`).Want(t, "error.code", "duplicate_suspected", "error.operation_id", first)
	d.agent.Call(t.Context(), "depot_refuse", `{"n":2}`).Want(t, "error.code", "invalid_arguments")
	d.wantChanges(t, 1)
}
