package pages_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestPausingAndResumingWithDoubleClicks(t *testing.T) {
	s := newSite(t, pagesURL)
	request := s.ask(`"payment_id":7731`)
	pause := url.Values{"kind": {"caller"}, "name": {" support@example.com"}, "reason": {"It <b>loops</b>."}}
	s.signIn(staff("lead", "finance")).submit("/pauses", pause).want(http.StatusForbidden, "For operators only")
	b := s.signIn(staff("oncall", "sre", "finance"))
	b.submit("/pauses", url.Values{"kind": {"tool"}, "name": {"refund"}, "reason": {"Kept."}}).want(http.StatusConflict, "Not recorded.", "Kept.", "No write is paused.")
	b.submit("/pauses", url.Values{"kind": {"all"}}).want(http.StatusConflict, "Say why.")
	b.submit("/pauses", pause)
	id := b.submit("/pauses", pause).want(http.StatusOK, "In force 1", "the caller support@example.com", "It <b>loops</b>.").without("Not recorded").find(`name="resume" value="(\d+)"`)
	s.payout(200, "p1").Want(t, "error.code", "paused")
	s.signIn(staff("lead", "finance")).submit(request, decision("approve", ""))
	testbed.Eventually(t, "the page to say why", func() bool { return strings.Contains(b.get(request).text(), "An operator has paused this caller") })
	s.wantRefunds(0)

	resume := url.Values{"resume": {id}, "reason": {"Mended."}}
	b.submit("/pauses", resume)
	b.submit("/pauses", resume).want(http.StatusOK, "No write is paused.").without("Not recorded")
	s.payout(200, "p1").Want(t, "status", "succeeded")
	b.get("/audit?event=pause").want(http.StatusOK, "Pause of the caller support@example.com", "Mended.")

	// The old form does not lift a new pause.
	b.submit("/pauses", pause)
	b.submit("/pauses", resume).want(http.StatusOK, "In force 1")
}
