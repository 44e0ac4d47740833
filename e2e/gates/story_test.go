package gates

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
)

func TestAnOperatorReadsOneCustomersStory(t *testing.T) {
	t.Parallel()
	const odd = ` <img src=x>"&order=newest#/../+%41`
	s := newShop(t)
	clerk := s.agent(t, "clerk").replicas[0]
	move := func(customer, to string) harness.Reply {
		return clerk.Call("depot_move", harness.JSONf(`{"customer":%q,"to":%q}`, customer, to))
	}
	move(odd, "Mill Lane").Result(t)
	move("ben", "High Street").Result(t)
	move(odd, "nowhere").Error(t, "forbidden")
	approver := s.signIn(t, "finance-1", move(odd, "abroad").Error(t, "approval_required").Get("details.url").Text())
	approver.Press("Approve")
	approver.AwaitText("succeeded")

	operator := s.signIn(t, "operators-1", s.pages+"/audit")
	operator.Do(chromedp.SendKeys(chromedp.CSS("[name=code]"), "forbidden"))
	operator.Press("Filter")
	if got := browser.Evaluate[int](operator.Tab, `document.querySelectorAll(".records > li").length`); got != 1 {
		t.Errorf("got %d records, want the one refusal", got)
	}
	operator.Follow(chromedp.Click(chromedp.CSS(".records a.about")))
	wantInOrder := func(wants ...string) {
		t.Helper()
		rest := operator.Text()
		for _, want := range wants {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("got no %q in its place in:\n%s", want, operator.Text())
			}
		}
		if strings.Contains(operator.Text(), "High Street") || browser.Evaluate[int](operator.Tab, `document.images.length`) != 0 {
			t.Errorf("got another customer's call, or a caller's markup, in:\n%s", operator.Text())
		}
	}
	wantInOrder(strings.TrimSpace(odd), "Mill Lane", "Before", "Old Road", "succeeded", "forbidden", "We do not deliver there.", "pending", "abroad", "Decided by finance-1", "succeeded")
	operator.WantToFitAPhone()
	operator.Follow(chromedp.Click(chromedp.CSS(`a[href$="&order=newest"]`)))
	wantInOrder(strings.TrimSpace(odd), "Decided by finance-1", "forbidden", "Mill Lane")
	operator.Follow(chromedp.Click(chromedp.CSS(`main a[href*="/audit?"]`)))
	if got := browser.Evaluate[string](operator.Tab, `document.querySelector("[name=about]").value`); got != "customer="+odd {
		t.Errorf("got the filter %q, want the customer", got)
	}
	operator.Do(chromedp.Click(chromedp.CSS(".records li:nth-child(2) .seq")))
	operator.WantToFitAPhone()
	if status := approver.Open(s.pages + "/story?about=" + url.QueryEscape("customer=ben")); status != 403 {
		t.Errorf("got %d for someone who is no operator, want 403", status)
	}
}
