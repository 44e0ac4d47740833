package gates

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testbed"
)

// chromium can reach nothing but loopback.
var chromium = testbed.Shared(&harness.Suite, func(t testing.TB) context.Context {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testbed.Program(t, "chromium", "install it (apt-get install chromium), or put it on PATH under that name")),
		chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(testbed.Patience),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		// Each window would otherwise start a renderer for an address bar that nobody sees.
		chromedp.Flag("disable-features", "Translate,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // It does not start as root otherwise.
	})
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	harness.Must(t, chromedp.Do(browser))
	return browser
})

// person is a tab with cookies of its own.
type person struct {
	t     *testing.T
	tab   context.Context
	pages string

	mu sync.Mutex
	// fetched is what the pages asked for, and blocked what their own policy stopped.
	fetched, blocked []string
}

// signIn opens a link of the pages, and signs in where it leads. When the test
// ends, no page that the person saw may have asked for anything from outside.
func (s *shop) signIn(t *testing.T, name, link string) *person {
	t.Helper()
	p := &person{t: t, pages: s.pages}
	var closeTab context.CancelFunc
	p.tab, closeTab = chromedp.NewContext(chromium(t), chromedp.WithNewBrowserContext(), chromedp.WithListener(p.notice))
	t.Cleanup(closeTab)
	harness.Must(t, chromedp.Do(p.tab))
	t.Cleanup(p.wantNothingFromOutside)

	p.open(link)
	p.do(chromedp.SendKeys(chromedp.CSS("[name=login]"), name), chromedp.SendKeys(chromedp.CSS("[name=password]"), "any"))
	p.press("Sign-in")
	p.press("Continue")
	if got := evaluate[string](p, "location.href"); got != link {
		t.Fatalf("signing in led to %s, want %s: %s", got, link, p.text())
	}
	return p
}

// in returns the same tab for a subtest.
func (p *person) in(t *testing.T) *person { return &person{t: t, tab: p.tab, pages: p.pages} }

func (p *person) notice(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if strings.HasPrefix(e.DocumentURL, p.pages) {
			p.fetched = append(p.fetched, e.Request.URL)
		}
	case *log.EventEntryAdded:
		if strings.Contains(e.Entry.Text, "Content Security Policy") {
			p.blocked = append(p.blocked, e.Entry.Text)
		}
	}
}

func (p *person) wantNothingFromOutside() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.ContainsFunc(p.fetched, func(url string) bool { return strings.Contains(url, ".css") }) {
		p.t.Errorf("not even a style sheet was seen among the requests %q", p.fetched)
	}
	outside := slices.DeleteFunc(p.fetched, func(url string) bool {
		return strings.HasPrefix(url, p.pages+"/") || strings.HasPrefix(url, "data:")
	})
	if len(outside)+len(p.blocked) > 0 {
		p.t.Errorf("the pages asked for %q, and were refused %q", outside, p.blocked)
	}
}

func run[T any](p *person, action func(context.Context) (T, error)) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.tab, testbed.Patience)
	defer cancel()
	result, err := action(ctx)
	harness.Must(p.t, err)
	return result
}

func evaluate[T any](p *person, script string) T {
	p.t.Helper()
	return run(p, func(ctx context.Context) (T, error) { return chromedp.Run(ctx, chromedp.Evaluate[T](script)) })
}

func (p *person) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, func(ctx context.Context) (chromedp.Void, error) { return chromedp.Run(ctx, chromedp.Steps(steps...)) })
}

// follow takes a step that loads a page, and returns that page's status.
func (p *person) follow(step chromedp.Action[chromedp.Void]) int {
	p.t.Helper()
	return int(run(p, func(ctx context.Context) (*network.Response, error) { return chromedp.RunResponse(ctx, step) }).Status)
}

func (p *person) open(url string) int {
	p.t.Helper()
	return p.follow(chromedp.Navigate(url))
}

func button(label string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("button")].find(b => b.innerText.trim() == %q)`, label)
}

func (p *person) sees(label string) bool {
	p.t.Helper()
	return evaluate[bool](p, "!!"+button(label))
}

func (p *person) press(label string) int {
	p.t.Helper()
	if !p.sees(label) {
		p.t.Fatalf("there is no button %q on the page:\n%s", label, p.text())
	}
	return p.follow(chromedp.Click(chromedp.JSPath(button(label))))
}

func (p *person) giveReason(reason string) {
	p.t.Helper()
	p.do(chromedp.SendKeys(chromedp.CSS("[name=reason]"), reason))
}

func (p *person) text() string {
	p.t.Helper()
	return evaluate[string](p, "document.body.innerText")
}

// wantText ignores case, which is the style sheet's to choose.
func (p *person) wantText(wants ...string) {
	p.t.Helper()
	got := p.text()
	for _, want := range wants {
		if !strings.Contains(strings.ToLower(got), strings.ToLower(want)) {
			p.t.Fatalf("want %q on the page:\n%s", want, got)
		}
	}
}
