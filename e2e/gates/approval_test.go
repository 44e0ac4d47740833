package gates

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestOnePersonRequestsAndAnotherApproves(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	clerk := s.agent(t, "clerk")
	const refund = `"payment":1,"memo":"<b>late</b>","idempotency_key":"k"`
	link := clerk.ask(t, "shop_refund", refund)

	approver := s.signIn(t, "finance-1", link)
	approver.Open(s.pages + "/")
	approver.Follow(chromedp.Click(chromedp.CSS(`main a[href*="/requests/"]`)))
	approver.WantText("Refund 20000 cents of payment 1.", "clerk", "<b>late</b>")
	approver.Press("Approve")
	approver.WantText("Approved by finance-1@example.com")
	s.Database.Want(t, "SELECT count(*) FROM effects", "0")

	done := clerk.call(1, "shop_refund", refund).Result(t)
	clerk.call(0, "shop_refund", refund).Result(t).Want(t, "deduplicated", "true")
	clerk.ask(t, "shop_refund", strings.Replace(refund, `"k"`, `"another"`, 1))
	s.Database.Want(t, "SELECT * FROM effects", "refund|1|20000|<b>late</b>")
	approver.Open(link)
	approver.WantText(done.Get("operation_id").Text())
	s.records(t, "approval")[1].Want(t, "state.approver.subject", `"finance-1"`)
}

func TestWhatIsNotApprovedHasNoEffect(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	// The requester is one of those who may approve other people's calls.
	requester, approver := s.agent(t, "finance-2"), s.signIn(t, "finance-1", s.pages+"/")
	for name, test := range map[string]func(*testing.T, *shop, *agent, *person){
		"denial": deny, "self-approval": approveOneself, "a changed preview": changeThePreview, "expiry": letExpire,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, s, requester, approver.in(t))
			s.Database.Want(t, "SELECT count(*) FROM effects", "0")
		})
	}
	if intents := s.records(t, "intent"); len(intents) > 0 {
		t.Errorf("the chain has the intents %s", intents)
	}
}

func deny(t *testing.T, _ *shop, requester *agent, approver *person) {
	approver.Open(requester.ask(t, "shop_refund", `"payment":1`))
	approver.giveReason("It was refunded by hand.")
	approver.Press("Deny")
	approver.WantText("Denied by finance-1@example.com")
	requester.call(1, "shop_refund", `"payment":1`).Error(t, "approval_denied").Want(t, "details.reason", `"It was refunded by hand."`)
}

func approveOneself(t *testing.T, s *shop, requester *agent, _ *person) {
	link := requester.ask(t, "shop_refund", `"payment":2`)
	self := s.signIn(t, "finance-2", link)
	self.WantText("someone else must decide")
	if self.Sees("Approve") {
		t.Error("the requester is offered the button")
	}
	if got := self.session().decide(s.pageAddrs[1], link, "approve"); got != refused {
		t.Errorf("posting the form all the same gave %d, want %d", got, refused)
	}
	if got := requester.ask(t, "shop_refund", `"payment":2`); got != link {
		t.Errorf("the call waits for %s, want %s still", got, link)
	}
}

func changeThePreview(t *testing.T, s *shop, requester *agent, approver *person) {
	approver.Open(requester.ask(t, "shop_refund", `"payment":3`))
	approver.Press("Approve")
	s.Database.Query(t, "UPDATE payments SET cents = 30000 WHERE id = 3")
	approver.Open(requester.call(1, "shop_refund", `"payment":3`).Error(t, "stale").Get("details.url").Text())
	approver.WantText("Refund 30000 cents")

	// Now it changes while the page is open.
	s.Database.Query(t, "UPDATE payments SET cents = 40000 WHERE id = 3")
	requester.ask(t, "shop_refund", `"payment":3`)
	if got := approver.Press("Approve"); got != http.StatusConflict {
		t.Errorf("approving what is outdated gave %d", got)
	}
	approver.WantText("outdated")
	requester.ask(t, "shop_refund", `"payment":3`)
}

func letExpire(t *testing.T, s *shop, requester *agent, approver *person) {
	session := approver.session()
	// On a slow machine a request may expire before the test gets to it.
	var approved, unanswered string
	testbed.Eventually(t, "a request on the screen", func() bool {
		unanswered = requester.ask(t, "shop_rush", `"memo":"unanswered"`)
		approver.Open(unanswered)
		return approver.Sees("Approve")
	})
	testbed.Eventually(t, "an approval", func() bool {
		approved = requester.ask(t, "shop_rush", `"memo":"approved"`)
		return session.decide(s.pageAddrs[0], approved, "approve") == taken
	})
	testbed.Eventually(t, "both to expire", func() bool { return strings.Contains(session.get(approved), "This request expired") })

	if got := approver.Press("Approve"); got != http.StatusConflict {
		t.Errorf("approving what has expired gave %d", got)
	}
	approver.WantText("This request expired")
	if requester.ask(t, "shop_rush", `"memo":"approved"`) == approved || requester.ask(t, "shop_rush", `"memo":"unanswered"`) == unanswered {
		t.Error("an expired request came back")
	}
}
