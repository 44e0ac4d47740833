package browser

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Run does something in the tab, and fails the test if that fails or hangs.
func Run[T any](tab *Tab, action func(context.Context) (T, error)) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.context, testbed.Patience)
	defer cancel()
	result, err := action(ctx)
	harness.Must(tab.t, err)
	return result
}

// Evaluate returns the value of a script in the page.
func Evaluate[T any](tab *Tab, script string) T {
	tab.t.Helper()
	return Run(tab, func(ctx context.Context) (T, error) { return chromedp.Run(ctx, chromedp.Evaluate[T](script)) })
}

// Do takes steps that stay on the page.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	Run(tab, func(ctx context.Context) (chromedp.Void, error) { return chromedp.Run(ctx, chromedp.Steps(steps...)) })
}

// Follow takes a step that loads a page, and returns that page's status.
func (tab *Tab) Follow(step chromedp.Action[chromedp.Void]) int {
	tab.t.Helper()
	return int(Run(tab, func(ctx context.Context) (*network.Response, error) { return chromedp.RunResponse(ctx, step) }).Status)
}

// Open loads a page, and returns its status.
func (tab *Tab) Open(url string) int {
	tab.t.Helper()
	return tab.Follow(chromedp.Navigate(url))
}

// URL returns the address of the page.
func (tab *Tab) URL() string {
	tab.t.Helper()
	return Evaluate[string](tab, "location.href")
}

func button(label string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("button")].find(b => b.innerText.trim() == %q)`, label)
}

// Sees reports whether the page has a button.
func (tab *Tab) Sees(label string) bool {
	tab.t.Helper()
	return Evaluate[bool](tab, "!!"+button(label))
}

// Press clicks a button, and returns the status of the page that it leads to.
func (tab *Tab) Press(label string) int {
	tab.t.Helper()
	if !tab.Sees(label) {
		tab.t.Fatalf("there is no button %q on %s:\n%s", label, tab.URL(), tab.Text())
	}
	return tab.Follow(chromedp.Click(chromedp.JSPath(button(label))))
}

// PressToLeave clicks a button that leads to where the browser cannot go, and
// returns the URL under that prefix which the browser was sent to.
func (tab *Tab) PressToLeave(label, prefix string) (url string) {
	tab.t.Helper()
	tab.Do(chromedp.Click(chromedp.JSPath(button(label))))
	testbed.Eventually(tab.t, "a request to "+prefix, func() bool {
		url = tab.traffic.find(prefix)
		return url != ""
	})
	return url
}

// Text returns what the page says.
func (tab *Tab) Text() string {
	tab.t.Helper()
	return Evaluate[string](tab, "document.body.innerText")
}

// WantText ignores case, which is the style sheet's to choose.
func (tab *Tab) WantText(wants ...string) {
	tab.t.Helper()
	got := tab.Text()
	for _, want := range wants {
		if !strings.Contains(strings.ToLower(got), strings.ToLower(want)) {
			tab.t.Fatalf("want %q on the page:\n%s", want, got)
		}
	}
}

// SignIn goes through those pages of a harness.Provider that it still shows to
// this tab, and returns the status of the page after them.
func (tab *Tab) SignIn(link, name string) int {
	tab.t.Helper()
	return tab.PassProvider(tab.Open(link), name)
}

// PassProvider is SignIn from the page that the tab is on, which had that status.
func (tab *Tab) PassProvider(status int, name string) int {
	tab.t.Helper()
	if tab.Sees("Sign-in") {
		tab.Do(chromedp.SendKeys(chromedp.CSS("[name=login]"), name), chromedp.SendKeys(chromedp.CSS("[name=password]"), "any"))
		status = tab.Press("Sign-in")
	}
	if tab.Sees("Continue") {
		status = tab.Press("Continue")
	}
	return status
}

// Session takes the cookies and the form token of the page that is open.
func (tab *Tab) Session() harness.Session {
	tab.t.Helper()
	jar := Run(tab, func(ctx context.Context) (network.GetCookiesResult, error) {
		return chromedp.Call(ctx, network.GetCookies, network.GetCookiesParams{})
	})
	var cookies []string
	for _, cookie := range jar.Cookies {
		cookies = append(cookies, cookie.Name+"="+cookie.Value)
	}
	return harness.Session{
		Header:    http.Header{"Cookie": {strings.Join(cookies, "; ")}},
		FormToken: Evaluate[string](tab, `document.querySelector("[name=csrf]").value`),
	}
}

// overflowing lists what reaches past the screen, with everything unfolded. A box may scroll by itself.
const overflowing = `(() => {
	document.querySelectorAll("details").forEach(d => d.open = true);
	const page = document.documentElement;
	const scrolls = e => e != null && (getComputedStyle(e).overflowX == "auto" || scrolls(e.parentElement));
	const wide = [...document.querySelectorAll("body *")].filter(e => e.getBoundingClientRect().right > page.clientWidth + 1 && !scrolls(e.parentElement));
	return (page.scrollWidth > page.clientWidth ? [page, ...wide] : wide).slice(0, 5).map(e => e.outerHTML.slice(0, 100));
})()`

// WantToFitAPhone narrows the tab for good, and checks that the page fits.
func (tab *Tab) WantToFitAPhone() {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(320, 640))
	if wide := Evaluate[[]string](tab, overflowing); len(wide) > 0 {
		tab.t.Errorf("on %s these are wider than a phone: %q", tab.URL(), wide)
	}
}
