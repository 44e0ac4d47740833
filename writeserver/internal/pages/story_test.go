package pages_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

func TestAStoryIsPagedFilteredAndErased(t *testing.T) {
	s := newSite(t, pagesURL, "      refund_payment:\n", "      refund_payment:\n        about: {customer: proof.customer_id}\n",
		"      send_payout:\n", "      send_payout:\n        about: {customer: args.payout}\n        duplicates: false\n")
	for range 26 {
		s.payout(200, "7")
	}
	s.ask(`"payment_id":7731`)
	s.agent.Token = s.issuer.sign(claims{"sub": "other", "aud": rig.WriteURL, "client_id": "kiosk", "scope": "write"}, nil)
	s.payout(200, "8").Want(t, "status", "succeeded")
	b := s.signIn(staff("oncall", "sre"))

	for _, order := range []string{"", "&order=newest"} {
		first := b.get("/story?about=customer%3D7" + order).want(http.StatusOK)
		next := strings.ReplaceAll(first.find(`rel="next" href="/approvals([^"]+)"`), "&amp;", "&")
		second := b.get(next).want(http.StatusOK).without(`rel="next"`, "Alder")
		if got := fmt.Sprint(strings.Count(first.html, ", record "), strings.Count(second.html, ", record "), strings.Count(first.html, ">Arguments<")); got != "50 2 25" {
			t.Errorf("%q: got %s, want 50 records and then 2, with each call's arguments once", order, got)
		}
	}
	b.get("/story?about=cus_1042").want(http.StatusOK, "pending", "Before", "Alder Bay Logistics")
	b.get("/story?about=customer%3Dnobody").want(http.StatusOK, "No record names them")
	for _, query := range []string{"", "about=7&past=x"} {
		b.get("/story?"+query).want(http.StatusBadRequest, "filter cannot be read")
	}
	for query, want := range map[string]int{
		"about=customer%3Dcus_1042&event=approval": 1, "about=7&event=intent": 26, "about=%00": 0, "client=kiosk": 2, "code=approval_required": 1, "client=kiosk&code=forbidden": 0,
	} {
		if got := strings.Count(b.get("/audit?"+query).want(http.StatusOK).html, `class="seq"`); got != want {
			t.Errorf("%s finds %d records, want %d", query, got, want)
		}
	}

	operation := b.get("/audit?event=outcome").find(`href="/approvals(/operations/[^"]+)"`)
	b.get(operation).want(http.StatusOK, "About customer 8").without("erased")
	db, err := sql.Open("sqlite", filepath.Join(s.Dir, "audit.db"))
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "PRAGMA busy_timeout = 60000; DELETE FROM postern_audit_parts")
	must(t, err)
	b.get("/audit?event=approval").want(http.StatusOK, "customer erased", "Caller erased", "Reason erased", "Arguments erased", "Before erased").without("/story")
	b.get(operation).want(http.StatusOK, "Caller erased", "customer erased").without("empty text")
}
