//go:build soak

package soak_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/server/reload"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	steadyClients = 8
	// Each client makes one round of calls in this time.
	roundEvery = time.Second
	// The run is cut into this many parts, each with a sample and a new caller.
	parts       = 240
	reloadEvery = 6
)

// site is both servers, with a database, an API and an MCP server behind them.
type site struct {
	*harness.Deployment
	read, write *harness.Server
	// Each round makes one payment and one post.
	rounds, calls, posts atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			s.posts.Add(1)
		}
		fmt.Fprint(w, `{"ok":true}`)
	}))
	t.Cleanup(api.Close)
	services, err := os.ReadFile("testdata/steady.yaml")
	harness.Must(t, err)
	s.Deployment = harness.Deploy(t, harness.Options{Services: string(services), Database: harness.NewDatabase(t, harness.PostgreSQL, `
		CREATE TABLE items AS SELECT id, md5(id::text) AS name FROM generate_series(1, 100) id;
		CREATE TABLE payments (n bigint)`)})
	backends := []string{"API_URL=" + api.URL, "UPSTREAM_URL=" + upstreamtest.Start(t, upstreamtest.Modern).URL}
	s.Read.Env, s.Write.Env = append(s.Read.Env, backends...), append(s.Write.Env, backends...)
	s.read, s.write = s.Read.Start(t), s.Write.Start(t)
	return s
}

// caller is one person's clients.
type caller struct{ read, write harness.Client }

func (s *site) signIn(t *testing.T, n int, via *http.Client) *caller {
	who := harness.Identity{Subject: "caller-" + strconv.Itoa(n), Scopes: []string{"db:read", "api:read", "up:read", "all:write"}}
	c := &caller{s.read.As(t, who), s.write.As(t, who)}
	c.read.HTTP, c.write.HTTP = via, via
	c.read.Revision, c.write.Revision = harness.Revisions[n%2], harness.Revisions[n%2]
	return c
}

// round makes one call of each kind, and checks each answer.
func (s *site) round(t *testing.T, c caller) {
	want := func(reply harness.Reply, status int, text string) {
		if s.calls.Add(1); reply.Status != status || !strings.Contains(string(reply.Body), text) {
			t.Errorf("got %d %.300s (%v), want %d and %s", reply.Status, reply.Body, reply.Err, status, text)
		}
	}
	n := s.rounds.Add(1)
	item, write := harness.JSONf(`{"n":%d}`, n%50+1), harness.JSONf(`{"n":%d,"idempotency_key":"pay-%[1]d"}`, n)
	want(c.read.Call("db_get", item), http.StatusOK, fmt.Sprintf(`"id":%d,`, n%50+1))
	want(c.read.Call("db_find", item), http.StatusOK, `"showing":20`)
	want(c.read.Call("api_get", item), http.StatusOK, `"ok":true`)
	want(c.read.Call("up_look", item), http.StatusOK, string(item))
	want(c.read.Call("db_get", `{"n":999}`), http.StatusOK, "not_found")
	want(c.read.Call("db_secret", item), http.StatusForbidden, "")
	want(c.read.List(), http.StatusOK, "db_find")
	want(c.write.Call("db_pay", write), http.StatusOK, `"deduplicated":false`)
	want(c.write.Call("db_pay", write), http.StatusOK, `"deduplicated":true`)
	want(c.write.Call("api_post", harness.JSONf(`{"n":%d}`, n)), http.StatusOK, `"status":"succeeded"`)
	want(c.write.Call("db_pay", `{"n":0}`), http.StatusOK, "invalid_arguments")
	want(c.write.List(), http.StatusOK, "db_pay")
	c.read.Token, c.read.HTTP = "", nil // On a connection of its own.
	want(c.read.List(), http.StatusUnauthorized, "")
}

// The chain's cache of keys fills and is emptied every two minutes or so. A run whose quarters are shorter takes that for a leak.
func TestSteadyUnderMixedCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	via := &http.Client{Timeout: testbed.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: steadyClients}}
	var callers [steadyClients]atomic.Pointer[caller]
	var clients sync.WaitGroup
	var done atomic.Bool
	// Samples are taken between rounds, so that they do not go by how busy the other tests keep the machine.
	var sampling sync.RWMutex
	stop := func() { done.Store(true); clients.Wait() }
	defer stop()
	for i := range callers {
		callers[i].Store(s.signIn(t, i, via))
		clients.Go(func() {
			for pace := time.Tick(roundEvery); !done.Load(); <-pace {
				sampling.RLock()
				s.round(t, *callers[i].Load())
				sampling.RUnlock()
			}
		})
	}

	servers, charts := map[string]*harness.Server{"read": s.read, "write": s.write}, map[string]chart{"read": {}, "write": {}}
	began := time.Now()
	for part := 1; part <= parts && !t.Failed(); part++ {
		time.Sleep(time.Until(began.Add(*steady * time.Duration(part) / parts)))
		callers[part%steadyClients].Store(s.signIn(t, steadyClients+part, via))
		for name, server := range servers {
			func() {
				sampling.Lock()
				defer sampling.Unlock()
				charts[name].sample(t, server)
			}()
			if part%reloadEvery == 1 {
				server.Signal(syscall.SIGHUP)
			}
		}
	}
	if stop(); t.Failed() {
		return
	}

	s.Database.Want(t, "SELECT count(*), count(DISTINCT n) FROM payments", fmt.Sprintf("%d|%[1]d", s.rounds.Load()))
	if s.posts.Load() != s.rounds.Load() {
		t.Errorf("the API got %d posts, want %d", s.posts.Load(), s.rounds.Load())
	}
	t.Logf("%d calls by %d callers in %v, with %d effects", s.calls.Load(), steadyClients+parts, time.Since(began).Round(time.Second), 2*s.rounds.Load())
	for name, server := range servers {
		reloads := strings.Count(server.Output(), reload.Reloaded)
		if reloads < parts/reloadEvery/2 {
			t.Errorf("the %s server reloaded only %d times", name, reloads)
		}
		t.Logf("the %s server, with %d reloads and %.0f s of CPU: %s", name, reloads, server.Metric(t, "process_cpu_seconds_total"), charts[name])
		if rising := charts[name].rising(); rising != nil {
			t.Errorf("on the %s server, these rose: %q", name, rising)
		}
	}
}
