package author

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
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

	w := startWalk(t, "first-tool.md", "EXAMPLE="+readFile(t, "../../examples/http/openapi.json"))
	w.until("## From an OpenAPI file")
	w.do(`echo "${EXAMPLE//http:\/\/127.0.0.1:8391/` + api.URL + `}" >openapi.json; grep -F ` + api.URL + ` openapi.json`)
	w.finish()
	got := harness.GoSDK.Run(t, harness.Script{URL: w.last(`(http://\S+/write/mcp)`), Token: w.last(`WRITE_TOKEN=([\w.-]+)`), Calls: []harness.Call{
		{Name: "helpdesk_reply_to_ticket", Arguments: `{"id":1,"body":"Try again."}`},
	}})
	if replies.Load() != 1 {
		t.Errorf("the API got %d replies, want 1; the client got %s", replies.Load(), got.Results)
	}
}
