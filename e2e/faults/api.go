package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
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
	t   testing.TB
	url string

	mu                sync.Mutex
	effects, refusals []Effect
	// underWay holds when each effect that has not ended began.
	underWay map[*Effect]time.Time
	// ended says of each step that has arrived whether it took effect.
	ended map[stepOf]bool
	keys  map[string]func() error
	// holds has, by item, a function that an effect must get through. refuses has the steps to refuse.
	holds, refuses sync.Map
}

type stepOf struct{ operation, step string }

type change struct {
	Operation string `json:"operation"`
	Step      string `json:"step"`
	Item      string `json:"item"`
	Account   string `json:"account"`
	Millis    int    `json:"millis"`
	Refuse    bool   `json:"refuse"`
}

// exchangedToken is what the API gives for a caller's own.
const exchangedToken = "the-token-for-the-api"

func startAPI(t testing.TB, isCallers func(token string) bool) *api {
	a := &api{t: t, underWay: map[*Effect]time.Time{}, ended: map[stepOf]bool{}, keys: map[string]func() error{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /effects", a.post)
	mux.HandleFunc("GET /effects/{operation}", func(w http.ResponseWriter, r *http.Request) {
		if done, _ := a.find(r.PathValue("operation"), r.FormValue("step")); !done {
			http.NotFound(w, r)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if !isCallers(r.FormValue("subject_token")) {
			t.Error("a token that no caller has was offered in exchange")
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","issued_token_type":"urn:ietf:params:oauth:token-type:access_token"}`, exchangedToken)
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
	if got := r.Header.Get("Authorization"); strings.HasSuffix(c.Step, "signature") != (got == "Bearer "+exchangedToken) {
		a.t.Errorf("%+v came with the authorization %q", c, got)
	}
	apply := func() error { return a.apply(c) }
	if key := r.Header.Get("Idempotency-Key"); key != "" { // Only Keyed sends one.
		apply = a.once(key, apply)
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
			return nil, c, a.apply(c)
		})
	mcp.AddTool(server, &mcp.Tool{Name: "find", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, finding, error) {
			done, _ := a.find(q.Operation, "")
			return nil, finding{Found: done}, nil
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
}

func (a *api) apply(c change) error {
	e := &Effect{Operation: c.Operation, Step: c.Step, Item: c.Item, Account: c.Account, Start: time.Now()}
	a.mu.Lock()
	if steps, set := a.refuses.Load(c.Item); c.Refuse || (set && slices.Contains(steps.([]string), c.Step)) {
		defer a.mu.Unlock()
		a.refusals, a.ended[stepOf{e.Operation, e.Step}] = append(a.refusals, *e), false
		return errors.New("refused")
	}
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
	a.effects, a.ended[stepOf{e.Operation, e.Step}] = append(a.effects, *e), true
	return nil
}

// Refuse has the API refuse just these steps of a task from now on.
func (c *Cluster) Refuse(call Call, steps ...string) { c.api.refuses.Store(call.Item, steps) }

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

func (a *api) find(operation, step string) (done, refused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	done, arrived := a.ended[stepOf{operation, step}]
	return done, arrived && !done
}

// awaitEffects waits until all that have begun have ended.
func (a *api) awaitEffects(t testing.TB) {
	t.Helper()
	asked := time.Now()
	testbed.Eventually(t, "the effects under way to end", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return !slices.ContainsFunc(slices.Collect(maps.Values(a.underWay)), asked.After)
	})
}

func (a *api) logged(t testing.TB) (effects, refusals []Effect) {
	t.Helper()
	a.awaitEffects(t)
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.effects), slices.Clone(a.refusals)
}
