package writeserver_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/tool"
)

// newVault is a depot whose API answers each change with secrets, under the status that a test sets for the next one.
func newVault(t *testing.T) *depot {
	t.Helper()
	d := &depot{notices: make(chan string, 100)}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/changes" {
			d.serve(w, r)
			return
		}
		d.changes.Add(1)
		w.WriteHeader(max(int(d.status.Swap(0)), http.StatusOK))
		_, _ = io.WriteString(w, `{"id":"user-9","login":{"password":"hush-password","admin":true},"link":"https://example.com/?p=hush-password"}`)
	}))
	t.Cleanup(api.Close)
	catalog, err := os.ReadFile("testdata/vault.yaml")
	must(t, err)
	d.site = newSite(t, strings.ReplaceAll(string(catalog), "API_URL", api.URL))
	d.boss = tool.Caller{Issuer: d.IssuerURL, Subject: "boss", Groups: []string{"finance"}}
	d.restart(t, "s", "p")
	return d
}
