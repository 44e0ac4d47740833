//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// The usual sizes, and how often each page is visited.
const usualWaiting, usualUnknown, usualPauses, usualPreviewRows, usualRecords, pageVisits = 50, 50, 5, 20, 5000, 10

// payOutTimeout is that of pages.yaml.
const payOutTimeout = 3 * time.Second

func visitPages(t *testing.T, w *world, r *report) {
	timeVisits(t, w, r, pageVisits, func(t *testing.T, scale int) []visit {
		var rows []invoice
		for id := range usualPreviewRows * scale {
			rows = append(rows, invoiceNumber(id+1))
		}
		api := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			if reply.Header().Set("Content-Type", "application/json"); request.URL.Path == "/payouts" {
				reply.WriteHeader(http.StatusGatewayTimeout)
			} else if request.Method == http.MethodGet {
				_ = json.NewEncoder(reply).Encode(map[string]any{"cents": 20000, "invoices": rows})
			}
		}))
		t.Cleanup(api.Close)
		provider, listen := signintest.New(t), testbed.FreeAddr(t)
		at := "http://" + listen + "/approvals"
		d := harness.Deploy(t, harness.Options{Services: testdata(t, "pages.yaml"), Provider: w.provider, Audit: harness.NewDatabaseOn(t, w.postgres, ""), Settings: map[string]any{
			"auth.issuers": []map[string]string{{"url": provider.URL}},
			"write.approvals": map[string]any{
				"url": at, "listen": listen, "operators": `"finance" in approver.groups`, "public_subjects": true,
				"client": map[string]string{"id": signintest.ClientID, "secret": signintest.ClientSecret},
			},
		}})
		d.Write.Env = append(d.Write.Env, "API_URL="+api.URL)
		fillChain(t, d, usualRecords*scale)
		write := d.Write.Start(t)

		// Each clerk makes ten calls of a tool, and ids gathers what their errors name.
		ids := func(tool string, count int, code, member string) (ids []string) {
			for i := range count {
				claims := describe(provider, fmt.Sprint("clerk-", i/10), usualGroups*scale)
				claims["iss"], claims["aud"], claims["scope"], claims["exp"] = provider.URL, write.URL, "billing:write", time.Now().Add(time.Hour).Unix()
				clerk := harness.Client{URL: write.URL, Token: signintest.Sign(t, provider.Key(), "at+jwt", claims), HTTP: http.DefaultClient}
				ids = append(ids, clerk.Call(tool, harness.JSONf(`{"payment":%d}`, i)).Error(t, code).Get(member).Text())
			}
			return ids
		}
		requests := ids("billing_refund", usualWaiting*scale, "approval_required", "details.approval_id")
		unknown := ids("billing_pay_out", usualUnknown*scale, "outcome_unknown", "operation_id")

		describe(provider, "manager", usualGroups*scale)
		manager := newVisitor(t)
		manager.open(at+"/pauses", nil, "No write is paused")
		csrf := manager.form("", "")["csrf"]
		for i := range usualPauses * scale {
			manager.open(at+"/pauses", url.Values{"csrf": csrf, "kind": {"caller"}, "name": {fmt.Sprint("bot-", i)}, "reason": {"It loops."}}, "It loops.")
		}
		// The first look at the trail has the whole chain verified, and the result then stands.
		testbed.Eventually(t, "the chain to be verified", func() bool {
			manager.open(at+"/audit", nil, "Audit trail")
			return strings.Contains(string(manager.last.Body), ">Verified<")
		})
		page := func(route, want string) func(int) { return func(int) { manager.open(at+route, nil, want) } }
		ops := func(args ...string) { d.Postern(t, append([]string{"ops"}, args...)...).Succeeded(t) }
		time.Sleep(payOutTimeout) // Until then a write may still be sent, and cannot be resolved.
		return []visit{
			{"the audit trail", write, page("/audit", "It loops.")},
			{"the trail of one operation", write, page("/audit?operation="+unknown[0], "billing_pay_out")},
			{"a customer's story", write, page("/story?about=customer=1", "billing_refund")},
			{"signing in to the pages, and one operation", write, func(int) { newVisitor(t).open(at+"/operations/"+unknown[0], nil, "Sign out") }},
			{"the list of approvals", write, page("/", fmt.Sprintf(`"tally">%d<`, len(requests)))},
			{"one request", write, page("/requests/"+requests[0], rows[len(rows)-1].IssuedAt)},
			{"Approve, and the page that follows", write, func(i int) {
				manager.open(at+"/requests/"+requests[i], url.Values{"csrf": csrf, "decision": {"approve"}}, "The write succeeded.")
			}},
			{"the list of unfinished writes", write, page("/unknown", fmt.Sprintf(`"tally">%d<`, len(unknown)))},
			{"one operation", write, page("/operations/"+unknown[0], "What did you find?")},
			{"the pauses", write, page("/pauses", fmt.Sprintf(`"tally">%d<`, usualPauses*scale))},
			{"`postern ops show`", write, func(i int) { ops("show", unknown[i]) }},
			{"`postern ops resolve`", write, func(i int) { ops("resolve", unknown[i], "--as", "failed", "--by", "manager", "--reason", "Timed.") }},
		}
	})
}
