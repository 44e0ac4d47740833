package limits_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

// A write with a preview asks its API three times, and each time may take the tool's
// timeout. The timeout here is long, so that the test need not use it up to see it counted.
func TestADrainOutlastsBothPreviewsAndTheEffect(t *testing.T) {
	t.Parallel()
	const timeout, wait, each = time.Minute, time.Second, 300 * time.Millisecond
	var previews, effects atomic.Int32
	asked, draining := make(chan struct{}, 3), make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		select {
		case <-draining:
		case <-r.Context().Done():
			return
		}
		time.Sleep(each)
		map[string]*atomic.Int32{http.MethodGet: &previews, http.MethodPost: &effects}[r.Method].Add(1)
		fmt.Fprint(w, `{"state":"open"}`)
	}))
	t.Cleanup(api.Close)
	d := harness.Deploy(t, harness.Options{Settings: map[string]any{"write.wait": wait.String()}, Services: fmt.Sprintf(`
services:
  api:
    type: http
    url: %s
    credentials: {open: {none: true}}
    write:
      close: {does: Close it., credential: open, scope: write, timeout: %s, preview: {http: {path: /}}, http: {method: POST, path: /}}
`, api.URL, timeout)})
	s := d.Write.Start(t)

	reply := s.As(t, clerk).Go("api_close", `{}`)
	s.Await(t, "the first preview", func() bool { return len(asked) > 0 })
	s.Signal(syscall.SIGTERM)
	drain, err := time.ParseDuration(s.AwaitLog(t, `"draining"`).Get("at_most").Text())
	harness.Must(t, err)
	close(draining)
	if least := 3*timeout + 3*wait; drain <= least {
		t.Errorf("the drain lasts %s, and the call may take %s", drain, least)
	}

	reply().Result(t).Want(t, "status", `"succeeded"`)
	if status := s.Wait(t); status != 0 || previews.Load() != 2 || effects.Load() != 1 {
		t.Errorf("got exit status %d after %d previews and %d effects, want 0 after 2 and 1", status, previews.Load(), effects.Load())
	}
	d.Audit.Want(t, "SELECT event, status FROM postern_audit WHERE operation_id <> '' ORDER BY seq", "intent|running\noutcome|succeeded")
}
