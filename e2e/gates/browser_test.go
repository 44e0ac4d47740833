package gates

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness/browser"
)

// person is someone with the pages open.
type person struct {
	*browser.Tab
	t     *testing.T
	pages string
}

// signIn opens a link of the pages, and signs in where it leads. When the test
// ends, no page that the person saw may have asked for anything from outside.
func (s *shop) signIn(t *testing.T, name, link string) *person {
	t.Helper()
	p := &person{Tab: browser.NewTab(t), t: t, pages: s.pages}
	t.Cleanup(func() {
		fetched := p.WantNothingFromOutside(s.pages)
		if !slices.ContainsFunc(fetched, func(url string) bool { return strings.Contains(url, ".css") }) {
			t.Errorf("not even a style sheet was seen among the requests %q", fetched)
		}
	})
	p.SignIn(link, name)
	if got := p.URL(); got != link {
		t.Fatalf("signing in led to %s, want %s: %s", got, link, p.Text())
	}
	return p
}

// in returns the same person for a subtest.
func (p *person) in(t *testing.T) *person { return &person{Tab: p.In(t), t: t, pages: p.pages} }

func (p *person) giveReason(reason string) {
	p.t.Helper()
	p.Do(chromedp.SendKeys(chromedp.CSS("[name=reason]"), reason))
}

func (p *person) wantNoComplaint() {
	p.t.Helper()
	if browser.Evaluate[bool](p.Tab, `!!document.querySelector("[role=alert], .notice")`) {
		p.t.Errorf("the page complains:\n%s", p.Text())
	}
}

func (p *person) wantNothingToPress() {
	p.t.Helper()
	p.wantNoComplaint()
	if browser.Evaluate[bool](p.Tab, `!!document.querySelector("main button")`) {
		p.t.Errorf("the page still has a button:\n%s", p.Text())
	}
}

// beside opens a link in another tab of the person's browser.
func (p *person) beside(link string) *person {
	p.t.Helper()
	other := &person{Tab: p.Beside(), t: p.t, pages: p.pages}
	other.Open(link)
	return other
}
