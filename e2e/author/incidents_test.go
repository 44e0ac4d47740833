package author

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestIncidentsGuide(t *testing.T) {
	t.Parallel()
	api, addr := filepath.Join(t.TempDir(), "api"), testbed.FreeAddr(t)
	build := exec.Command("go", "build", "-o", api, "./examples/http/api")
	build.Dir = "../.."
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the helpdesk: %v\n%s", err, output)
	}
	testbed.StartProcess(t, exec.Command(api, "-listen", addr, "-hang-up", "3")).Await(t, "the helpdesk", func() bool {
		return harness.Get(nil, "http://"+addr).Status != 0
	})

	w := startWalk(t, "incidents.md")
	w.replace("127.0.0.1:8391", addr)
	w.until("Wait until the deadline has passed")
	deadline, err := time.Parse(time.RFC3339, w.last(`deadline +(\S+)`))
	harness.Must(t, err)
	time.Sleep(time.Until(deadline.Add(time.Second))) // It is printed in whole seconds.
	w.until("A little later")
	testbed.Eventually(t, "the look-up", func() bool { return !strings.Contains(w.do("postern ops list"), "op_") })
	w.finish()

	tickets := harness.JSON(w.do("postern call helpdesk_tickets --json")).Get("items")
	tickets.Want(t, "1.replies", `[]`)
	tickets.Want(t, "2.replies", `["Fixed.","Please try again."]`)
}
