package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const deployedService = `
x-tool: &tool {does: Do it., use_when: Asked to., credential: anyone, timeout: 60s}
x-args: &args {n: {type: integer, description: A number.}}
services:
  up:
    description: An upstream behind a balancer.
    type: mcp
    url: http://%s/mcp
    credentials:
      anyone: {none: true}
    read:
      items: {<<: *tool, args: *args, mcp: {tool: items, args: "${args}"}, returns: {kind: list}}
      report: {<<: *tool, mcp: {tool: report}}
      slow: {<<: *tool, timeout: 1s, mcp: {tool: slow}}
    write:
      record: {<<: *tool, scope: up:write, args: *args, mcp: {tool: record, args: "${args}"}}
`

// No call works unless the redirect is followed, the cookie kept, the list's
// repeated cursor seen, and the odd JSON of the definitions read.
func TestAnUpstreamOnTheOfficialSDKBehindABalancer(t *testing.T) {
	t.Parallel()
	addr := testbed.FreeAddr(t)
	upstream := harness.StartUpstream(t, addr)
	d := harness.Deploy(t, harness.Options{Services: fmt.Sprintf(deployedService, addr)})
	reader, writer := d.Read.Start(t).As(t, upstreamUser), d.Write.Start(t).As(t, upstreamUser)

	t.Run("a block for each item", func(t *testing.T) {
		for n, items := range []harness.JSON{`[]`, `[{"id":0}]`, `[{"id":0},{"id":1}]`} {
			result := reader.Call("up_items", harness.JSONf(`{"n":%d}`, n)).Result(t)
			result.Want(t, "total", harness.JSONf("%d", n))
			result.Want(t, "items", items)
		}
	})
	t.Run("a link and an image", func(t *testing.T) {
		result := reader.Call("up_report", `{}`).Result(t)
		result.Want(t, "text", `"Ready."`)
		result.Want(t, "links.0.uri", `"docs://report"`)
		wantText(t, result.Get("hint").Text(), "1 image")
	})
	t.Run("a read that times out", func(t *testing.T) {
		// On a busy machine, a try may end before its call has left.
		testbed.Eventually(t, "a read to be cancelled", func() bool {
			if !strings.Contains(upstream.Output(), "cancelled") {
				reader.Call("up_slow", `{}`).Error(t, "timeout")
			}
			return strings.Contains(upstream.Output(), "cancelled")
		})
	})
	t.Run("restarts", func(t *testing.T) {
		record := func(n int) harness.Reply { return writer.Call("up_record", harness.JSONf(`{"n":%d}`, n)) }
		wantText(t, record(0).Result(t).Get("result.note").Text(), "cut \uFFFD")
		for _, status := range []int{http.StatusServiceUnavailable, http.StatusGone, http.StatusOK} {
			response, err := http.Post(fmt.Sprintf("http://%s/restart?status=%d", addr, status), "", nil)
			harness.Must(t, err)
			response.Body.Close()
			// This one meets the dead session, unless a list that was due has met it first.
			effects := 0
			if record(status).Code() == "" {
				effects = 1
			}
			record(status + 1).Result(t)
			reader.Call("up_report", `{}`).Result(t)
			upstream.AwaitOutput(t, fmt.Sprintf("effect %d;", status+1))
			wantText(t, upstream.Output(), fmt.Sprintf("with %d", status))
			if got := strings.Count(upstream.Output(), fmt.Sprintf("effect %d;", status)); got != effects {
				t.Errorf("after %d, the first write had %d effects, want %d", status, got, effects)
			}
		}
	})
}
