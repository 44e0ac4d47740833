package pages_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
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
	b.submit(route, decision("approve", "")).want(http.StatusOK, "Approved by lead@example.com").without("<textarea")
	done := b.await(route, "The write succeeded")
	b.submit(route, decision("approve", "")).want(http.StatusOK, "The write succeeded").without("Not recorded")
	b.submit(route, decision("deny", "No.")).want(http.StatusConflict, "already approved")
	s.signIn(staff("late", "finance")).submit(route, decision("deny", "No.")).want(http.StatusConflict, "lead@example.com approved it before you")
	s.wantRefunds(1)
	b.get("/").want(http.StatusOK, "Nothing is waiting", "Recently decided", "succeeded").find(`href="/approvals(` + route + `)"`)
	b.get("/audit?status=approved").want(http.StatusOK, "Decided by lead@example.com").find(`href="/approvals(` + route + `)"`)
	b.get("/audit?status=pending").want(http.StatusOK, "No record matches")

	operation, operator := done.find(`href="/approvals(/operations/[^"]+)"`), s.signIn(staff("oncall", "sre"))
	operator.get(operation).want(http.StatusOK, "Approved by lead@example.com").find(`href="/approvals(` + route + `)"`)
	operator.get(route).want(http.StatusOK, "The write succeeded").without("INV-20418", "cus_1042").find(`href="/approvals(` + operation + `)"`)
}

func (b *browser) await(route, text string) (got page) {
	b.t.Helper()
	testbed.Eventually(b.t, "the page to say "+text, func() bool {
		got = b.get(route)
		return strings.Contains(got.text(), text)
	})
	return got
}

func TestApproverAndRequesterSeeTheTrueOutcome(t *testing.T) {
	s := newSite(t, pagesURL, "        timeout: 1s\n", "        timeout: 1m\n        approval: {by: '\"finance\" in approver.groups'}\n")
	approver, requester := s.signIn(staff("lead", "finance")), s.signIn(staff("support"))
	ask := func(status int) string {
		return "/requests/" + s.payout(status, "po_1").Want(t, "error.code", "approval_required").Get("error.details.approval_id")
	}
	slow, changed := ask(http.StatusCreated), s.ask(`"payment_id":7731`)
	s.SQLite(t, "billing.db", `UPDATE payments SET cents = 1`)
	for route, want := range map[string][2]string{
		ask(http.StatusBadRequest): {"failed", "The write failed, and had no effect. To try again, the agent must ask again. The agent is told:"},
		ask(http.StatusBadGateway): {"unknown", "It is not known whether the write took effect"},
		changed:                    {"did_not_run", "did not run. Nothing was changed. The agent is told:"},
	} {
		approver.submit(route, decision("approve", "")).want(http.StatusOK, "Next for you").find(`rel="next" href="/approvals(` + slow + `)"`)
		for _, b := range []*browser{approver, requester} {
			got := b.await(route, want[1]).without("Withdraw")
			if state := got.find(`data-status="(\w+)"`); state != want[0] || got.Header.Get("Refresh") != "" {
				t.Errorf("the page shows %s with the headers %v, want %s and no refresh", state, got.Header, want[0])
			}
		}
	}
	s.wantRefunds(0)

	s.api.Lock()
	release := sync.OnceFunc(s.api.Unlock)
	defer release()
	approver.submit(slow, decision("approve", "")).want(http.StatusOK).without("Next for you")
	if requester.await(slow, "The write is running").Header.Get("Refresh") == "" {
		t.Error("the page of a running write does not refresh")
	}
	release()
	requester.await(slow, "The write succeeded")
}

func TestAWriteHeldUpByAnUnknownOneSaysSoAndTheOperatorsReasonStaysTheirs(t *testing.T) {
	s := newSite(t, pagesURL, "        timeout: 1s\n", "        timeout: 1s\n        locks: ['payout:${args.payout}']\n        approval: {by: '\"finance\" in approver.groups'}\n")
	approver, requester, operator := s.signIn(staff("lead", "finance")), s.signIn(staff("support")), s.signIn(staff("oncall", "sre"))
	ask := func(status int) string {
		return "/requests/" + s.payout(status, "po_1").Want(t, "error.code", "approval_required").Get("error.details.approval_id")
	}
	lost, held := ask(http.StatusBadGateway), ask(http.StatusOK)
	approver.get(lost).want(http.StatusOK, "The requester sees it")
	approver.submit(lost, decision("approve", ""))
	operation := operator.await(lost, "It is not known").find(`href="/approvals(/operations/[^"]+)"`)
	approver.submit(held, decision("approve", ""))
	got := requester.await(held, "The write is held up").want(http.StatusOK, "must be settled first", "Withdraw").without("tell the user", `data-status="approved"`)
	if refresh := got.Header.Get("Refresh"); refresh != "15" {
		t.Errorf("a page that may be held up for hours refreshes after %q seconds, want 15", refresh)
	}
	approver.get("/").want(http.StatusOK, "held up")

	testbed.Eventually(t, "the deadline to pass", func() bool {
		return operator.submit(operation, finding("failed", "It looks like fraud.")).StatusCode == http.StatusOK
	})
	for _, b := range []*browser{approver, requester} {
		b.get(lost).want(http.StatusOK, "The write failed").without("fraud", "The agent is told")
	}
}

func TestAWriteOfSeveralEffectsSaysWhatStands(t *testing.T) {
	for undo, want := range map[string]string{"": "Only a part of the write took effect", ", undo: {http: {method: DELETE, path: /200}}": "The write was undone"} {
		s := newSite(t, pagesURL, "        timeout: 1s\n", "        timeout: 1m\n        approval: {by: '\"finance\" in approver.groups'}\n",
			`http: {method: POST, path: "/${args.status}", json: {payout: "${args.payout}"}}`,
			`steps: [{http: {method: POST, path: /200}`+undo+`}, {http: {method: POST, path: "/${args.status}", json: {payout: "${args.payout}"}}}]`)
		route := "/requests/" + s.payout(http.StatusBadRequest, "po_1").Want(t, "error.code", "approval_required").Get("error.details.approval_id")
		b := s.signIn(staff("lead", "finance"))
		b.submit(route, decision("approve", ""))
		b.await(route, want)
	}
}

func TestTheRequesterSeesWhoHasApprovedAndWithdraws(t *testing.T) {
	s := newSite(t, pagesURL, "        approval:\n", "        approval:\n          count: 2\n")
	route, first, requester := s.ask(`"payment_id":7731`), s.signIn(staff("lead", "finance")), s.signIn(staff("support"))
	first.get(route).want(http.StatusOK, "2 people must approve. The write then runs at once.").without("Withdraw")
	first.submit(route, decision("approve", "")).want(http.StatusOK, "Someone else must approve it too").without("<textarea")
	first.get("/").want(http.StatusOK, "Waiting for you 0", "Waiting for someone else 1", "1 of 2 approvals").without("Recently decided")
	first.submit(route, decision("withdraw", "")).want(http.StatusConflict, "Only the person who made")
	requester.get(route).want(http.StatusOK, "Approved by lead@example.com", "1 more person must approve", "Withdraw")
	for range 2 {
		requester.submit(route, decision("withdraw", "")).want(http.StatusOK, "The requester withdrew").without("Not recorded", ">Withdraw<")
	}
	s.signIn(staff("second", "finance")).submit(route, decision("approve", "")).want(http.StatusConflict, "already withdrawn")
	s.wantRefunds(0)
}

func TestARequestThatNeedsTheCallersTokenSaysThatItWaits(t *testing.T) {
	exchange := newIssuer(t).URL + "/token"
	s := newSite(t, pagesURL, "        timeout: 1s\n", "        timeout: 1s\n        approval: {by: '\"finance\" in approver.groups'}\n",
		"{none: true}", "{token_exchange: {token_url: '"+exchange+"', id: bank, secret: {file: pages_secret}}}")
	route := "/requests/" + s.payout(http.StatusOK, "po_1").Want(t, "error.code", "approval_required").Get("error.details.approval_id")
	b := s.signIn(staff("lead", "finance"))
	b.get(route).want(http.StatusOK, "The write then waits until the agent sends the same call again")
	if got := b.submit(route, decision("approve", "")).want(http.StatusOK, "This write does not run by itself"); got.Header.Get("Refresh") != "" {
		t.Error("the page refreshes, though nothing is under way")
	}
}

func TestTheQueueNeedsNoPartThatMayBeLarge(t *testing.T) {
	s := newSite(t, pagesURL)
	b, denied := s.signIn(staff("lead", "finance")), s.ask(`"payment_id":2`)
	s.ask(`"payment_id":7731`)
	b.submit(denied, decision("deny", "No.")).want(http.StatusOK)
	s.SQLite(t, "audit.db", `DELETE FROM postern_audit_parts WHERE name IN ('sealed', 'arguments', 'preview')`)
	b.get(denied).want(http.StatusNotFound)
	b.get("/").want(http.StatusOK, "Waiting for you 1 Refund 184000 cents", "Recently decided", "Acme", "denied")
}

func TestTheQueueCountsAllAndPages(t *testing.T) {
	s := newSite(t, pagesURL, "        timeout: 1s\n", "        timeout: 1s\n        approval: {by: '\"finance\" in approver.groups'}\n")
	const waiting = 221
	for i := range waiting + 1 {
		// One caller may have 20 waiting. The first is the approver.
		subject := cmp.Or(map[int]string{0: "lead"}[i], fmt.Sprint("agent-", i/20))
		s.agent.Token = s.issuer.sign(claims{"sub": subject, "aud": rig.WriteURL, "scope": "write"}, nil)
		s.payout(http.StatusOK, fmt.Sprint(i)).Want(t, "error.code", "approval_required")
	}
	b, seen := s.signIn(staff("lead", "finance")), map[string]bool{}
	for route, page := "/", 1; page <= 5; page++ {
		got := b.get(route).want(http.StatusOK, "Waiting for you 221", "Waiting for someone else 1", fmt.Sprintf("Page %d of 5", page))
		for _, link := range regexp.MustCompile(`/requests/\w+`).FindAllString(got.html, -1) {
			seen[link] = true
		}
		if page < 5 {
			route = got.find(`rel="next" href="/approvals([^"]+)"`)
		}
	}
	if len(seen) != waiting+1 {
		t.Errorf("the pages list %d requests, want %d", len(seen), waiting+1)
	}
	b.get("/?page=99").want(http.StatusOK, "Page 5 of 5").without(`rel="next"`)
}

func TestAClientsOwnNameIsMarkedAsSuch(t *testing.T) {
	s := newSite(t, pagesURL)
	b := s.signIn(staff("lead", "finance"))
	for verified, want := range map[bool]string{false: "Through “ <b>Bank U+202E ” It chose this name", true: "Through <b>Bank U+202E client_X"} {
		s.agent.Token = s.issuer.sign(claims{
			"sub": "support", "aud": rig.WriteURL, "scope": "write", "client_id": "client_X", "client_name": "<b>Bank\u202e", "client_name_verified": verified,
		}, nil)
		b.get(s.ask(fmt.Sprintf(`"payment_id":7731,"note":"%t"`, verified))).want(http.StatusOK, want).without("<b>")
	}
}

func TestWhoMayNotDecideIsToldWhyOrShownNothing(t *testing.T) {
	s := newSite(t, pagesURL)
	route := s.ask(`"payment_id":7731`)
	requester := s.signIn(staff("support", "finance"))
	requester.get("/").want(http.StatusOK, "Waiting for someone else 1")
	requester.get(route).want(http.StatusOK, "someone else must decide").without("<textarea")
	requester.submit(route, decision("approve", "")).want(http.StatusConflict)

	operator := s.signIn(staff("oncall", "sre"))
	operator.get("/").without("Alder")
	operator.get(route).want(http.StatusOK, "not among those who may decide").without("<textarea", "INV-20418", "cus_1042")
	operator.submit(route, decision("approve", "")).want(http.StatusNotFound)

	stranger := s.signIn(staff("sales"))
	stranger.get("/").without("Alder")
	stranger.get(route).want(http.StatusNotFound).without("Alder")
	stranger.submit(route, decision("approve", "")).want(http.StatusNotFound)
	stranger.get("/requests/%00%ff").want(http.StatusNotFound)

	s.signIn(staff("lead", "finance")).submit(route, decision("deny", "<b>Paid\r\ntwice</b>")).want(http.StatusOK, "Denied by", "<b>Paid ↵ twice</b>")
	stranger.get("/").without("Alder")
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
