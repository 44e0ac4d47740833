package author

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// pageCommands returns the blocks of commands in docs/guides/first-tool.md.
func pageCommands(t *testing.T) (firstCall, fromOpenAPI, connect string) {
	t.Helper()
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/guides/first-tool.md"), -1)
	if len(blocks) != 3 {
		t.Fatalf("the page has %d blocks of commands, and these tests run 3", len(blocks))
	}
	return blocks[0][1], blocks[1][1], blocks[2][1]
}

func TestFromNothingToAFirstCall(t *testing.T) {
	t.Parallel()
	commands, _, _ := pageCommands(t)
	wantText(t, harness.Run(t, shell(t, t.TempDir(), commands)).Succeeded(t), "todo_finish_task", `"title": "Call a tool"`, "2 passed, 0 failed")
}

func TestFromAnOpenAPIFileToAClient(t *testing.T) {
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
	dir, document := t.TempDir(), readFile(t, "../../examples/http/openapi.json")
	if !strings.Contains(document, usualAddress) {
		t.Fatal("the document's server has moved")
	}
	harness.Must(t, os.WriteFile(filepath.Join(dir, "openapi.json"), []byte(strings.ReplaceAll(document, usualAddress, api.URL)), 0o600))

	_, commands, connect := pageCommands(t)
	if count := strings.Count(commands, "\n"); count > 5 {
		t.Errorf("it takes %d commands to a working call, want at most 5", count)
	}
	wantText(t, harness.Run(t, shell(t, dir, commands)).Succeeded(t), `"subject": "Cannot sign in"`)

	// With exec, the signal that ends the test reaches the server itself.
	dev := testbed.StartProcess(t, shell(t, dir, commands+strings.Replace(connect, "postern dev", "exec postern dev", 1)))
	dev.AwaitOutput(t, "Ctrl-C")
	printed := regexp.MustCompile(`(?s)(http://\S+/write/mcp).*WRITE_TOKEN=(\S+)\s+Claude`).FindStringSubmatch(dev.Output())
	if printed == nil {
		t.Fatalf("found no URL and token in:\n%s", dev.Output())
	}
	got := harness.GoSDK.Run(t, harness.Script{URL: printed[1], Token: printed[2], Calls: []harness.Call{
		{Name: "helpdesk_reply_to_ticket", Arguments: `{"id":1,"body":"Try again."}`},
	}})
	if replies.Load() != 1 {
		t.Errorf("the API got %d replies, want 1; the client got %s", replies.Load(), got.Results)
	}
}
