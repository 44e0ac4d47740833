package writeserver_test

import (
	"crypto/ed25519"
	"database/sql"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

// wantNotice takes the next notice, which must be of a type and about a request, and have the names and values given.
func (d *depot) wantNotice(t *testing.T, kind, id string, namesAndValues ...string) {
	t.Helper()
	testbed.Eventually(t, "the notice "+kind, func() bool { return len(d.notices) > 0 })
	var notice struct {
		Type, Link string
		Data       map[string]string
	}
	body := <-d.notices
	must(t, json.Unmarshal([]byte(body), &notice, json.MatchCaseInsensitiveNames(true)))
	if notice.Type != kind || notice.Data["approval_id"] != id || notice.Link != "http://localhost/approvals/requests/"+id || strings.Contains(body, "hush") {
		t.Fatalf("got %s, want %s about %s, with its link and no secret", body, kind, id)
	}
	for pair := range slices.Chunk(namesAndValues, 2) {
		if got := notice.Data[pair[0]]; got != pair[1] {
			t.Errorf("got the %s %q in %s, want %q", pair[0], got, kind, pair[1])
		}
	}
}

func (d *depot) wantNoMoreNotices(t *testing.T, servers ...*writeserver.Server) {
	t.Helper()
	for _, server := range append(servers, d.server) {
		must(t, server.Close())
	}
	if len(d.notices) > 0 {
		t.Errorf("got the notice %s", <-d.notices)
	}
}

// startWith starts one more replica, with YAML laid over the `write` section.
func (d *depot) startWith(t *testing.T, write string) *writeserver.Server {
	t.Helper()
	options := d.options()
	name, _, _ := strings.Cut(write, ":")
	lines := slices.DeleteFunc(strings.SplitAfter(string(options.Overrides), "\n"), func(line string) bool { return strings.HasPrefix(line, "  "+name+":") })
	options.Overrides = []byte(strings.Join(lines, "") + "  " + write + "\n")
	server, err := writeserver.New(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func TestEachStepOfARequestIsAnnouncedOnceAndMasked(t *testing.T) {
	d := newDepot(t)
	second := d.start(t)
	note := strings.Repeat("hush", 200)
	arguments := `{"n":7,"note":"` + note + `"}`
	id := d.ask(t, "depot_ask", arguments)
	d.ask(t, "depot_ask", arguments)
	d.wantNotice(t, "approval.requested", id, "tool", "depot_ask", "caller", "agent", "summary", "Send 7 with [masked].", "reason", "")
	must(t, second.Queue().Decide(t.Context(), id, d.boss, false, "Not "+note+"."))
	d.wantNotice(t, "approval.denied", id, "approver", "boss", "reason", "Not [masked].", "summary", "Send 7 with [masked].")

	id = d.ask(t, "depot_ask", `{"n":1}`)
	must(t, d.server.Queue().Withdraw(t.Context(), id, tool.Caller{Issuer: d.IssuerURL, Subject: "agent"}))
	d.wantNotice(t, "approval.requested", id)
	d.wantNotice(t, "approval.withdrawn", id, "approver", "")

	id = d.ask(t, "depot_ask_two", `{}`)
	d.approve(t, id)
	must(t, second.Queue().Decide(t.Context(), id, tool.Caller{Issuer: d.IssuerURL, Subject: "deputy", Groups: d.boss.Groups}, true, ""))
	d.wantNotice(t, "approval.requested", id, "approvals", "0 of 2")
	d.wantNotice(t, "approval.partly_approved", id, "approver", "boss", "approvals", "1 of 2")
	d.wantNotice(t, "approval.approved", id, "approver", "deputy", "approvals", "2 of 2")
	d.wantNotice(t, "approval.succeeded", id, "status", "succeeded", "summary", "Run depot_ask_two.")

	id = d.ask(t, "depot_ask_for_stock", `{}`)
	d.setStock(`{"left":2}`)
	d.approve(t, id)
	d.wantNotice(t, "approval.requested", id)
	d.wantNotice(t, "approval.approved", id, "approvals", "")
	d.wantNotice(t, "approval.not_run", id, "code", "stale", "reason", "What this call acts on has changed since the request was made, so it did nothing.")

	for _, end := range []struct {
		status       int32
		kind, result string
	}{{http.StatusBadRequest, "approval.failed", "failed"}, {http.StatusBadGateway, "operation.unknown", "unknown"}} {
		d.status.Store(end.status)
		id = d.ask(t, "depot_ask", `{"n":2,"note":"hush-hush"}`)
		d.approve(t, id)
		d.wantNotice(t, "approval.requested", id)
		d.wantNotice(t, "approval.approved", id)
		d.wantNotice(t, end.kind, id, "status", end.result, "summary", "Send 2 with [masked].")
	}
	d.wantNoMoreNotices(t, second)
	d.wantUnrecorded(t, "hush")
}

func TestAPlainWriteOwesNoNotice(t *testing.T) {
	d := newDepot(t)
	d.agent.Call(t.Context(), "depot_ship", `{}`).Want(t, "status", "succeeded")
	d.wantNoMoreNotices(t)
	if records, export := d.chain(t); len(records) != 3 || strings.Contains(export[strings.Index(export, "\n"):], "notice") {
		t.Errorf("got the records %s, want the catalog, and then an intent and an outcome with no word of a notice", export)
	}
}

func TestOnlyWhatAServerWithTheWebhookRecordsIsAnnouncedThere(t *testing.T) {
	d := newDepot(t)
	silent := d.startWith(t, "notify: null")
	d.client(t, silent, login.Grant{Subject: "agent"}).Call(t.Context(), "depot_ask", `{"n":1}`).Want(t, "error.code", "approval_required")
	d.restart(t, "s", "p")
	otherDomain := d.startWith(t, "url: http://localhost/other/mcp")

	id := d.ask(t, "depot_ask", `{"n":2}`)
	d.wantNotice(t, "approval.requested", id)
	must(t, otherDomain.Queue().Decide(t.Context(), id, d.boss, false, "No."))
	d.wantNotice(t, "approval.denied", id)
	d.restart(t, "s", "p")
	d.wantNoMoreNotices(t, silent, otherDomain)

	records, _ := d.chain(t)
	var channels []string
	for _, record := range records {
		if record.Event == audit.Notified {
			channels = append(channels, record.Marks[0])
		}
	}
	if len(channels) != 2 || channels[0] == channels[1] {
		t.Errorf("got progress on %q, want one for each domain", channels)
	}
}

func TestNoticesOutlastAPruneAndAnErasure(t *testing.T) {
	d := newDepot(t)
	catalog, err := os.ReadFile(d.Catalog)
	must(t, err)
	must(t, os.WriteFile(d.Catalog, []byte(strings.Replace(string(catalog), "count: 2}", "count: 2, expires: 1s}", 1)), 0o600))
	d.restart(t, "s", "p")
	id := d.ask(t, "depot_ask_two", `{"n":1}`)
	d.wantNotice(t, "approval.requested", id)
	d.wantNoMoreNotices(t)

	// The prune takes the record of how far the notices have come.
	d.prune(t)
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	d.server = d.startWith(t, "notify: {url: "+down.URL+", format: slack}")
	d.agent = d.client(t, d.server, login.Grant{Subject: "agent"})
	id = d.ask(t, "depot_ask", `{"n":2}`)
	d.wantNoMoreNotices(t)

	db, err := sql.Open("sqlite", filepath.Join(d.Dir, "audit.db"))
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "DELETE FROM postern_audit_parts WHERE name IN ('caller', 'reason')")
	must(t, err)
	d.server = d.start(t)
	d.wantNotice(t, "approval.requested", id, "caller", "", "summary", "", "tool", "depot_ask")
	d.wantNoMoreNotices(t)
}

func (d *depot) prune(t *testing.T) {
	pem, err := os.ReadFile(filepath.Join(d.Dir, "audit.pem"))
	must(t, err)
	key, err := audit.ParsePrivateKey(pem)
	must(t, err)
	chain, err := audit.Open(t.Context(), audit.Options{Store: "sqlite:" + filepath.Join(d.Dir, "audit.db"), SigningKey: key})
	must(t, err)
	defer chain.Close()
	testbed.Eventually(t, "the checkpoint to be alone, once the request has expired", func() bool {
		_, err = chain.Prune(t.Context(), audit.PruneOptions{Before: time.Now(), Verify: audit.VerifyOptions{Keys: []ed25519.PublicKey{key.Public().(ed25519.PublicKey)}}})
		must(t, err)
		records, _ := d.chain(t)
		return len(records) == 1
	})
}
