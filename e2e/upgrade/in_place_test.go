package upgrade_test

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// upgrade is a site, and what the released servers left there.
type upgrade struct {
	*site
	server *harness.Server
	// clerk's token has its groups in the order that the released server saw, and shuffled's in another.
	clerk, shuffled harness.Client

	calls                        []call
	operations                   map[string]string // by order
	proof, confirmation, waiting string
	anchor                       string
	edited                       bool
}

// call is one that the released server answered so.
type call struct {
	tool      string
	arguments harness.JSON
	answer    string
}

func TestAnUpgradeInPlace(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.ReleasedSource(t), map[string]any{"write.lease": "4s", "write.wait": "200ms"})
	u := &upgrade{site: s, operations: map[string]string{}}
	approver := browser.NewTab(t)
	u.useTheReleasedServers(t, approver)
	if t.Failed() {
		return
	}
	u.start(t, u.Write.StartUnready)

	t.Run("until the owner has run audit.sql, nothing changes", u.waitsForTheOwner)
	u.runAuditSQL(t, todaysSource)
	u.server.Await(t, "/readyz", func() bool { return u.server.Probe("/readyz") == http.StatusOK })

	t.Run("retries are known", u.knowsRetries)
	t.Run("locks hold", u.holdsLocks)
	t.Run("proofs and confirmations count", u.takesProofsAndConfirmations)
	t.Run("requests are approved", func(t *testing.T) { u.approves(t, approver.In(t)) })
	t.Run("unknown writes settle", u.settles)
	t.Run("the budget is spent", func(t *testing.T) { want(t, u.clerk, "api_credit", `{"order":"more","cents":1}`, "over_budget") })

	u.restartOnAnEditedCatalog(t)
	t.Run("retries are known after an edit", u.knowsRetries)
	t.Run("locks hold after an edit", u.holdsLocks)
	t.Run("the budget is spent after an edit", u.refundsOnlyWhatFailed)
	t.Run("the chain verifies", u.verifies)
	u.api.wantNoRepeat(t)
}

func (u *upgrade) start(t *testing.T, start func(testing.TB) *harness.Server) {
	u.server = start(t)
	u.clerk, u.shuffled = u.server.As(t, clerk("a", "b", "c")), u.server.As(t, clerk("c", "a", "b"))
}

func (u *upgrade) useTheReleasedServers(t *testing.T, approver *browser.Tab) {
	u.proof = prove(t, u.Read.Released(t).Start(t), 1)
	u.start(t, u.Write.Released(t).Start)
	u.calls = []call{
		{"api_pay", `{"order":"paid","card":"4242-4242","idempotency_key":"paid"}`, "succeeded"},
		{"api_pay", `{"order":"Paid","cents":100,"idempotency_key":"spelled-out"}`, "succeeded"},
		{"api_post", `{"order":"posted","cents":5,"idempotency_key":"posted"}`, "succeeded"},
		{"api_share", `{"order":"shared","idempotency_key":"shared"}`, "succeeded"},
		{"api_refund", harness.JSONf(`{"order":"refunded","proof":%q,"idempotency_key":"refunded"}`, u.proof), "succeeded"},
		{"api_pay", `{"order":"lost-Pay","card":"4242-4242"}`, "outcome_unknown"},
		{"api_pay", `{"order":"lost-keyed","idempotency_key":"lost"}`, "outcome_unknown"},
		{"api_post", `{"order":"lost-post"}`, "outcome_unknown"},
		{"api_post", `{"order":"lost-spelled-out","cents":100}`, "outcome_unknown"},
		{"api_share", `{"order":"lost-share"}`, "outcome_unknown"},
		{"api_refund", harness.JSONf(`{"order":"lost-refund","proof":%q}`, u.proof), "outcome_unknown"},
	}
	for _, c := range append([]call{
		{"api_credit", `{"order":"bad-credit","cents":13}`, "invalid_arguments"},
		{"api_credit", `{"order":"credited","cents":60}`, "succeeded"},
		{"api_credit", `{"order":"lost-credit","cents":40}`, "outcome_unknown"},
		{"api_credit", `{"order":"more","cents":1}`, "over_budget"},
		{"api_ship", `{"order":"lost-ship"}`, "outcome_unknown"},
		{"shop_book", `{"order":"cut"}`, "outcome_unknown"},
	}, u.calls...) {
		u.operations[c.arguments.Get("order").Text()] = want(t, u.clerk, c.tool, c.arguments, c.answer)
	}
	ask := func(order string) string {
		return u.clerk.Call("api_grant", harness.JSONf(`{"order":%q}`, order)).Error(t, "approval_required").Get("details.url").Text()
	}
	u.waiting = ask("waiting")
	approver.SignIn(ask("approved"), "finance-1")
	approver.Press("Approve")
	u.confirmation = u.clerk.Call("api_close", `{"order":"closed"}`).Error(t, "confirmation_required").Get("details.confirmation").Text()
	u.operations["lost-send"] = want(t, u.clerk, "keyed_send", `{"order":"lost-send"}`, "outcome_unknown")

	// The server dies in the middle of two writes.
	u.clerk.Go("api_share", `{"order":"hung"}`)
	u.clerk.Go("shop_book", `{"order":"held","idempotency_key":"held"}`)
	testbed.Eventually(t, "both writes to be at their backends", func() bool {
		return u.api.count("hung") == 1 && u.Database.Query(t, "SELECT query FROM pg_stat_activity WHERE wait_event = 'PgSleep'") != ""
	})
	u.server.Kill(t)
	u.Database.Query(t, "DELETE FROM barrier; ALTER TABLE postern_receipts DROP CONSTRAINT never_void")
	for _, line := range u.server.Logs(t) {
		if line.Get("msg").Text() == "audit head" {
			u.anchor = line.Get("anchor").Text()
		}
	}
	testbed.Eventually(t, "the chain's last connection to end", func() bool {
		return u.query(t, "SELECT pid FROM pg_stat_activity WHERE usename = 'postern_recorder'") == ""
	})
}

func prove(t *testing.T, read *harness.Server, customer int) string {
	t.Helper()
	return read.As(t, clerk()).Call("shop_verify", harness.JSONf(`{"customer":%d}`, customer)).Result(t).Get("proof").Text()
}

func (u *upgrade) waitsForTheOwner(t *testing.T) {
	u.server.AwaitLog(t, "recovery cannot finish")
	if got := u.server.Probe("/readyz"); got != http.StatusServiceUnavailable {
		t.Errorf("/readyz gave %d", got)
	}
	u.server.AwaitLog(t, "not ready", "postern_audit_parts", "deploy/sql/audit.sql")
	want(t, u.clerk, "api_pay", `{"order":"early"}`, "unavailable")
	u.server.AwaitLog(t, "unavailable", "deploy/sql/audit.sql")

	if got := u.query(t, `SELECT count(*) FROM postern_audit WHERE record NOT LIKE '{"v":1,%'`); got != "0" || u.api.count("early") != 0 {
		t.Errorf("the chain gained %s records, and the API had %d effects", got, u.api.count("early"))
	}
	u.Database.Want(t, "SELECT count(*) FROM postern_receipts WHERE voided = 1", "0")
}

func (u *upgrade) knowsRetries(t *testing.T) {
	if kind, _ := answer(u.shuffled.Call("api_share", `{"order":"hung"}`)); kind != "in_progress" && kind != "outcome_unknown" {
		t.Errorf("the write whose server died got %s", kind)
	}
	for _, client := range []harness.Client{u.shuffled, u.clerk} {
		for _, c := range u.calls {
			// A replay records the call anew, which would hide how the released record fares after an edit.
			if order := c.arguments.Get("order").Text(); (order == "Paid" || order == "posted") && !u.edited {
				continue
			}
			wanted := strings.Replace(c.answer, "succeeded", "deduplicated", 1)
			if got, earlier := want(t, client, c.tool, c.arguments, wanted), u.operations[c.arguments.Get("order").Text()]; got != earlier {
				t.Errorf("%s %.60s: got the operation %q, want %s", c.tool, c.arguments, got, earlier)
			}
		}
	}
	u.clerk.Call("api_pay", u.calls[0].arguments).Result(t).Want(t, "result.done", `"paid"`)
	want(t, u.clerk, "api_pay", `{"order":"paid","card":"4242-4242"}`, "duplicate_suspected")
	want(t, u.clerk, "api_pay", `{"order":"paid","card":"1111-1111","idempotency_key":"paid"}`, "key_conflict")
	want(t, u.clerk, "api_post", `{"order":"lost-post","idempotency_key":"a new key"}`, "outcome_unknown")
}

func (u *upgrade) holdsLocks(t *testing.T) {
	colleague := clerk()
	colleague.Subject = "colleague"
	want(t, u.server.As(t, colleague), "api_pay", `{"order":"lost-Pay","cents":1}`, "busy")
}

func (u *upgrade) takesProofsAndConfirmations(t *testing.T) {
	read := u.Read.Start(t)
	same, other := prove(t, read, 1), prove(t, read, 2)
	want(t, u.clerk, "api_refund", harness.JSONf(`{"order":"lost-refund","proof":%q}`, same), "outcome_unknown")
	want(t, u.clerk, "api_refund", harness.JSONf(`{"order":"refunded","proof":%q,"idempotency_key":"refunded"}`, other), "key_conflict")
	want(t, u.clerk, "api_refund", harness.JSONf(`{"order":"proved","proof":%q}`, u.proof), "succeeded")
	for proof, shown := range map[string]harness.JSON{same: `"refunded"`, other: ""} {
		asked := harness.JSONf(`{"idempotency_key":"refunded","proof":%q}`, proof)
		u.clerk.Call("postern_get_operation", asked).Result(t).Want(t, "result.done", shown)
	}

	closed := want(t, u.clerk, "api_close", harness.JSONf(`{"order":"closed","confirmation":%q}`, u.confirmation), "succeeded")
	want(t, u.clerk, "api_close", harness.JSONf(`{"order":"closed","confirmation":%q,"repeat_of":%q}`, u.confirmation, closed), "confirmation_required")
}

func (u *upgrade) approves(t *testing.T, approver *browser.Tab) {
	u.clerk.Call("api_grant", `{"order":"waiting"}`).Error(t, "approval_required").Want(t, "details.url", harness.JSONf("%q", u.waiting))
	approver.Open(u.pages + "/")
	approver.WantText("Grant waiting.")
	approver.Open(u.waiting)
	approver.Press("Approve")
	for _, order := range []string{"waiting", "approved"} {
		granted := want(t, u.clerk, "api_grant", harness.JSONf(`{"order":%q}`, order), "succeeded")
		want(t, u.clerk, "api_grant", harness.JSONf(`{"order":%q,"repeat_of":%q}`, order, granted), "approval_required")
	}
}

func (u *upgrade) settles(t *testing.T) {
	u.api.mended.Store(true)
	for asked, status := range map[harness.JSON]string{
		harness.JSONf(`{"operation_id":%q}`, u.operations["lost-send"]): "succeeded",
		harness.JSONf(`{"operation_id":%q}`, u.operations["lost-ship"]): "succeeded",
		harness.JSONf(`{"operation_id":%q}`, u.operations["cut"]):       "failed",
		`{"idempotency_key":"held"}`:                                    "succeeded",
	} {
		testbed.Eventually(t, string(asked)+" to be "+status, func() bool {
			return u.clerk.Call("postern_get_operation", asked).Result(t).Get("status").Text() == status
		})
	}
	want(t, u.clerk, "keyed_send", `{"order":"lost-send"}`, "duplicate_suspected")
	want(t, u.clerk, "shop_book", `{"order":"held","idempotency_key":"held"}`, "deduplicated")
	u.Database.Want(t, "SELECT name FROM bookings", "held")
}

func (u *upgrade) restartOnAnEditedCatalog(t *testing.T) {
	edits := []string{
		"default: 100", "default: 200",
		"It was declined.", `"It was declined for ${caller.email}."`,
		`"It bounced for ${caller.email}."`, "It bounced.",
		"args.cents*1", "args.cents  *  1",
	}
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(services, edit[0]) {
			t.Fatalf("the catalog lacks %q", edit[0])
		}
	}
	u.server.Stop(t, syscall.SIGTERM)
	u.SetServices(t, strings.NewReplacer(edits...).Replace(services))
	u.start(t, u.Write.Start)
	u.edited = true
}

func (u *upgrade) refundsOnlyWhatFailed(t *testing.T) {
	want(t, u.clerk, "api_credit", `{"order":"more","cents":1}`, "over_budget")
	testbed.Eventually(t, "the unknown credit's deadline to pass", func() bool {
		exit := u.Postern(t, "ops", "resolve", u.operations["lost-credit"], "--as", "failed", "--reason", "It was taken back.")
		return exit.Status == 0 || !strings.Contains(exit.Failed(t), "may still be sent")
	})
	want(t, u.clerk, "api_credit", `{"order":"more","cents":41}`, "over_budget")
	want(t, u.clerk, "api_credit", `{"order":"more","cents":40}`, "succeeded")
	want(t, u.clerk, "api_credit", `{"order":"yet more","cents":1}`, "over_budget")
}

func (u *upgrade) verifies(t *testing.T) {
	u.server.Stop(t, syscall.SIGTERM)
	if got := u.query(t, "SELECT DISTINCT substr(record, 1, 6) FROM postern_audit ORDER BY 1"); got != `{"v":1`+"\n"+`{"v":2` {
		t.Errorf("the records begin with %q, want both formats", got)
	}
	u.Write.Env = append(u.Write.Env, "AUDIT_DSN="+u.postgres.DSN("postern_auditor", u.audit))
	u.WriteFile(t, "export.jsonl", u.Postern(t, "audit", "export").Succeeded(t))
	for _, from := range []string{"-c=postern.yaml", "--file=export.jsonl"} {
		report := harness.JSON(u.Postern(t, "audit", "verify", "--key", "keys/audit.pub", "--anchor", u.anchor, "--json", from).Succeeded(t))
		report.Want(t, "truncation_checked", "true")
		report.Want(t, "records", harness.JSON(u.query(t, "SELECT max(seq) FROM postern_audit")))
	}
}
