package gates

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestThePages(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	// Nothing in these gives a line a place to break.
	long := strings.Repeat("W", 150)
	clerk := s.agent(t, "clerk"+long)
	refund, parcel := `"payment":1,"memo":"`+long+`"`, harness.JSONf(`{"address":%q}`, long)
	link := clerk.ask(t, "shop_refund", refund)
	unknown := clerk.replicas[0].Call("courier_send", parcel).Error(t, "outcome_unknown").Get("operation_id").Text()
	approver, operator := s.signIn(t, "finance-1", link), s.signIn(t, "operators-1", s.pages+"/unknown")

	approver.wantToFitAPhone(link, s.pages+"/")
	operator.wantToFitAPhone(s.pages+"/unknown", s.pages+"/operations/"+unknown, s.pages+"/audit")
	operator.WantText("Verified", "courier_send")
	for _, route := range []string{"/unknown", "/operations/" + unknown, "/audit"} {
		if got := approver.Open(s.pages + route); got != http.StatusForbidden {
			t.Errorf("%s gave %d to someone who is no operator", route, got)
		}
	}

	approver.Open(s.pages + "/")
	approver.tabToAndEnter("Refund 20000 cents")
	approver.tabToAndEnter("Approve")
	approver.AwaitText("The write succeeded")
	approver.wantToFitAPhone(link, s.pages+"/")
	s.Database.Want(t, "SELECT count(*) FROM effects", "1")

	operator.settleAsSucceeded(unknown, &s.line)
	clerk.replicas[1].Call("postern_get_operation", harness.JSONf(`{"operation_id":%q}`, unknown)).Result(t).Want(t, "status", `"succeeded"`)
	clerk.replicas[1].Call("courier_send", parcel).Error(t, "duplicate_suspected")
	if got := s.parcels.Load(); got != 1 {
		t.Errorf("the courier got %d requests, want 1", got)
	}
	s.records(t, "resolved")[0].Want(t, "state.operator.subject", `"operators-1"`)
}

func TestSigningOutAndInAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	link := s.agent(t, "clerk").ask(t, "shop_refund", `"payment":1`)
	first := s.signIn(t, "finance-1", link)

	first.PressTwice("Sign out", &s.line)
	first.WantText("You are signed out")
	first.Back()
	if !first.Sees("Sign-in") || first.Sees("Approve") {
		t.Fatalf("after signing out, Back shows %s", first.Text())
	}

	first.SignIn(link, "finance-1")
	second := first.Beside()
	signInAgain := func() {
		second.SignIn(s.pages+"/sign-in", "finance-1")
		second.WantText("Waiting for you")
	}
	signInAgain()
	first.giveReason("Not this one.")
	first.PressTwice("Deny", &s.line)
	first.WantText("Denied by finance-1@example.com")
	first.wantNoComplaint()
	signInAgain()
	first.Press("Sign out")
	first.WantText("You are signed out")
	second.Open(link)
	if !second.Sees("Sign-in") {
		t.Errorf("after signing out, the other tab shows %s", second.Text())
	}
}

func (p *person) wantToFitAPhone(links ...string) {
	p.t.Helper()
	for _, link := range links {
		if got := p.Open(link); got != http.StatusOK {
			p.t.Fatalf("%s gave %d", link, got)
		}
		p.WantToFitAPhone()
	}
}

// tabToAndEnter uses the link or the button whose text starts so, by keyboard alone.
func (p *person) tabToAndEnter(text string) {
	p.t.Helper()
	for range 20 {
		p.Do(chromedp.KeyEvent(kb.Tab))
		if !strings.HasPrefix(browser.Evaluate[string](p.Tab, "document.activeElement.innerText.trim()"), text) {
			continue
		}
		if !browser.Evaluate[bool](p.Tab, `getComputedStyle(document.activeElement).outlineStyle != "none"`) {
			p.t.Errorf("%q does not show that it has the focus", text)
		}
		p.Follow(chromedp.KeyEvent(kb.Enter))
		return
	}
	p.t.Fatalf("the Tab key does not reach %q on the page:\n%s", text, p.Text())
}

func (p *person) settleAsSucceeded(id string, line *browser.SlowLine) {
	p.t.Helper()
	session := p.Session()
	testbed.Eventually(p.t, "its deadline to pass", func() bool {
		return !strings.Contains(session.Get(p.pages+"/operations/"+id), "may still be sent")
	})
	p.Open(p.pages + "/unknown")
	p.Follow(chromedp.Click(chromedp.CSS(`main a[href$="` + id + `"]`)))
	p.Do(chromedp.Click(chromedp.CSS(`[name=outcome][value=succeeded]`)))
	p.giveReason("It came.")
	p.PressTwice("Settle", line)
	p.WantText("Settled by operators-1@example.com", "It came.")
	p.wantNoComplaint()
	p.Open(p.pages + "/unknown")
	p.WantText("No outcome is unknown.")
}
