package writeserver_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/writeserver"
)

// office is a site in front of an API that keeps every request and never deduplicates.
type office struct {
	*site
	server *writeserver.Server
	agent  *rig.Client

	mu       sync.Mutex
	requests map[string][]string // the key and body of each, by the id in its body
	// answers holds what the next requests for an id get.
	answers map[string]chan int
	lookUps int
	visible bool // whether look-ups find anything
}

// newOffice takes YAML for the catalog's `write` section, and the name and content of each file that it names.
func newOffice(t *testing.T, write string, files ...string) *office {
	t.Helper()
	d := &office{requests: map[string][]string{}, answers: map[string]chan int{}}
	api := httptest.NewServer(http.HandlerFunc(d.serve))
	t.Cleanup(api.Close)
	services, err := os.ReadFile("testdata/office.yaml")
	must(t, err)
	d.site = newSite(t, "write: {"+write+"}\n"+strings.ReplaceAll(string(services), "API_URL", api.URL))
	for i := 0; i < len(files); i += 2 {
		d.WriteFile(t, files[i], files[i+1])
	}
	d.restart(t)
	return d
}

func (d *office) restart(t *testing.T) {
	t.Helper()
	if d.server != nil {
		must(t, d.server.Close())
	}
	d.server = d.start(t)
	d.agent = d.client(t, d.server, login.Grant{Subject: "agent-1"})
}

func (d *office) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var change struct{ ID string }
	_ = json.Unmarshal(body, &change)
	d.mu.Lock()
	if r.Method == http.MethodGet {
		defer d.mu.Unlock()
		d.lookUps++
		if r.URL.Path != "/clock" && (!d.visible || r.URL.Query().Get("note") != "hush") {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.WriteHeader(http.StatusNoContent)
		return
	}
	d.requests[change.ID] = append(d.requests[change.ID], r.Header.Get("Idempotency-Key")+" "+string(body))
	answers := d.answers[change.ID]
	d.mu.Unlock()
	status := http.StatusOK
	if answers != nil {
		select {
		case status = <-answers:
		case <-r.Context().Done():
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(max(status, http.StatusOK))
	fmt.Fprintf(w, `{"id":%q}`, change.ID)
}

// script gives the next requests for an id these statuses. Later ones wait for the channel, or its closing.
func (d *office) script(id string, statuses ...int) chan int {
	answers := make(chan int, len(statuses)+1)
	for _, status := range statuses {
		answers <- status
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answers[id] = answers
	return answers
}

func (d *office) received(id string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append([]string{}, d.requests[id]...)
}

func (d *office) wantRequests(t *testing.T, id string, want int) {
	t.Helper()
	if got := d.received(id); len(got) != want {
		t.Fatalf("the API got %d requests for %q, want %d: %q", len(got), id, want, got)
	}
}

// hold starts a call and returns once the API has it. The returned function lets it end with a status.
func (d *office) hold(t *testing.T, c *rig.Client, tool, id, more string) func(status int) rig.Answer {
	t.Helper()
	before, answers, answer := len(d.received(id)), d.script(id), make(chan rig.Answer, 1)
	go func() { answer <- c.Call(t.Context(), tool, fmt.Sprintf(`{"id":%q%s}`, id, more)) }()
	testbed.Eventually(t, "the API to get the request", func() bool { return len(d.received(id)) > before })
	return func(status int) rig.Answer {
		answers <- status
		close(answers)
		return <-answer
	}
}

// unknown makes a call whose outcome is unknown, and returns its operation.
func (d *office) unknown(t *testing.T, tool, id, more string) string {
	t.Helper()
	close(d.script(id, http.StatusBadGateway))
	return d.agent.Call(t.Context(), tool, fmt.Sprintf(`{"id":%q%s}`, id, more)).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
}

func (d *office) operation(t *testing.T, id string) rig.Answer {
	return d.agent.Call(t.Context(), "postern_get_operation", fmt.Sprintf(`{"operation_id":%q}`, id))
}

func (d *office) awaitStatus(t *testing.T, id, status string) {
	t.Helper()
	testbed.Eventually(t, id+" to be "+status, func() bool { return d.operation(t, id).Get("status") == status })
}

func (d *office) resolve(t *testing.T, id, status string) error {
	return writeserver.Resolve(t.Context(), d.options(), writeserver.Decision{OperationID: id, Status: status, Reason: "I looked."})
}
