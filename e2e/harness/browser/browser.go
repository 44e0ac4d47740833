// Package browser drives Chromium as a person would. It is apart from the
// harness so that only the tests with pages link its driver.
package browser

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// chromium can reach nothing but loopback.
var chromium = testbed.Shared(&harness.Suite, func(t testing.TB) context.Context {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testbed.Program(t, "chromium", "install it (apt-get install chromium), or put it on PATH under that name")),
		chromedp.DisableGPU,
		chromedp.IgnoreCertErrors, // The tests sign their own.
		chromedp.WSURLReadTimeout(testbed.Patience),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		// Each window would otherwise start a renderer for an address bar that nobody sees.
		chromedp.Flag("disable-features", "Translate,InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // It does not start as root otherwise.
	})
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	harness.Must(t, chromedp.Do(browser))
	return browser
})

// Tab is a tab with cookies of its own.
type Tab struct {
	t       testing.TB
	context context.Context
	traffic *traffic
}

// NewTab opens a tab until the test ends.
func NewTab(t testing.TB) *Tab {
	t.Helper()
	seen := &traffic{}
	tab, closeTab := chromedp.NewContext(chromium(t), chromedp.WithNewBrowserContext(), chromedp.WithListener(seen.notice))
	t.Cleanup(closeTab)
	harness.Must(t, chromedp.Do(tab))
	return &Tab{t: t, context: tab, traffic: seen}
}

// Beside opens another tab with the same cookies.
func (tab *Tab) Beside() *Tab {
	tab.t.Helper()
	other, closeTab := chromedp.NewContext(tab.context, chromedp.WithListener(tab.traffic.notice))
	tab.t.Cleanup(closeTab)
	harness.Must(tab.t, chromedp.Do(other))
	return &Tab{t: tab.t, context: other, traffic: tab.traffic}
}

// In returns the same tab for a subtest.
func (tab *Tab) In(t testing.TB) *Tab { return &Tab{t: t, context: tab.context, traffic: tab.traffic} }

// traffic is what pages asked for, and what their own policy stopped.
type traffic struct {
	mu       sync.Mutex
	requests []*network.EventRequestWillBeSent
	blocked  []string
}

func (seen *traffic) notice(event any) {
	seen.mu.Lock()
	defer seen.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		seen.requests = append(seen.requests, e)
	case *log.EventEntryAdded:
		if strings.Contains(e.Entry.Text, "Content Security Policy") {
			seen.blocked = append(seen.blocked, e.Entry.Text)
		}
	}
}

func (seen *traffic) find(prefix string) (url string) {
	seen.mu.Lock()
	defer seen.mu.Unlock()
	for _, e := range seen.requests {
		if strings.HasPrefix(e.Request.URL, prefix) {
			url = e.Request.URL
		}
	}
	return url
}

// Requested returns the last URL under a prefix that the tab asked for, or nothing.
func (tab *Tab) Requested(prefix string) string { return tab.traffic.find(prefix) }

// WantNothingFromOutside checks that the pages under a URL have asked for
// nothing elsewhere, and broken no policy. It returns what they asked for.
func (tab *Tab) WantNothingFromOutside(pages string) (fetched []string) {
	tab.t.Helper()
	tab.traffic.mu.Lock()
	defer tab.traffic.mu.Unlock()
	for _, e := range tab.traffic.requests {
		if !strings.HasPrefix(e.DocumentURL, pages) {
			continue
		}
		url := e.Request.URL
		fetched = append(fetched, url)
		if !strings.HasPrefix(url, pages+"/") && !strings.HasPrefix(url, "data:") {
			tab.t.Errorf("%s asked for %s", e.DocumentURL, url)
		}
	}
	if len(fetched) == 0 {
		tab.t.Errorf("no page under %s was seen", pages)
	}
	if len(tab.traffic.blocked) > 0 {
		tab.t.Errorf("the pages were refused %q", tab.traffic.blocked)
	}
	return fetched
}
