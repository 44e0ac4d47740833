package limits_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/server/reload"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const heldService = `
  %s:
    description: An API.
    type: http
    url: %s
    credentials: {reader: {none: true}, writer: {none: true}}
    read:
      look: {<<: *tool, credential: reader, http: {method: GET, path: "/%[1]s/${args.n}"}, returns: {kind: one}}
    write:
      post: {<<: *tool, credential: writer, scope: write, http: {method: POST, path: "/%[1]s/${args.n}"}}
`

// jam is a server whose service slow answers nothing until it is cleared. The service quick always answers.
type jam struct {
	*harness.Deployment
	server *harness.Server
	tool   string
	clear  func()

	calls         sync.WaitGroup
	sent, arrived atomic.Int64
	mu            sync.Mutex
	outcomes      map[string]int
}

func onBothJams(t *testing.T, settings map[string]any, test func(*testing.T, *jam)) {
	t.Parallel()
	for _, tool := range []string{"look", "post"} {
		t.Run(tool, func(t *testing.T) {
			cleared := make(chan struct{})
			j := &jam{tool: tool, clear: sync.OnceFunc(func() { close(cleared) }), outcomes: map[string]int{}}
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasPrefix(r.URL.Path, "/slow") {
					j.arrived.Add(1)
					<-cleared
				}
				fmt.Fprint(w, `{"ok":true}`)
			}))
			defer api.Close()
			defer j.clear()
			j.Deployment = harness.Deploy(t, harness.Options{Settings: settings, Services: "" +
				"x-tool: &tool {does: Do it., use_when: Asked to., timeout: 80s, args: {n: {type: integer, description: A number.}}}\nservices:" +
				fmt.Sprintf(heldService, "slow", api.URL) + fmt.Sprintf(heldService, "quick", api.URL)})
			j.server = capped(t, map[string]*harness.Role{"look": j.Read, "post": j.Write}[tool])
			test(t, j)
		})
	}
}

func (j *jam) as(t *testing.T, n int) harness.Client {
	return j.server.As(t, harness.Identity{Subject: fmt.Sprint("caller-", n), Scopes: clerk.Scopes})
}

// hold sends a call of the slow service for each client, and waits until each has arrived there or been answered.
func (j *jam) hold(t *testing.T, clients []harness.Client) {
	for _, c := range clients {
		arguments := harness.JSONf(`{"n":%d}`, j.sent.Add(1))
		j.calls.Go(func() {
			reply := c.Call("slow_"+j.tool, arguments)
			got := outcome(reply)
			if got != "ok" && !strings.Contains(string(reply.Body), `\"retry_after\":1}`) {
				got += " with no time to retry"
			}
			j.mu.Lock()
			defer j.mu.Unlock()
			j.outcomes[got]++
		})
	}
	testbed.Eventually(t, "each call to be held or refused", func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		answered := 0
		for _, count := range j.outcomes {
			answered += count
		}
		return int(j.arrived.Load())+answered == int(j.sent.Load())
	})
}

// finish clears the jam, and checks that each refusal ran nothing and was counted.
func (j *jam) finish(t *testing.T, ran int, code string, refused int) {
	j.clear()
	j.calls.Wait()
	if j.outcomes["ok"] != ran || j.outcomes[code] != refused || int(j.arrived.Load()) != ran {
		t.Errorf("got %v and %d at the backend, want %d to run and %d %s", j.outcomes, j.arrived.Load(), ran, refused, code)
	}
	if counted := j.server.Metric(t, `postern_refusals_total{reason="`+code+`"}`); int(counted) < refused {
		t.Errorf("%v refusals were counted, want %d", counted, refused)
	}
	if j.tool != "post" {
		return
	}
	events := map[string]int{}
	for _, record := range j.Records(t) {
		if record.Get("tool").Text() == "slow_post" {
			events[record.Get("event").Text()+record.Get("code").Text()]++
		}
	}
	if events["intent"] != ran || events["refused"+code] != refused {
		t.Errorf("got the records %v, want %d intents and %d refusals", events, ran, refused)
	}
}

func (j *jam) crowd(t *testing.T, callers, each int) (clients []harness.Client) {
	for n := range callers {
		client := j.as(t, n)
		for range each {
			clients = append(clients, client)
		}
	}
	return clients
}

func TestASlowBackendStarvesNoOther(t *testing.T) {
	onBothJams(t, nil, func(t *testing.T, j *jam) {
		clients := j.crowd(t, 320, 1)
		j.hold(t, clients)
		want(t, clients[0].Call("quick_"+j.tool, `{"n":1}`), "ok")
		clients[0].List().WantStatus(t, http.StatusOK)
		j.finish(t, 128, "busy", 192)
		want(t, clients[0].Call("slow_"+j.tool, `{"n":0}`), "ok")
	})
}

func TestAGreedyCallerStarvesNoOther(t *testing.T) {
	onBothJams(t, nil, func(t *testing.T, j *jam) {
		greedy := j.crowd(t, 1, 150)
		j.hold(t, greedy[:100])
		// A reload forgets none of them.
		j.server.Signal(syscall.SIGHUP)
		j.server.AwaitOutput(t, reload.Reloaded)
		j.hold(t, greedy[100:])
		greedy[0].List().WantStatus(t, http.StatusTooManyRequests)
		j.hold(t, []harness.Client{j.as(t, 1)})
		j.finish(t, 64+1, "rate_limited", 150-64)
	})
}

func TestAFullServerSaysWhenToRetry(t *testing.T) {
	onBothJams(t, map[string]any{"limits.calls": 8}, func(t *testing.T, j *jam) {
		clients := j.crowd(t, 4, 5)
		j.hold(t, clients)
		large := harness.JSONf(`{"n":%s1}`, strings.Repeat(" ", requestRoom))
		for _, reply := range []harness.Reply{clients[0].List(), clients[0].Call("quick_"+j.tool, large)} {
			if want(t, reply, "503", "did not run"); reply.Header.Get("Retry-After") != "1" {
				t.Errorf("got the headers %v", reply.Header)
			}
		}
		if status := j.server.Probe("/readyz"); status != http.StatusOK {
			t.Errorf("/readyz answered %d", status)
		}
		j.finish(t, 8, "busy", 12)
	})
}
