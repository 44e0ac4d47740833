package command_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/command"
	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const tripTools = `services:
  trip:
    description: Trips.
    type: http
    url: API_URL
    credentials: {open: {none: true}}
    defaults:
      write: {does: Book it., use_when: Asked to., credential: open, timeout: 1m}
    write:
      book:
        steps:
          - &hotel {id: hotel, http: {method: POST, path: /hotel}, undo: {http: {method: DELETE, path: /hotel}}}
          - &car {id: car, http: {method: POST, path: /car}, undo: {http: {method: DELETE, path: /car}}}
      pay_and_book:
        timeout: 2s
        steps: [{id: pay, http: {method: POST, path: /pay}}, *hotel, *car]
`

// agency is an API under dev, which keeps each request. Those in statuses get that status once.
type agency struct {
	t        *testing.T
	stack    *dev.Stack
	stop     func()
	mu       sync.Mutex
	sent     []string
	statuses map[string]int
}

func newAgency(t *testing.T, statuses map[string]int) *agency {
	newSandbox(t)
	a := &agency{t: t, statuses: statuses}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		request := r.Method + " " + r.URL.Path
		if a.sent = append(a.sent, request); a.statuses[request] != 0 {
			w.WriteHeader(a.statuses[request])
			delete(a.statuses, request)
		}
	}))
	t.Cleanup(api.Close)
	write(t, "postern.yaml", strings.Replace(tripTools, "API_URL", api.URL, 1))
	a.start()
	return a
}

func (a *agency) start() { a.stack, a.stop = startDev(a.t, anyPort) }

func (a *agency) call(tool string) (operationID string) {
	return regexp.MustCompile(`op_[a-z2-7]{26}`).FindString(call(a.t, a.stack.Write, tool, `{}`))
}

// undo records an undo while no server runs, and waits for it while one starts.
func (a *agency) undo(id string, wantStatus int) (stdout, stderr string) {
	a.t.Helper()
	a.stop()
	var out, errs strings.Builder
	status := make(chan int, 1)
	go func() {
		status <- command.Run(a.t.Context(), []string{"ops", "undo", id, "--reason", "The trip is off.", "--by", "ana"}, nil, &out, &errs)
	}()
	testbed.Eventually(a.t, "the undo's record", func() bool {
		shown, _ := run(a.t, 0, "ops", "list")
		return strings.Contains(shown, id+"  running")
	})
	a.start()
	if got := <-status; got != wantStatus {
		a.t.Fatalf("got status %d, want %d\n%s%s", got, wantStatus, &out, &errs)
	}
	return out.String(), errs.String()
}

func (a *agency) wantSent(want ...string) {
	a.t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Equal(a.sent, want) {
		a.t.Errorf("the API got %q, want %q", a.sent, want)
	}
}

// squeezed leaves one space between a table's cells.
func squeezed(text, _ string) string { return regexp.MustCompile(` +`).ReplaceAllString(text, " ") }

func TestOpsUndoWaitsForEachStep(t *testing.T) {
	a := newAgency(t, map[string]int{"DELETE /hotel": http.StatusConflict})
	id := a.call("trip_book")
	out, notes := a.undo(id, 1)
	wantText(t, notes, "undo car running\nundo car succeeded\nundo hotel running\nundo hotel failed: ")
	wantText(t, squeezed(out, ""), "hotel undo_failed yes", "car undone yes", "is not undone, but partly_done", "postern ops undo "+id)

	out, _ = a.undo(id, 0)
	wantText(t, out, id+" is undone.")
	_, refusal := run(t, 1, "ops", "undo", id, "--reason", "Again.")
	wantText(t, refusal, "cannot be undone: it is undone")
	a.wantSent("POST /hotel", "POST /car", "DELETE /car", "DELETE /hotel", "DELETE /hotel")

	wantText(t, squeezed(run(t, 0, "ops", "show", id)), "status undone", "undo asked for by ana: The trip is off.")
	wantText(t, squeezed(run(t, 0, "audit", "search", "--event", "undo")), "undo running trip_book")
	wantText(t, squeezed(run(t, 0, "audit", "search", "--status", "undone")), "CODE STEP", id+" undo hotel")
	wantText(t, squeezed(run(t, 0, "audit", "search", "--status", "step_succeeded", "--csv")), ",reference,step,about\n", ",undo car,\n")
}

// interrupter ends a context once a command says that it waits.
type interrupter struct{ interrupt func() }

func (i interrupter) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "waits for it") {
		i.interrupt()
	}
	return io.Discard.Write(p)
}

func TestAnUndoOutlastsItsCommand(t *testing.T) {
	a := newAgency(t, nil)
	id := a.call("trip_book")
	a.stop()
	out, _ := run(t, 1, "ops", "undo", id, "--reason", "The trip is off.", "--wait", "10ms")
	wantText(t, out, "no write server has taken the undo up", "It stays recorded")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var interrupted strings.Builder
	if got := command.Run(ctx, []string{"ops", "undo", id, "--reason", "Again.", "--json", "--wait", "1h"}, nil, &interrupted, interrupter{interrupt}); got != 1 {
		t.Errorf("got status %d, want 1", got)
	}
	wantText(t, interrupted.String(), `"status":"running"`, `"reason":"The trip is off."`)
	a.wantSent("POST /hotel", "POST /car")

	a.start()
	testbed.Eventually(t, "the undo", func() bool { return strings.Contains(squeezed(run(t, 0, "ops", "show", id)), "status undone") })
	a.wantSent("POST /hotel", "POST /car", "DELETE /car", "DELETE /hotel")
}

func TestOpsSettlesUndoesAndClosesATask(t *testing.T) {
	a := newAgency(t, map[string]int{"POST /car": http.StatusBadGateway})
	id := a.call("trip_pay_and_book")
	wantText(t, squeezed(run(t, 0, "ops", "show", id)), `record whether "car" took effect`)
	var settled strings.Builder
	testbed.Eventually(t, "the deadline to pass", func() bool {
		return command.Run(t.Context(), []string{"ops", "resolve", id, "--as", "failed", "--reason", "No car."}, nil, &settled, io.Discard) == 0
	})
	wantText(t, settled.String(), `"car" is settled as failed. The task is now partly_done`)

	// A colleague who means the step must not close the whole task.
	_, refusal := run(t, 1, "ops", "resolve", id, "--as", "succeeded", "--reason", "There is a car.")
	wantText(t, refusal, "no longer unknown")
	wantText(t, squeezed(run(t, 0, "ops", "list")), id+" partly_done", "car failed")

	out, _ := a.undo(id, 1)
	wantText(t, squeezed(out, ""), "pay succeeded no", "hotel undone yes", "These steps stand, and have no undo: pay.", "--as succeeded|undone")
	wantText(t, squeezed(run(t, 0, "ops", "resolve", id, "--as", "undone", "--reason", "Refunded.")), id+" is settled as undone.")
	wantText(t, squeezed(run(t, 0, "ops", "show", id)), "status undone", "closed it by hand")
	wantText(t, squeezed(run(t, 0, "ops", "list")), "No operation is")
	a.wantSent("POST /pay", "POST /hotel", "POST /car", "DELETE /hotel")
}

func TestOpsSaysWhyATaskStopped(t *testing.T) {
	a := newAgency(t, nil)
	id := a.call("trip_book")
	a.stop()
	run(t, 1, "ops", "undo", id, "--reason", "The trip is off.", "--wait", "0")
	write(t, "postern.yaml", strings.ReplaceAll(string(must(os.ReadFile("postern.yaml"))), "/car", "/van"))
	a.start()
	const why = "the tool has been edited or removed since the task began"
	testbed.Eventually(t, "the task to stop", func() bool { return strings.Contains(squeezed(run(t, 0, "ops", "list")), why) })
	wantText(t, squeezed(run(t, 0, "ops", "show", id)), "stopped "+why)
	a.wantSent("POST /hotel", "POST /car")
}

func TestOpsUndoFlagsThatAreRefused(t *testing.T) {
	newSandbox(t)
	for args, want := range map[string]string{"op_1": "--reason", "op_1 --reason x --by=": "--by", "op_1 --reason x --wait -1s": "negative", "--reason x": "1 arg"} {
		_, got := run(t, 2, strings.Fields("ops undo "+args)...)
		wantText(t, got, want)
	}
}
