//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const approvalsEachRound = 10

// approveToEffect times each approval from its form's arrival at a proxy before the pages, to its write's at the backend.
func approveToEffect(t *testing.T, w *world, r *report) {
	pressed, written := make(chan time.Time, 2), make(chan time.Time, 2)
	backend := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/refunds" {
			written <- time.Now()
		}
		reply.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(reply, `{"cents":20000}`)
	}))
	defer backend.Close()
	listen := testbed.FreeAddr(t)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		if p.Out.URL.Scheme, p.Out.URL.Host = "http", listen; p.In.Method == http.MethodPost {
			pressed <- time.Now()
		}
	}})
	defer proxy.Close()

	pages := proxy.URL + "/approvals"
	id, secret := w.provider.Register(t, pages+"/callback")
	d := harness.Deploy(t, harness.Options{
		Services: testdata(t, "approve.yaml"), Provider: w.provider, Audit: harness.NewDatabaseOn(t, w.postgres, ""),
		Settings: map[string]any{
			"write.approvals": map[string]any{"url": pages, "listen": listen, "client": map[string]any{"id": id, "secret": secret}},
			"write.notify":    backend.URL + "/notices",
		},
	})
	d.Write.Env = append(d.Write.Env, "API_URL="+backend.URL)
	clerk := d.Write.Start(t).As(t, harness.Identity{Subject: "clerk", Scopes: []string{"billing:refund"}})
	tab := browser.NewTab(t)
	tab.SignIn(pages+"/", "finance-1")

	var millis []float64
	for payment := range *rounds * approvalsEachRound {
		tab.Open(clerk.Call("billing_refund", harness.JSONf(`{"payment":%d}`, payment)).Error(t, "approval_required").Get("details.url").Text())
		tab.Press("Approve")
		testbed.Eventually(t, "the effect", func() bool { return len(written) > 0 })
		millis = append(millis, (<-written).Sub(<-pressed).Seconds()*1000)
	}
	if d.Verify(t).Succeeded(t); len(written) > 0 {
		t.Fatal("the backend got more writes than were approved")
	}
	r.addResult(fmt.Sprintf("milliseconds from Approve to the effect, over %d approvals", len(millis)), spread(millis), slices.Max(millis), atMost(1000))
}
