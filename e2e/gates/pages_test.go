package gates

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testbed"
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
	operator.wantText("Verified", "courier_send")
	for _, route := range []string{"/unknown", "/operations/" + unknown, "/audit"} {
		if got := approver.open(s.pages + route); got != http.StatusForbidden {
			t.Errorf("%s gave %d to someone who is no operator", route, got)
		}
	}

	approver.open(s.pages + "/")
	approver.tabToAndEnter("Refund 20000 cents")
	approver.tabToAndEnter("Approve")
	clerk.call(1, "shop_refund", refund).Result(t)
	s.Database.Want(t, "SELECT count(*) FROM effects", "1")

	operator.settleAsSucceeded(unknown)
	clerk.replicas[1].Call("postern_get_operation", harness.JSONf(`{"operation_id":%q}`, unknown)).Result(t).Want(t, "status", `"succeeded"`)
	clerk.replicas[1].Call("courier_send", parcel).Error(t, "duplicate_suspected")
	if got := s.parcels.Load(); got != 1 {
		t.Errorf("the courier got %d requests, want 1", got)
	}
	s.records(t, "resolved")[0].Want(t, "state.operator.subject", `"operators-1"`)
}

// overflowing lists what reaches past the screen, with everything unfolded. A box may scroll by itself.
const overflowing = `(() => {
	document.querySelectorAll("details").forEach(d => d.open = true);
	const page = document.documentElement;
	const scrolls = e => e != null && (getComputedStyle(e).overflowX == "auto" || scrolls(e.parentElement));
	const wide = [...document.querySelectorAll("body *")].filter(e => e.getBoundingClientRect().right > page.clientWidth + 1 && !scrolls(e.parentElement));
	return (page.scrollWidth > page.clientWidth ? [page, ...wide] : wide).slice(0, 5).map(e => e.outerHTML.slice(0, 100));
})()`

func (p *person) wantToFitAPhone(links ...string) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(320, 640))
	for _, link := range links {
		if got := p.open(link); got != http.StatusOK {
			p.t.Fatalf("%s gave %d", link, got)
		}
		if wide := evaluate[[]string](p, overflowing); len(wide) > 0 {
			p.t.Errorf("on %s these are wider than a phone: %q", link, wide)
		}
	}
}

// tabToAndEnter uses the link or the button whose text starts so, by keyboard alone.
func (p *person) tabToAndEnter(text string) {
	p.t.Helper()
	for range 20 {
		p.do(chromedp.KeyEvent(kb.Tab))
		if !strings.HasPrefix(evaluate[string](p, "document.activeElement.innerText.trim()"), text) {
			continue
		}
		if !evaluate[bool](p, `getComputedStyle(document.activeElement).outlineStyle != "none"`) {
			p.t.Errorf("%q does not show that it has the focus", text)
		}
		p.follow(chromedp.KeyEvent(kb.Enter))
		return
	}
	p.t.Fatalf("the Tab key does not reach %q on the page:\n%s", text, p.text())
}

func (p *person) settleAsSucceeded(id string) {
	p.t.Helper()
	session := p.session()
	testbed.Eventually(p.t, "its deadline to pass", func() bool {
		return !strings.Contains(session.get(p.pages+"/operations/"+id), "may still be sent")
	})
	p.open(p.pages + "/unknown")
	p.follow(chromedp.Click(chromedp.CSS(`main a[href$="` + id + `"]`)))
	p.do(chromedp.Click(chromedp.CSS(`[name=outcome][value=succeeded]`)))
	p.giveReason("It came.")
	p.press("Settle")
	p.wantText("Settled by operators-1@example.com", "It came.")
	p.open(p.pages + "/unknown")
	p.wantText("No outcome is unknown.")
}
