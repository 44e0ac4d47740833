package faults

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// OpenOperation is a row of `postern ops list`.
type OpenOperation struct {
	ID           string `json:"operation_id"`
	Status, Tool string
	Deadline     time.Time
}

// Open returns the operations that are running or unknown.
func (c *Cluster) Open(t testing.TB) []OpenOperation {
	t.Helper()
	var list struct{ Operations []OpenOperation }
	harness.Must(t, json.Unmarshal([]byte(c.Postern(t, "ops", "list", "--json").Succeeded(t)), &list))
	return list.Operations
}

// Settle waits until no operation is open. As an operator would, it settles as
// failed each request that never reached its backend, which a look-up cannot.
// Recovery must settle all the others.
func (c *Cluster) Settle(t testing.TB) {
	t.Helper()
	const pause = 300 * time.Millisecond
	lastProgress := time.Now()
	for before := 0; ; time.Sleep(pause) {
		open := c.Open(t)
		switch {
		case len(open) == 0:
			return
		case len(open) != before:
			before, lastProgress = len(open), time.Now()
		case time.Since(lastProgress) > testbed.Patience:
			t.Fatalf("these operations do not settle: %+v", open)
		}
		overdue := slices.DeleteFunc(open, func(o OpenOperation) bool {
			return o.Status != "unknown" || time.Now().Before(o.Deadline) || (o.Tool != HTTP.Tool() && o.Tool != MCP.Tool())
		})
		c.api.logged(t)
		for _, o := range overdue {
			if !c.api.found(o.ID) {
				// Its owner may have settled it meanwhile. Any other refusal leaves it open.
				c.Postern(t, "ops", "resolve", o.ID, "--as", "failed", "--by", "operator", "--reason", "the backend has no such effect")
			}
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
	c.Verify(t).Succeeded(t)

	const mostShown = 20
	h := c.History(t)
	violations := h.Violations()
	for _, v := range violations[:min(len(violations), mostShown)] {
		t.Errorf("one of %d violations: %s: %s", len(violations), v.Rule, v.Evidence)
	}
	t.Logf("checked %d operations, %d effects and these answers: %v", len(h.Operations), len(h.Effects), h.Codes())
	return h
}
