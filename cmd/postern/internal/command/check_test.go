package command_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestCheckStrictFailsOnAWarningUntilItIsWaived(t *testing.T) {
	newSandbox(t)
	starred := strings.Replace(readTool, "id, text", "*", 1)
	write(t, "postern.yaml", starred)
	got, _ := run(t, 0, "check")
	wantText(t, got, "postern.yaml:12:21: warning: * shows", "[select-star]\n    fix: name the columns", "--strict fails on 1 warning")

	var report struct {
		OK               bool
		Warnings, Waived []finding.Finding
	}
	got, _ = run(t, 1, "check", "--strict", "--json")
	if err := json.Unmarshal([]byte(got), &report); err != nil || report.OK || len(report.Warnings) != 1 || report.Warnings[0].Rule != "select-star" {
		t.Errorf("got %s, %v; want the one warning", got, err)
	}

	write(t, "postern.yaml", starred+"        waive: {select-star: The table has two columns.}\n")
	got, _ = run(t, 0, "check", "--strict", "--json")
	if err := json.Unmarshal([]byte(got), &report); err != nil || !report.OK || len(report.Waived) != 1 || report.Waived[0].Reason != "The table has two columns." {
		t.Errorf("got %s, %v; want it waived", got, err)
	}
}

func TestCheckStrictFailsOnALiveWarningUntilItIsWaived(t *testing.T) {
	newSandbox(t)
	must(openDatabase(t, "notes.db").Exec("CREATE TABLE notes (id, text)"))
	var issuer *httptest.Server
	issuer = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"active":false,"issuer":%q,"authorization_endpoint":%[1]q,"token_endpoint":%[1]q,"registration_endpoint":%[1]q,"introspection_endpoint":%[1]q}`, issuer.URL)
	}))
	defer issuer.Close()
	content := fmt.Sprintf("read: {url: http://%s/mcp}\nauth: {issuers: [{url: %s, introspection: {id: a, secret: b}}]}\n%s", testbed.FreeAddr(t), issuer.URL, readTool)
	t.Setenv("POSTERN_TOKEN", "")
	write(t, "postern.yaml", content)
	run(t, 0, "check", "--strict")
	run(t, 0, "check", "--live")
	got, _ := run(t, 1, "check", "--live", "--strict")
	wantText(t, got, "[pkce]")
	write(t, "postern.yaml", content+"waive: {pkce: It has S256 and does not say so., issuer-keys: Its tokens are opaque.}\n")
	run(t, 0, "check", "--live", "--strict")
}
