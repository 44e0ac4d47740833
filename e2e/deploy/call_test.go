package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestTheCallScriptFailsOnlyIfTheCallDoes(t *testing.T) {
	t.Parallel()
	testbed.Program(t, "curl", "install it (apt-get install curl)")
	d, _ := deployCompose(t)
	token := d.Write.Token(t, harness.Identity{Subject: "clerk", Groups: []string{"finance"}})
	login := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("client_id") == "postern-write" && r.FormValue("password") == "sample" {
			_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer"}`, token)
		}
	}))
	t.Cleanup(login.Close)

	harness.Must(t, os.Mkdir(filepath.Join(d.Dir, "compose"), 0o700))
	d.WriteFile(t, ".env", "CLERK_PASSWORD=sample\n")
	d.WriteFile(t, "compose/call", strings.NewReplacer(
		"http://localhost:8180", login.URL,
		"http://localhost:$port/$1/mcp", d.Write.Start(t).URL,
	).Replace(readFile(t, path(t, "compose/call"))))
	pay := func(arguments string) harness.Exit {
		return harness.Run(t, exec.Command("bash", filepath.Join(d.Dir, "compose/call"), "write", "billing_record_payment", arguments))
	}

	if reply := pay(`{"invoice_id":1,"cents":2000}`).Succeeded(t); !strings.Contains(reply, "payment_id") {
		t.Errorf("got %s, want a payment", reply)
	}
	if reply := pay(`{"invoice_id":9,"cents":1}`).Failed(t); !strings.Contains(reply, "No invoice 9") {
		t.Errorf("got %s, want the tool's error", reply)
	}
}
