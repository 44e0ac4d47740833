package pages_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver"
)

func finding(outcome, reason string) url.Values {
	return url.Values{"outcome": {outcome}, "reason": {reason}}
}

func TestOnlyTheRuleAdmitsOperators(t *testing.T) {
	const rule = `operators: '"sre" in approver.groups'`
	for _, other := range []string{"", `operators: '"root" in approver.groups'`, "operators: approver.claims.absent == 1"} {
		b := newSite(t, pagesURL, rule, other).signIn(staff("lead", "sre", "finance"))
		b.get("/").without("Audit trail")
		for _, route := range []string{"/unknown", "/operations/x", "/audit"} {
			b.get(route).want(http.StatusForbidden, "operators only")
		}
		b.submit("/operations/x", finding("failed", "Looked.")).want(http.StatusForbidden)
	}
}

func TestAnOperatorSettlesAnUnknownUnderTheirOwnName(t *testing.T) {
	s := newSite(t, pagesURL)
	id := s.payout(http.StatusBadGateway, "po_1").Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	b, route := s.signIn(staff("oncall", "sre")), "/operations/"+id
	b.get("/unknown").want(http.StatusOK, "To settle 1", id)
	b.get(route).want(http.StatusOK, "payout po_1", "running", "unknown", "Settle")
	b.get("/operations/none").want(http.StatusNotFound)
	b.submit("/operations/none", finding("failed", "Looked.")).want(http.StatusNotFound)
	b.submit(route, finding("running", "Looked.")).want(http.StatusConflict, "Choose whether", "Looked.")
	b.submit(route, finding("failed", " ")).want(http.StatusConflict, "Say what you found")
	b.submit(route, finding("failed", strings.Repeat("é", 1001))).want(http.StatusConflict, "Shorten it")
	testbed.Eventually(t, "the deadline to pass", func() bool {
		return b.submit(route, finding("succeeded", "It is on the statement.")).StatusCode == http.StatusOK
	})
	b.submit(route, finding("succeeded", "It is on the statement.")).want(http.StatusOK, "Settled by oncall@example.com").without("Not recorded")
	s.signIn(staff("other", "sre")).submit(route, finding("succeeded", "Seen.")).want(http.StatusConflict, "oncall@example.com settled it before you")
	b.get("/audit").want(http.StatusOK, "2 succeeded 0 not executed 0 failed 0 unknown")
	b.get("/audit?tool=bank_send_payout").want(http.StatusOK, "1 succeeded 0 not executed")
	b.get("/audit?status=running").want(http.StatusOK, "No record matches", "The chain").without("Writes by outcome")
	b.get("/audit?status=unknown").want(http.StatusOK, "No record matches")
	b.submit(route, finding("failed", "No.")).want(http.StatusConflict, "already settled", "Settled by oncall@example.com", "It is on the statement.").without("<textarea")
	b.get("/unknown").want(http.StatusOK, "No outcome is unknown")
	b.get("/audit?event=resolved").want(http.StatusOK, "Decided by oncall@example.com subject oncall at "+s.issuer.URL)
	s.agent.Call(t.Context(), "postern_get_operation", fmt.Sprintf(`{"operation_id":%q}`, id)).Want(t, "status", "succeeded")
}

func TestTheTrailFiltersPagesAndCounts(t *testing.T) {
	s := newSite(t, pagesURL)
	for i := range 30 {
		s.ask(fmt.Sprintf(`"payment_id":2,"note":"%d"`, i%15))
		s.agent.Call(t.Context(), "billing_verify_customer", fmt.Sprintf(`{"idempotency_key":"check-number-%d"}`, i))
	}
	b := s.signIn(staff("oncall", "sre"))
	records := func(p page) int { return strings.Count(p.want(http.StatusOK).html, `class="seq"`) }
	total := records(b.get("/audit?event=outcome"))
	b.get("/audit").want(http.StatusOK, fmt.Sprintf("%d succeeded 0 not executed 0 failed 0 unknown", total))
	first := b.get("/audit?tool=billing_verify_customer")
	second := b.get(first.find(`rel="next" href="/approvals([^"]+)"`)).without(`rel="next"`)
	if got := records(first) + records(second); records(first) != 50 || got != 62 || total != 31 {
		t.Errorf("the pages have %d records, of %d writes; want 62, of 31", got, total)
	}
	today := time.Now().UTC()
	for query, want := range map[string]int{
		"status=pending&caller=+Support@Example.com":                      15,
		"status=pending&to=" + today.Format(time.DateOnly):                15,
		"from=" + today.AddDate(0, 0, 1).Format(time.DateOnly):            0,
		"operation=" + first.find(`href="/approvals/operations/([^"]+)"`): 2,
		"caller=%00": 0,
	} {
		if got := records(b.get("/audit?" + query)); got != want {
			t.Errorf("%s finds %d records, want %d", query, got, want)
		}
	}
	for _, query := range []string{"from=yesterday", "to=2026-13-01", "before=-1", "before=99999999999999999999"} {
		b.get("/audit?"+query).want(http.StatusBadRequest, "filter cannot be read")
	}
}

func (b *browser) awaitVerdict(verdict string) {
	b.t.Helper()
	testbed.Eventually(b.t, "the verdict "+verdict, func() bool { return strings.Contains(b.get("/audit").text(), "The chain "+verdict) })
}

func TestARotatedKeyIsNeitherTamperingNorVerified(t *testing.T) {
	s := newSite(t, pagesURL)
	b := s.signIn(staff("oncall", "sre"))
	b.awaitVerdict("Verified")
	must(t, s.server.Close())
	private, _, err := audit.GenerateKey()
	must(t, err)
	s.WriteFile(t, "audit.pem", string(private))
	s.restart()
	s.ask(`"payment_id":2`)
	b.awaitVerdict("Needs another key")

	catalog, err := os.ReadFile(s.Catalog)
	must(t, err)
	must(t, os.WriteFile(s.Catalog, []byte(strings.Replace(string(catalog), "write:\n", "write:\n  audit: {previous_keys: [{file: old.pub}]}\n", 1)), 0o600))
	s.WriteFile(t, "old.pub", "no key")
	if _, err := writeserver.New(t.Context(), s.options()); err == nil || !strings.Contains(err.Error(), ":2:") {
		t.Errorf("got %v, want an error at the key's line", err)
	}
	s.WriteFile(t, "old.pub", string(s.PublicKey))
	s.restart()
	b.awaitVerdict("Verified")
}

func TestAChangedChainDoesNotVerify(t *testing.T) {
	for name, change := range map[string]string{
		"edited": `UPDATE postern_audit SET tool = 'other' WHERE seq = 1`,
		"cut":    `DELETE FROM postern_audit WHERE seq > 1; DELETE FROM postern_audit_marks WHERE seq > 1`,
		"wiped":  `DELETE FROM postern_audit; DELETE FROM postern_audit_marks`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, pagesURL)
			b := s.signIn(staff("oncall", "sre"))
			b.awaitVerdict("Verified")
			s.SQLite(t, "audit.db", change)
			b.awaitVerdict("Does not verify")
		})
	}
}
