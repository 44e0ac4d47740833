package author

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
)

func TestFirstToolGuide(t *testing.T) {
	t.Parallel()
	var replies atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method + " " + r.URL.Path + " " + r.Header.Get("Authorization") {
		case "GET /api/tickets Bearer example-viewer":
			_, _ = io.WriteString(w, `[{"id":1,"subject":"Cannot sign in","replies":[]}]`)
		case "POST /api/tickets/1/replies Bearer example-agent":
			replies.Add(1)
			_, _ = io.WriteString(w, `{"id":1}`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(api.Close)
	const usualAddress = "http://127.0.0.1:8391"
	document := readFile(t, "../../examples/http/openapi.json")
	if !strings.Contains(document, usualAddress) {
		t.Fatal("the document's server has moved")
	}

	w := startWalk(t, "first-tool.md")
	fromClient := func(server string, call harness.Call) string {
		url, token := w.last(`(http://\S+/`+server+`/mcp)`), w.last(strings.ToUpper(server)+`_TOKEN=(\S+)`)
		return string(harness.GoSDK.Run(t, harness.Script{URL: url, Token: token, Calls: []harness.Call{call}}).Results[0])
	}
	w.until("Paste each URL into your client")
	wantText(t, fromClient("read", harness.Call{Name: "todo_get_task", Arguments: `{"task_id":1}`}), "developer")

	w.until("Copy your API's document")
	harness.Must(t, os.WriteFile(filepath.Join(w.dir, "from-api/openapi.json"), []byte(strings.ReplaceAll(document, usualAddress, api.URL)), 0o600))
	w.finish()
	w.run("postern dev &", "…\nPress Ctrl-C to stop.\n")
	got := fromClient("write", harness.Call{Name: "helpdesk_reply_to_ticket", Arguments: `{"id":1,"body":"Try again."}`})
	if replies.Load() != 1 {
		t.Errorf("the API got %d replies, want 1; the client got %s", replies.Load(), got)
	}
}

func TestRefundGuide(t *testing.T) {
	t.Parallel()
	tab := browser.NewTab(t)
	w := startWalk(t, "refund.md")
	w.until("Open that link")
	tab.Open(w.last(`"url": "(\S+)"`))
	browser.Evaluate[string](tab, `document.querySelector("[name=groups]").value = "finance"`)
	tab.Press("Sign in")
	tab.WantText("Refund 25000 cents for the desk", "60000")
	tab.Press("Approve")
	tab.AwaitText("The write succeeded")
	w.finish()
}

func TestSupportBotGuide(t *testing.T) {
	t.Parallel()
	startWalk(t, "support-bot.md").finish()
}
