package faults

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// OpenOperation is a row of `postern ops list`.
type OpenOperation struct {
	ID           string `json:"operation_id"`
	Status, Tool string
	Seq          int64
	Deadline     time.Time
	Steps        []StepStatus
	UnknownStep  string `json:"unknown_step"`
	Undoable     bool
}

// StepStatus is how one step of an open task stands.
type StepStatus struct{ Step, Status string }

// Open returns the operations that are running, unknown or partly done.
func (c *Cluster) Open(t testing.TB) []OpenOperation {
	t.Helper()
	var list struct{ Operations []OpenOperation }
	harness.Must(t, json.Unmarshal([]byte(c.Postern(t, "ops", "list", "--json").Succeeded(t)), &list))
	return list.Operations
}

// Operate does once what only an operator can, and leaves the rest to recovery. It settles unknown outcomes by
// the API's log. It has a partly done task undone, and closes one that still is after that. It returns the
// operations that it found open. No replica may be stopped.
func (c *Cluster) Operate(t testing.TB) []OpenOperation {
	t.Helper()
	asked := time.Now()
	open := c.Open(t)
	c.api.awaitEffects(t)
	// Each of these is refused if the operation has moved on meanwhile.
	for _, o := range open {
		switch {
		case o.Status == "partly_done" && o.Undoable && !c.undoTried[o.ID]:
			c.undoTried[o.ID] = true
			c.Undo(t, o.ID)
		case o.Status == "partly_done":
			c.Resolve(t, o, "undone")
		case o.Status == "unknown" && o.Deadline.Before(asked) && c.Finding(o) != "":
			c.Resolve(t, o, c.Finding(o))
		}
	}
	return open
}

// Finding is what an operator must settle an unknown operation as, or "" if recovery can settle it.
func (c *Cluster) Finding(o OpenOperation) string {
	backend, step := Backend(strings.TrimSuffix(o.Tool, "_record")), strings.TrimPrefix(o.UnknownStep, undoOf)
	switch done, refused := c.api.find(o.ID, o.UnknownStep); {
	case backend.IsSQL(), step == "row", backend == Keyed && !refused:
		return ""
	case !done:
		return "failed" // Neither a look-up nor a resend can show that.
	case step == "", step == "hold" && !c.edited: // An edit ends the look-ups of a task.
		return ""
	default:
		return Succeeded
	}
}

// Settle plays the operator until no operation is open, and no approved write has yet to start.
func (c *Cluster) Settle(t testing.TB) {
	t.Helper()
	const pause = 300 * time.Millisecond
	lastProgress := time.Now()
	for before := 0; ; time.Sleep(pause) {
		// This comes first, since a write that starts is then among the open ones.
		unstarted := c.unstarted(t)
		open := c.Operate(t)
		switch unfinished := len(unstarted) + len(open); {
		case unfinished == 0:
			return
		case unfinished != before:
			before, lastProgress = unfinished, time.Now()
		case time.Since(lastProgress) > testbed.Patience:
			t.Fatalf("these operations do not settle: %+v; and these approved writes do not start: %q", open, unstarted)
		}
	}
}

// Check ends a run: it settles what is open, sees that every replica can write
// to every backend, verifies the chain, and reports each of the history's
// Violations. No call may be in flight, and no replica paused.
func (c *Cluster) Check(t testing.TB) History {
	t.Helper()
	c.Settle(t)
	replicas := c.Replicas()
	if len(replicas) == 0 {
		t.Fatal("no replica is left")
	}
	for _, replica := range replicas {
		for _, backend := range c.options.Backends {
			if a := replica.Insist(t, NewCall(backend)); a.Code != Succeeded {
				t.Errorf("a write afterwards: %s", a)
			}
		}
	}
	c.Settle(t)
	c.Stream(t, func(line []byte) { t.Logf("%s", line) }, "audit", "verify", "--key", "keys/audit.pub", "-c", "postern.yaml")

	h := c.History(t)
	h.WantNoViolation(t)
	t.Logf("checked %d operations, %d effects and these answers: %v", len(h.Operations), len(h.Effects), h.Codes())
	return h
}
