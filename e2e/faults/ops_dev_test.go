package faults_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const devCatalog = `services:
  desk:
    description: A helpdesk.
    type: http
    url: {env: DESK_URL}
    credentials: {open: {none: true}}
    write:
      close: {does: Close it., credential: open, timeout: 5s, http: {method: POST, path: /close}}
`

func TestOpsOnACatalogUnderDev(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	desk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer desk.Close()
	dir := t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(dir, "postern.yaml"), []byte(devCatalog), 0o600))
	postern := func(args ...string) *exec.Cmd {
		cmd := exec.Command(harness.Binary(t, "postern"), args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
		return cmd
	}
	resolve := func(id string) harness.Exit {
		return harness.Run(t, postern("ops", "resolve", id, "--as", "failed", "--reason", "it is still open", "--by", "developer"))
	}
	wantText(t, harness.Run(t, postern("ops", "list")).Failed(t), "postern dev")
	wantText(t, resolve("op_none").Failed(t), "postern dev")

	serve := postern("dev", "--json", "--listen", testbed.FreeAddr(t))
	serve.Env = append(serve.Env, "DESK_URL="+desk.URL)
	dev := testbed.StartProcess(t, serve)
	var endpoint harness.JSON
	dev.Await(t, "dev to print its endpoint", func() bool {
		for line := range strings.Lines(dev.Output()) {
			if endpoint = harness.JSON(line).Get("write"); endpoint != "" {
				return true
			}
		}
		return false
	})
	client := harness.Client{URL: endpoint.Get("url").Text(), Token: endpoint.Get("token").Text()}
	id := client.Call("desk_close", `{}`).Error(t, "outcome_unknown").Get("operation_id").Text()

	wantText(t, harness.Run(t, postern("ops", "list")).Succeeded(t), id, "developer")
	wantText(t, harness.Run(t, postern("ops", "show", id)).Succeeded(t), "desk_close", "unknown")
	testbed.Eventually(t, "the deadline to pass", func() bool {
		exit := resolve(id)
		return !strings.Contains(exit.Stderr, "may still be sent") && exit.Succeeded(t) != ""
	})
	client.Call("desk_close", `{}`).Result(t).Want(t, "deduplicated", "false")
	if got := requests.Load(); got != 2 {
		t.Errorf("the helpdesk got %d requests, want 2", got)
	}
}
