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
