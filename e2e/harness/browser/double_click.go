package browser

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/chromedp/chromedp"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// SlowLine stands before a site, and keeps back the reply to the first click of PressTwice.
type SlowLine struct {
	armed, holding atomic.Bool
}

// Before returns the site behind the line.
func (line *SlowLine) Before(site http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !line.armed.CompareAndSwap(true, false) {
			site.ServeHTTP(w, r)
			return
		}
		site.ServeHTTP(httptest.NewRecorder(), r)
		line.holding.Store(true)
		<-r.Context().Done()
	})
}

// PressTwice is a double click whose first half the site has acted on, and whose
// reply the browser never sees.
func (tab *Tab) PressTwice(label string, line *SlowLine) {
	tab.t.Helper()
	// A page that is being left answers no script, so both clicks go by position.
	at := Evaluate[[2]float64](tab, `(b => {
		`+leaving+`;
		b.scrollIntoView({block: "center"});
		const box = b.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+button(label)+`)`)
	line.armed.Store(true)
	tab.Do(chromedp.MouseClickXY(at[0], at[1]))
	testbed.Eventually(tab.t, "the first click to be served", func() bool { return line.holding.Swap(false) })
	tab.Do(chromedp.MouseClickXY(at[0], at[1]))
	tab.awaitAnotherPage()
}

// Back presses the browser's button, and waits for the page that it ends at.
func (tab *Tab) Back() {
	tab.t.Helper()
	Evaluate[bool](tab, "setTimeout(() => history.back()), "+leaving)
	tab.awaitAnotherPage()
}

// leaving marks the page until it is left, since the browser may keep it for Back.
const leaving = `addEventListener("pagehide", () => window.leaving = false), window.leaving = true`

func (tab *Tab) awaitAnotherPage() {
	tab.t.Helper()
	tab.await("another page", `!window.leaving && document.readyState == "complete"`)
}

// AwaitText waits for a page that refreshes itself to say something.
func (tab *Tab) AwaitText(want string) {
	tab.t.Helper()
	tab.await("the text "+want, fmt.Sprintf(`document.readyState == "complete" && document.body.innerText.includes(%q)`, want))
}

// await takes an error for "not yet", since a script fails while one page gives way to the next.
func (tab *Tab) await(what, condition string) {
	tab.t.Helper()
	testbed.Eventually(tab.t, what, func() bool {
		return Run(tab, func(ctx context.Context) (bool, error) {
			holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](condition))
			return holds, nil
		})
	})
}
