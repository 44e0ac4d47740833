package faults

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// api is the HTTP and MCP backends. An effect that has begun runs to its end,
// whatever becomes of the connection.
type api struct {
	url string

	mu      sync.Mutex
	effects []Effect
	// underWay holds when each effect that has not ended began.
	underWay map[*Effect]time.Time
	done     map[string]bool
	keys     map[string]func() error
	// holds has, by item, a function that an effect must get through.
	holds sync.Map
}

type change struct {
	Operation string `json:"operation"`
	Item      string `json:"item"`
	Account   string `json:"account"`
	Millis    int    `json:"millis"`
	Refuse    bool   `json:"refuse"`
}

func startAPI(t testing.TB) *api {
	a := &api{underWay: map[*Effect]time.Time{}, done: map[string]bool{}, keys: map[string]func() error{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{backend}", a.post)
	mux.HandleFunc("GET /effects/{operation}", func(w http.ResponseWriter, r *http.Request) {
		if !a.found(r.PathValue("operation")) {
			http.NotFound(w, r)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	mux.Handle("POST /mcp", a.mcp())
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *api) post(w http.ResponseWriter, r *http.Request) {
	var c change
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	backend := Backend(r.PathValue("backend"))
	apply := func() error { return a.apply(backend, c) }
	if backend == Keyed {
		apply = a.once(r.Header.Get("Idempotency-Key"), apply)
	}
	if err := apply(); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(c) // The caller may be dead.
}

func (a *api) once(key string, apply func() error) func() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.keys[key] == nil {
		a.keys[key] = sync.OnceValue(apply)
	}
	return a.keys[key]
}

func (a *api) mcp() http.Handler {
	type query struct {
		Operation string `json:"operation"`
	}
	type finding struct {
		Found bool `json:"found"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "effects", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "record"},
		func(_ context.Context, _ *mcp.CallToolRequest, c change) (*mcp.CallToolResult, change, error) {
			return nil, c, a.apply(MCP, c)
		})
	mcp.AddTool(server, &mcp.Tool{Name: "find", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, finding, error) {
			return nil, finding{Found: a.found(q.Operation)}, nil
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
}

func (a *api) apply(backend Backend, c change) error {
	if c.Refuse {
		return errors.New("refused")
	}
	e := &Effect{Backend: backend, Operation: c.Operation, Item: c.Item, Account: c.Account, Start: time.Now()}
	a.mu.Lock()
	a.underWay[e] = e.Start
	a.mu.Unlock()

	if hold, held := a.holds.Load(c.Item); held {
		hold.(func())()
	}
	time.Sleep(time.Duration(c.Millis) * time.Millisecond)

	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.underWay, e)
	e.End = time.Now()
	a.effects, a.done[e.Operation] = append(a.effects, *e), true
	return nil
}

// Hold keeps the effect of an HTTP or MCP call under way until release.
func (c *Cluster) Hold(call Call) (reached func() bool, release func()) {
	var arrived atomic.Bool
	released := make(chan struct{})
	c.api.holds.Store(call.Item, func() {
		arrived.Store(true)
		<-released
	})
	return arrived.Load, sync.OnceFunc(func() { close(released) })
}

func (a *api) found(operation string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.done[operation]
}

// logged returns the effects, once all that had begun have ended.
func (a *api) logged(t testing.TB) (effects []Effect) {
	t.Helper()
	asked := time.Now()
	testbed.Eventually(t, "the effects under way to end", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, began := range a.underWay {
			if began.Before(asked) {
				return false
			}
		}
		effects = slices.Clone(a.effects)
		return true
	})
	return effects
}
