package limits_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

var released = flag.Bool("released", false, "have the released commit's server fill the chain, which takes some minutes")

const (
	largeBytes          = 900_000
	fewLarge, manyLarge = 50, 200
)

var provider = testbed.Shared(&harness.Suite, func(t testing.TB) *harness.Provider { return harness.StartProvider(t) })

// store is a deployment whose chain a test fills.
type store struct {
	*harness.Deployment
	pages string
	// effects counts the API's writes, and lookUps has each item that it was asked about.
	effects atomic.Int64
	lookUps sync.Map
}

func newStore(t *testing.T) *store {
	s := &store{}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.Method == http.MethodGet {
			s.lookUps.Store(r.URL.Path, true)
			w.WriteHeader(http.StatusNotFound)
		} else if s.effects.Add(1); r.URL.Path == "/lost" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(api.Close)
	var settings map[string]any
	s.pages, settings = provider(t).PagesSettings(t)
	s.Deployment = harness.Deploy(t, harness.Options{Services: fixture(t, "stored.yaml"), Settings: settings, Provider: provider(t)})
	s.Write.Env = append(s.Write.Env, "API_URL="+api.URL)
	return s
}

// fill makes the calls numbered from `from` up to `to`, on a server of their own.
func (s *store) fill(t *testing.T, from, to int, tool, text, wanted string) {
	role := s.Write
	if *released {
		role = role.Released(t)
	}
	server := role.Start(t)
	callAtOnce(t, server, from, to, tool, text, wanted)
	server.Stop(t, syscall.SIGTERM)
	if t.Failed() {
		t.FailNow()
	}
}

// callAtOnce shares the calls among 16 callers, so that none has more requests waiting than it may.
func callAtOnce(t *testing.T, server *harness.Server, from, to int, tool, text, wanted string) {
	const callers = 16
	// The server has room for only a few large calls at a time.
	turns := make(chan struct{}, min(callers, 4*largeBytes/max(len(text), 1)))
	var calls sync.WaitGroup
	var clients [callers]harness.Client
	for i := range clients {
		clients[i] = server.As(t, harness.Identity{Subject: fmt.Sprint("caller-", i), Scopes: clerk.Scopes})
		clients[i].HTTP = &http.Client{Transport: &http.Transport{}}
		defer clients[i].HTTP.CloseIdleConnections()
	}
	for i, client := range clients {
		calls.Go(func() {
			for item := from + i; item < to; item += callers {
				turns <- struct{}{}
				want(t, client.Call(tool, harness.JSONf(`{"item":%d,"text":"%s"}`, item, text)), wanted)
				<-turns
			}
		})
	}
	calls.Wait()
}

// restart starts a server under the cap, uses it, and returns its peak.
func (s *store) restart(t *testing.T, name string, use func(*testing.T, *harness.Server)) (peak float64) {
	t.Run(name, func(t *testing.T) {
		s.lookUps.Clear()
		server := capped(t, s.Write)
		use(t, server)
		peak = server.Memory(t, "VmHWM")
	})
	return peak
}

// step logs how long something takes, for whoever runs the test with -v.
func step(t *testing.T, name string, do func()) {
	t.Helper()
	began := time.Now()
	do()
	t.Logf("%s: %s", name, time.Since(began).Round(time.Millisecond))
}

// wantNoGrowth fills the chain with a few large calls and then with many, and restarts after each.
// A server that held one copy of each would grow by all their size, and by as much again in garbage.
func wantNoGrowth(t *testing.T, s *store, tool, wanted string, use func(t *testing.T, server *harness.Server, count int)) {
	var peaks []float64
	filled := 0
	for _, count := range []int{fewLarge, manyLarge} {
		// The released server cannot go on with a chain that today's has written to.
		if *released && count == fewLarge {
			continue
		}
		step(t, "filling", func() { s.fill(t, filled, count, tool, strings.Repeat("x", largeBytes), wanted) })
		peaks, filled = append(peaks, s.restart(t, strconv.Itoa(count), func(t *testing.T, server *harness.Server) { use(t, server, count) })), count
	}
	if growth := peaks[len(peaks)-1] - peaks[0]; growth > (manyLarge-fewLarge)*largeBytes {
		t.Errorf("the peak grew by %.0f MiB", growth/mebibyte)
	}
}

func (s *store) open(t *testing.T, tab *browser.Tab, page string, says ...string) {
	t.Helper()
	step(t, "the page "+page, func() {
		if got := tab.In(t).SignIn(s.pages+page, "operators-1"); got != http.StatusOK {
			t.Fatalf("the page %s gave %d", page, got)
		}
	})
	tab.In(t).WantText(says...)
}

func TestMemoryDoesNotGrowWithUnknownWrites(t *testing.T) {
	t.Parallel()
	s, tab := newStore(t), browser.NewTab(t)
	wantNoGrowth(t, s, "api_ship", "outcome_unknown", func(t *testing.T, server *harness.Server, count int) {
		step(t, "recovery opens each sealed call", func() { s.awaitLookUps(t, server, count) })
		var open []harness.JSON
		step(t, "ops list", func() { open = s.listOperations(t) })
		if len(open) != count {
			t.Fatalf("ops list has %d operations, want %d", len(open), count)
		}
		s.open(t, tab, "/unknown", fmt.Sprint("To settle\n", count))
		s.open(t, tab, "/operations/"+open[0].Get("operation_id").Text(), "api_ship")
		s.open(t, tab, "/audit", "api_ship")
		retrier := server.As(t, harness.Identity{Subject: "caller-0", Scopes: clerk.Scopes})
		want(t, retrier.Call("api_ship", harness.JSONf(`{"item":0,"text":"%s"}`, strings.Repeat("x", largeBytes))), "outcome_unknown")
		if got := s.effects.Load(); got != int64(count) {
			t.Errorf("the API had %d effects, want %d", got, count)
		}
	})
}

func (s *store) awaitLookUps(t *testing.T, server *harness.Server, count int) {
	for item := range count {
		server.Await(t, fmt.Sprint("a look-up of item ", item), func() bool {
			_, asked := s.lookUps.Load(fmt.Sprint("/shipped/", item))
			return asked
		})
	}
}

// listOperations gives the command half the cap, which is too little to hold the arguments of many large calls.
func (s *store) listOperations(t *testing.T) []harness.JSON {
	cmd := exec.Command(testbed.Program(t, "prlimit", "run the tests on Linux, with util-linux"),
		"--core=0", "--data="+strconv.Itoa(memoryCap/2), harness.Binary(t, "postern"), "ops", "list", "--json")
	cmd.Dir, cmd.Env = s.Dir, s.Write.Env
	return harness.JSON(harness.Run(t, cmd).Succeeded(t)).Get("operations").List()
}

func TestMemoryDoesNotGrowWithWaitingRequests(t *testing.T) {
	t.Parallel()
	s, tab := newStore(t), browser.NewTab(t)
	wantNoGrowth(t, s, "api_grant", "approval_required", func(t *testing.T, _ *harness.Server, count int) {
		const perPage = 50
		listed := 0
		for page := 1; (page-1)*perPage < count; page++ {
			s.open(t, tab, fmt.Sprint("/?page=", page), fmt.Sprint("Waiting for you\n", count))
			listed += strings.Count(tab.In(t).Text(), "Grant item ")
		}
		if listed != count {
			t.Errorf("the queue lists %d requests, want %d", listed, count)
		}
	})
}
