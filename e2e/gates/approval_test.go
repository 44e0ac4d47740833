package gates

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestTwoPeopleApproveWhileTheAgentIsAway(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	clerk := s.agent(t, "clerk")
	link := clerk.ask(t, "shop_write_off", `"payment":1,"memo":"<b>late</b>"`)
	next := clerk.ask(t, "shop_refund", `"payment":2`)
	// The agent makes no further call.

	first := s.signIn(t, "finance-1", s.pages+"/")
	first.Follow(chromedp.Click(chromedp.CSS(`main a[href*="/requests/"]`)))
	first.WantText("Write off payment 1.", "clerk", "<b>late</b>", "2 people must approve")
	firstAgain := first.beside(link)
	first.PressTwice("Approve", &s.line)
	firstAgain.Press("Approve")
	first.Back()
	for _, tab := range []*person{first, firstAgain} {
		tab.WantText("Approved by finance-1@example.com", "1 more person must approve")
		tab.wantNothingToPress()
	}
	s.Database.Want(t, "SELECT count(*) FROM effects", "0")

	second, late := s.signIn(t, "finance-2", link), s.signIn(t, "finance-3", link)
	secondAgain := second.beside(link)
	second.PressTwice("Approve", &s.line)
	secondAgain.Press("Approve")
	secondAgain.Back()
	for _, tab := range []*person{second, secondAgain, s.signIn(t, "clerk", link)} {
		tab.AwaitText("The write succeeded")
		tab.WantText("Approved by finance-1@example.com", "Approved by finance-2@example.com")
		tab.wantNothingToPress()
	}
	late.Press("Approve")
	late.WantText("finance-2@example.com approved it before you", "The write succeeded")
	second.Follow(chromedp.Click(chromedp.CSS(`a[rel=next]`)))
	if got := second.URL(); got != next {
		t.Errorf("the next request is %s, want %s", got, next)
	}

	operator := s.signIn(t, "operators-1", link)
	operator.Follow(chromedp.Click(chromedp.CSS(`main a[href*="/operations/"]`)))
	operator.WantText("succeeded", "finance-1@example.com", "finance-2@example.com")
	operator.Follow(chromedp.Click(chromedp.CSS(`main a[href*="/requests/"]`)))
	if got := operator.URL(); got != link {
		t.Errorf("the write links to %s, want %s", got, link)
	}
	s.Database.Want(t, "SELECT * FROM effects", "write_off|1|20000|<b>late</b>")
	if intents := s.records(t, "intent"); len(intents) != 1 {
		t.Errorf("the chain has the intents %s, want one", intents)
	}
}

func TestThePageFollowsAWriteToItsEnd(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	clerk := s.agent(t, "clerk")
	const refund = `"payment":1,"idempotency_key":"k"`
	approver := s.signIn(t, "finance-1", clerk.ask(t, "shop_refund", refund))
	s.Database.Query(t, "SELECT setval('paused', 101)")
	approver.Press("Approve")
	approver.AwaitText("The write is running")
	s.Database.Query(t, "SELECT setval('paused', 0)")
	approver.AwaitText("The write succeeded")

	done := clerk.call(1, "shop_refund", refund).Result(t)
	done.Want(t, "deduplicated", "true")
	approver.WantText(done.Get("operation_id").Text())
	clerk.ask(t, "shop_refund", strings.Replace(refund, `"k"`, `"another"`, 1))
	s.Database.Want(t, "SELECT * FROM effects", "refund|1|20000|none")
	s.records(t, "approval")[1].Want(t, "state.approver.subject", `"finance-1"`)
}

func TestWhatIsNotApprovedHasNoEffect(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	// The requester is one of those who may approve other people's calls.
	requester, approver := s.agent(t, "finance-2"), s.signIn(t, "finance-1", s.pages+"/")
	for name, test := range map[string]func(*testing.T, *shop, *agent, *person){
		"denial": deny, "withdrawal": withdraw, "self-approval": approveOneself, "a changed preview": changeThePreview, "expiry": letExpire,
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

func withdraw(t *testing.T, s *shop, requester *agent, approver *person) {
	link := requester.ask(t, "shop_refund", `"payment":1,"memo":"by mistake"`)
	approver.Open(link)
	self := s.signIn(t, "finance-2", link)
	self.PressTwice("Withdraw", &s.line)
	self.WantText("The requester withdrew this request")
	self.wantNothingToPress()
	approver.Press("Approve")
	approver.WantText("Not recorded", "already withdrawn")
}

func approveOneself(t *testing.T, s *shop, requester *agent, _ *person) {
	link := requester.ask(t, "shop_refund", `"payment":2`)
	self := s.signIn(t, "finance-2", link)
	self.WantText("someone else must decide")
	if self.Sees("Approve") {
		t.Error("the requester is offered the button")
	}
	if got := self.Session().Decide(s.pageAddrs[1], link, "approve"); got != harness.DecisionRefused {
		t.Errorf("posting the form all the same gave %d, want %d", got, harness.DecisionRefused)
	}
	if got := requester.ask(t, "shop_refund", `"payment":2`); got != link {
		t.Errorf("the call waits for %s, want %s still", got, link)
	}
}

func changeThePreview(t *testing.T, s *shop, requester *agent, approver *person) {
	approver.Open(requester.ask(t, "shop_refund", `"payment":3`))
	s.Database.Query(t, "UPDATE payments SET cents = 30000 WHERE id = 3")
	approver.Press("Approve")
	approver.AwaitText("did not run")
	approver.Open(requester.call(1, "shop_refund", `"payment":3`).Error(t, "stale").Get("details.url").Text())
	approver.WantText("Refund 30000 cents")

	// Now the agent asks again while the page is open.
	s.Database.Query(t, "UPDATE payments SET cents = 40000 WHERE id = 3")
	requester.ask(t, "shop_refund", `"payment":3`)
	if got := approver.Press("Approve"); got != http.StatusConflict {
		t.Errorf("approving what is outdated gave %d", got)
	}
	approver.WantText("outdated")
	requester.ask(t, "shop_refund", `"payment":3`)
}

func letExpire(t *testing.T, _ *shop, requester *agent, approver *person) {
	session := approver.Session()
	// On a slow machine a request may expire before the test gets to it.
	var link string
	testbed.Eventually(t, "a request on the screen", func() bool {
		link = requester.ask(t, "shop_rush", `"memo":"unanswered"`)
		approver.Open(link)
		return approver.Sees("Approve")
	})
	testbed.Eventually(t, "it to expire", func() bool { return strings.Contains(session.Get(link), "This request expired") })

	if got := approver.Press("Approve"); got != http.StatusConflict {
		t.Errorf("approving what has expired gave %d", got)
	}
	approver.WantText("This request expired")
	if requester.ask(t, "shop_rush", `"memo":"unanswered"`) == link {
		t.Error("an expired request came back")
	}
}
