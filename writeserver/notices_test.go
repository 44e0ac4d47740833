package writeserver_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver"
)

func TestAnUnknownAndItsSettlingAreAnnounced(t *testing.T) {
	type post struct {
		header http.Header
		body   []byte
	}
	posts := make(chan post, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- post{r.Header, body}
	}))
	defer hook.Close()
	d := newOffice(t, "notify: {file: hook}", "hook", hook.URL+"/hush?token=hush\n")
	key, err := audit.ParsePublicKey(d.PublicKey)
	must(t, err)

	id := d.unknown(t, "office_locked_briefly", "a", "")
	must(t, d.server.Close())
	decision := writeserver.Decision{OperationID: id, Status: "succeeded", Reason: "<!channel> I looked", Operator: audit.Caller{Subject: "ops-1"}}
	d.WriteFile(t, "hook", "") // An operator need not have it.
	testbed.Eventually(t, "the deadline to pass", func() bool { return writeserver.Resolve(t.Context(), d.options(), decision) == nil })
	if len(posts) != 1 {
		t.Fatalf("got %d notices from the server that closed, want 1", len(posts))
	}
	d.WriteFile(t, "hook", hook.URL+"/hush?token=rotated")
	must(t, d.start(t).Close())
	if len(posts) != 2 {
		t.Fatalf("got %d notices once the next server had closed, want 2", len(posts))
	}

	for _, want := range [][3]string{{"operation.unknown", "unknown", ""}, {"operation.settled", "succeeded", "ops-1"}} {
		p := <-posts
		var notice struct {
			Type, Text string
			Data       map[string]string
		}
		must(t, json.Unmarshal(p.body, &notice))
		got := [3]string{notice.Type, notice.Data["status"], notice.Data["operator"]}
		if got != want || notice.Data["caller"] != "agent-1" || !strings.Contains(notice.Text, id) || strings.Contains(notice.Text, "<") {
			t.Errorf("got %s, want %q", p.body, want)
		}
		signature, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(p.header.Get("webhook-signature"), "v1a,"))
		must(t, err)
		if !ed25519.Verify(key, fmt.Appendf(nil, "%s.%s.%s", p.header.Get("webhook-id"), p.header.Get("webhook-timestamp"), p.body), signature) {
			t.Errorf("audit.pub does not verify %s", p.body)
		}
	}

	d.WriteFile(t, "hook", "hooks.example.com/hush")
	if _, err := writeserver.New(t.Context(), d.options()); err == nil || strings.Contains(err.Error()+d.Logs(), "hush") {
		t.Errorf("got %v, want a refusal that does not quote the URL", err)
	}
}

func TestANotifyThatCannotBeFollowedIsRefused(t *testing.T) {
	for notify, want := range map[string]string{
		"{env: WEBHOOK_URL, format: slack}":          "the webhook goes under `url`",
		"{format: slack}":                            "give the webhook's URL",
		"{url: {env: WEBHOOK_URL}, format: chat}":    "google_chat",
		"{url: 'http://example.com', format: slack}": "plain http is for loopback alone",
	} {
		services, err := os.ReadFile("testdata/bank.yaml")
		must(t, err)
		s := newSite(t, "write: {notify: "+notify+"}\n"+string(services))
		if _, err := writeserver.New(t.Context(), s.options()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", notify, err, want)
		}
	}
}

func TestTheEndsOfATaskAreAnnounced(t *testing.T) {
	notices := make(chan string, 16)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n struct {
			Type string
			Data map[string]string
		}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &n) // An empty notice fails the test.
		notices <- strings.Join([]string{n.Data["operation_id"], n.Type, n.Data["status"], n.Data["step"], n.Data["operator"]}, "|")
	}))
	t.Cleanup(hook.Close)
	s := newTrip(t)
	must(t, s.server.Close())
	s.edit(t, "wait: 20s", "wait: 20s\n  notify: {file: hook}")
	s.WriteFile(t, "hook", hook.URL)
	s.agent = s.client(t, s.start(t), login.Grant{Subject: "agent"})
	want := func(op, notice string) {
		t.Helper()
		testbed.Eventually(t, "the notice "+notice, func() bool { return len(notices) > 0 })
		if got := <-notices; got != op+"|"+notice {
			t.Fatalf("got the notice %s, want %s|%s", got, op, notice)
		}
	}

	// Its own caller is told of a task that is undone at once, so that is no news.
	s.call("trip_checked", `{}`).Want(t, "error.details.undone", `["hotel"]`)
	op := s.call("trip_stay", `{}`).Get("operation_id")
	must(t, s.undo(op))
	want(op, "operation.undone|undone|undo step 1|")

	s.answer("POST /flight", http.StatusBadRequest)
	op = s.call("trip_pay_then_fly", `{}`).Get("error.operation_id")
	want(op, "operation.partly_done|partly_done|flight|")
	must(t, s.undo(op))
	want(op, "operation.partly_done|partly_done|undo hotel|")
	must(t, writeserver.Resolve(t.Context(), s.options(), writeserver.Decision{OperationID: op, Status: "undone", Reason: "Refunded.", Operator: audit.Caller{Subject: "ops-1"}}))
	want(op, "operation.closed|undone||ops-1")

	s.answer("POST /hotel", http.StatusBadGateway)
	op = s.call("trip_pay_then_fly", `{"who":"bo"}`).Get("error.operation_id")
	want(op, "operation.unknown|unknown|hotel|")
	s.resolve(op, "failed")
	want(op, "operation.partly_done|partly_done|hotel|")
}
