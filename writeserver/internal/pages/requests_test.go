package pages_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver"
)

func decision(choice, reason string) url.Values {
	return url.Values{"decision": {choice}, "reason": {reason}}
}

func TestAnApprovalOnThePageRunsTheWriteOnce(t *testing.T) {
	s := newSite(t, pagesURL)
	route, b := s.ask(`"payment_id":7731`), s.signIn(staff("lead", "finance", "sre"))
	b.get("/").want(http.StatusOK, "Waiting for you 1", "Refund 184000 cents to Alder Bay Logistics").find(`href="/approvals(` + route + `)"`)
	b.get(route).want(http.StatusOK, "pending", "support@example.com", "payment_id 7731", "customer_id cus_1042", "invoice INV-20418", "Expires in 23 hours", "Deny Approve").
		without("hidden characters")
	b.submit(route, decision("approve", "")).want(http.StatusOK, "Approved by lead@example.com", "Nothing has run yet").without("<textarea")
	b.submit(route, decision("deny", "No.")).want(http.StatusConflict, "already approved")
	s.wantRefunds(0)
	id := s.refund(`"payment_id":7731`).Want(t, "status", "succeeded").Get("operation_id")
	s.wantRefunds(1)
	b.get(route).want(http.StatusOK, "spent", id)
	b.get("/").want(http.StatusOK, "Nothing is waiting")
	b.get("/audit?status=approved").want(http.StatusOK, "Decided by lead@example.com")
}

func TestWhoMayNotDecideIsToldWhyOrShownNothing(t *testing.T) {
	s := newSite(t, pagesURL)
	route := s.ask(`"payment_id":7731`)
	requester := s.signIn(staff("support", "finance"))
	requester.get("/").want(http.StatusOK, "Waiting for someone else 1")
	requester.get(route).want(http.StatusOK, "someone else must decide").without("<textarea")
	requester.submit(route, decision("approve", "")).want(http.StatusConflict)

	stranger := s.signIn(staff("sales", "sre"))
	stranger.get("/").without("Alder")
	stranger.get(route).want(http.StatusNotFound).without("Alder")
	stranger.submit(route, decision("approve", "")).want(http.StatusNotFound)
	stranger.get("/requests/%00%ff").want(http.StatusNotFound)

	s.signIn(staff("lead", "finance")).submit(route, decision("deny", "<b>Paid\r\ntwice</b>")).want(http.StatusOK, "Denied by", "<b>Paid ↵ twice</b>")
	s.refund(`"payment_id":7731`).Want(t, "error.code", "approval_denied", "error.details.reason", "<b>Paid\ntwice</b>")
	s.wantRefunds(0)
}

func TestAnotherPairwiseSubjectNeedNotBeAnotherPerson(t *testing.T) {
	for _, c := range []struct {
		kinds, vouched string
		decides        bool
	}{
		{"pairwise", "false", false}, {"pairwise", "true", false},
		{"public pairwise", "false", false}, {"public pairwise", "true", true},
		{"", "false", false}, {"", "true", true},
		{"public", "false", true},
	} {
		s := newSite(t, pagesURL, "    url: PAGES_URL\n", "    url: "+pagesURL+"\n    public_subjects: "+c.vouched+"\n")
		s.issuer.change(func() { s.issuer.subjects = strings.Fields(c.kinds) })
		route := s.ask(`"payment_id":7731`) // The requester's email is not verified.
		decided := s.signIn(staff("lead", "finance")).submit(route, decision("approve", ""))
		if c.decides {
			decided.want(http.StatusOK, "Approved by")
			continue
		}
		decided.want(http.StatusConflict, "cannot be told apart")
		s.refund(`"payment_id":7731`).Want(t, "error.code", "approval_required")
		s.wantRefunds(0)
	}
}

func TestValuesShowAsTextWholeAndExact(t *testing.T) {
	s := newSite(t, pagesURL)
	route := s.ask(`"payment_id":2,"note":"<script>x</script>\u202e001\u200b\u001b","lines":[[0.10000000000000000001],[]]`)
	b := s.signIn(staff("lead", "finance", "sre"))
	for _, got := range []page{
		b.get(route).want(http.StatusOK, "hidden characters", "to <i>Acme</i>", "cents 9007199254740993", "invoice null", "paid_on empty text"),
		b.get("/audit").want(http.StatusOK),
	} {
		got.want(http.StatusOK, "<script>x</script> U+202E 001 U+200B U+001B", "0.10000000000000000001 no items").without("<script", "<i>", "\u202e", "\u200b", "\x1b")
	}
	b.get("/").without("<i>")
	b.get("/audit?caller=" + url.QueryEscape(`"><script>`) + "&event=" + url.QueryEscape("<script>")).want(http.StatusOK).without("<script")
}

func TestThePagesHaveAListenerOfTheirOwn(t *testing.T) {
	calls, pages := testbed.FreeAddr(t), testbed.FreeAddr(t)
	s := newSite(t, "http://"+pages, "  approvals:\n", "  listen: "+calls+"\n  admin: 127.0.0.1:0\n  approvals:\n    listen: "+pages+"\n")
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- s.server.Serve(ctx) }()
	answers := func() bool {
		reply, err := http.Get(s.url + "/signed-out")
		return err == nil && reply.Body.Close() == nil
	}
	testbed.Eventually(t, "the pages to listen", answers)
	b := s.browser(staff("lead"))
	b.client.Transport = http.DefaultTransport
	b.get("/").want(http.StatusOK, "lead@example.com")
	b.get("http://" + calls + "/signed-out").without("signed out")
	stop()
	must(t, <-served)
	if answers() {
		t.Error("the pages outlive Serve")
	}
}

func TestACatalogWithoutApprovalsHasNoPages(t *testing.T) {
	options := newSite(t, pagesURL).options()
	options.Overrides = append(options.Overrides, "  approvals: null\nservices: {billing: null}\n"...)
	server, err := writeserver.New(t.Context(), options)
	must(t, err)
	defer server.Close()
	if got := server.Pages(); got != nil {
		t.Errorf("got %T, want nil", got)
	}
}
