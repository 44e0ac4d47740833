package writeserver_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

// desk is a write server in front of an API that never deduplicates.
type desk struct {
	*site
	api   *httptest.Server
	agent *rig.Client

	mu       sync.Mutex
	requests []string
}

func newDesk(t *testing.T, listen func(http.Handler) *httptest.Server) *desk {
	t.Helper()
	d := &desk{}
	d.api = listen(http.HandlerFunc(d.serve))
	t.Cleanup(d.api.Close)
	catalog, err := os.ReadFile("testdata/desk.yaml")
	must(t, err)
	d.site = newSite(t, string(catalog))
	d.WriteFile(t, "desk.url", d.api.URL)
	d.SQLite(t, "crm.db", "CREATE TABLE customers AS SELECT 7 AS id, 'Acme' AS name")
	d.agent = d.client(t, d.start(t), login.Grant{Subject: "agent-1"})
	return d
}

// serve ends each request as its path says: with a status, or with a fault.
func (d *desk) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	d.mu.Lock()
	d.requests = append(d.requests, strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Request-Key"), string(body)}, " "))
	d.mu.Unlock()

	code, fault, _ := strings.Cut(path.Base(r.URL.Path), "-")
	status, _ := strconv.Atoi(code)
	switch fault {
	case "lost":
		panic(http.ErrAbortHandler)
	case "stalled":
		<-r.Context().Done()
		return
	case "cut":
		w.Header().Set("Content-Length", "1000")
	case "html":
		body = []byte("<html>")
	case "declined", "partial", "other":
		body = fmt.Appendf(nil, `{"error":%q}`, fault)
	case "words":
		body = []byte("OK")
	case "broken":
		body = []byte(`{"ok":false,"score":NaN}`)
	case "notok":
		body = []byte(`{"ok":false}`)
	case "errors":
		body = []byte(`{"data":{"refund":null},"errors":[{"message":"No."}]}`)
	case "warned":
		body = []byte(`{"data":{"refund":7},"errors":[{"message":"No receipt."}]}`)
	case "paged":
		w.Header().Set("Link", "<?page=2>; rel=next")
		body = []byte(`[{"id":1}]`)
	case "quota":
		w.Header().Set("X-Ratelimit-Remaining", "0")
	}
	w.Header().Set("Location", "/200")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// take returns the requests since it was last called, which must be so many.
func (d *desk) take(t *testing.T, want int) []string {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	taken := d.requests
	if d.requests = nil; len(taken) != want {
		t.Fatalf("the API got %q, want %d requests", taken, want)
	}
	return taken
}

// Only a write that provably failed may be sent a second time.
func TestHTTPOutcomes(t *testing.T) {
	const succeeded, unknown = "", "outcome_unknown"
	d := newDesk(t, httptest.NewServer)
	for tool, cases := range map[string]map[string]string{
		"desk_send": {
			"200": succeeded, "201": succeeded, "204": succeeded, "201-cut": succeeded, "201-html": succeeded, "200-words": succeeded,
			"200-cut": unknown, "200-html": unknown, "200-broken": unknown,
			"200-notok": unknown, "200-errors": unknown, "200-warned": unknown, "202-other": unknown, "403": "forbidden", "403-quota": "rate_limited",
			"400": "invalid_arguments", "401": "unavailable", "404": "not_found", "409": "rejected", "409-cut": "rejected", "429": "rate_limited",
			"302": unknown, "307": unknown, "406": unknown, "408": unknown, "424": unknown, "444": unknown, "460": unknown, "499": unknown, "500": unknown, "503": unknown, "200-lost": unknown,
		},
		"desk_send_with_rules": {
			"200": succeeded, "402": "forbidden", "503": "busy", "502": unknown,
			"200-declined": "rejected", "500-declined": "rejected", "200-partial": unknown, "400-partial": "stale",
			"200-other": unknown, "200-notok": unknown,
			// Only the body could tell this 200 from a refusal.
			"200-cut": unknown, "200-html": unknown,
		},
		"desk_send_and_tell": {"200-warned": succeeded, "200-errors": unknown, "200": unknown, "200-cut": unknown, "200-html": unknown, "404": "not_found"},
		"desk_send_briefly":  {"200-stalled": unknown},
	} {
		for end, code := range cases {
			t.Run(tool+"/"+end, func(t *testing.T) {
				arguments := fmt.Sprintf(`{"end":%q,"idempotency_key":%q}`, end, tool+end)
				first := d.agent.Call(t.Context(), tool, arguments).Want(t, "error.code", code)
				d.take(t, 1)
				retry := d.agent.Call(t.Context(), tool, arguments).Want(t, "error.code", code)
				switch code {
				case succeeded:
					retry.Want(t, "deduplicated", "true", "operation_id", first.Get("operation_id"))
					d.take(t, 0)
				case unknown:
					d.take(t, 0)
				default:
					d.take(t, 1)
				}
			})
		}
	}
	d.chain(t)
}

func TestTheLogOfAnUnknownOutcomeGivesItsCauseAndAdvisesNoRetry(t *testing.T) {
	d := newDesk(t, httptest.NewServer)
	for _, end := range []string{"500", "408", "200-lost"} {
		d.agent.Call(t.Context(), "desk_send", fmt.Sprintf(`{"end":%q}`, end)).Want(t, "error.code", "outcome_unknown")
	}
	if log := d.Logs(); !strings.Contains(log, "status 500") || strings.Contains(log, "Try again") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestAnHTTPWriteThatCannotLeaveHasFailed(t *testing.T) {
	untrusted, down := newDesk(t, httptest.NewTLSServer), newDesk(t, httptest.NewServer)
	down.api.Close()
	for _, d := range []*desk{untrusted, down} {
		const arguments = `{"end":"200","idempotency_key":"k"}`
		id := d.agent.Call(t.Context(), "desk_send", arguments).Want(t, "error.code", "unavailable").Get("error.operation_id")
		d.agent.Call(t.Context(), "postern_get_operation", fmt.Sprintf(`{"operation_id":%q}`, id)).Want(t, "status", "failed")
		d.agent.Call(t.Context(), "desk_send", `{"end":".."}`).Want(t, "error.code", "invalid_arguments")
		d.take(t, 0)
	}
}

func TestAnHTTPWriteCarriesItsOperationAndExactNumbers(t *testing.T) {
	d := newDesk(t, httptest.NewServer)
	got := d.agent.Call(t.Context(), "desk_send", `{"end":"201","n":9007199254740993}`).Want(t, "result", `{"n":"9007199254740993"}`)
	if sent, want := d.take(t, 1)[0], "POST /201 Bearer agent-token "+got.Get("operation_id")+` {"n":9007199254740993}`; sent != want {
		t.Errorf("got %s, want %s", sent, want)
	}
}

func TestAnHTTPWriteLooksUpUnderOtherCredentials(t *testing.T) {
	d := newDesk(t, httptest.NewServer)
	d.agent.Call(t.Context(), "desk_greet", `{"name":"Nobody"}`).Want(t, "error.code", "not_found")
	d.take(t, 0)
	id := d.agent.Call(t.Context(), "desk_greet", `{"name":"Acme"}`).Want(t, "result.customer", "7").Get("operation_id")
	got := strings.Join(d.take(t, 2), "\n")
	if want := "GET /7/200 Bearer viewer-token  \nPUT /7/201 Bearer agent-token " + id + ` {"customer":7}`; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestNoWriteFollowsAFailureInsideA200(t *testing.T) {
	d := newDesk(t, httptest.NewServer)
	d.agent.Call(t.Context(), "desk_send", `{"end":"200-notok","idempotency_key":"first"}`).Want(t, "error.code", "outcome_unknown")
	d.agent.Call(t.Context(), "desk_send", `{"end":"200","after":"first"}`).Want(t, "error.code", "dependency_failed")
	d.take(t, 1)
}

func TestAWriteThatIsOnlyAcceptedOrPartlyDoneSaysSo(t *testing.T) {
	d := newDesk(t, httptest.NewServer)
	for end, want := range map[string]string{"202": "only accepted", "202-cut": "only accepted", "207": "only a part", "207-html": "only a part", "200": ""} {
		arguments := fmt.Sprintf(`{"end":%q,"idempotency_key":%[1]q}`, end)
		first := d.agent.Call(t.Context(), "desk_send", arguments).Want(t, "status", "succeeded")
		told := first.Get("result.incomplete")
		if !strings.Contains(told, want) || (told == "") != (want == "") || strings.Contains(first.Text, "took effect") {
			t.Errorf("%s gave %s", end, first.Text)
		}
		d.redis.FlushAll()
		d.agent.Call(t.Context(), "desk_send", arguments).Want(t, "deduplicated", "true", "result.incomplete", told)
		d.agent.Call(t.Context(), "postern_get_operation", fmt.Sprintf(`{"idempotency_key":%q}`, end)).Want(t, "result.incomplete", told)
		d.take(t, 1)
	}
}

func TestAPreviewOfOnePagePassesNoRuleOnItsTotal(t *testing.T) {
	d := newDesk(t, httptest.NewServer)
	d.agent.Call(t.Context(), "desk_send_to_few", `{"end":"200-paged"}`).Want(t, "error.code", "too_large")
	d.take(t, 1)
	d.agent.Call(t.Context(), "desk_send_to_counted", `{"end":"200-paged"}`).Want(t, "status", "succeeded")
}
