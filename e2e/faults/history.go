package faults

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

// Operation is what the chain says of one write.
type Operation struct {
	ID string
	// Trace is that of the request that began it.
	Trace string
	// Intent is when its intent was recorded, if it was.
	Intent time.Time
	// Trail is the statuses that it went through.
	Trail []string
	// Reason is why it has the last of them.
	Reason string
}

// Status is where the operation stands. It is empty for one that the chain does not hold.
func (o Operation) Status() string {
	if len(o.Trail) == 0 {
		return ""
	}
	return o.Trail[len(o.Trail)-1]
}

// Operations reads the chain, and returns its operations by id.
func (c *Cluster) Operations(t testing.TB) map[string]Operation {
	t.Helper()
	operations := map[string]Operation{}
	for line := range strings.Lines(c.Postern(t, "audit", "export").Succeeded(t)) {
		var r struct {
			Event, Status, Reason string
			Time                  time.Time
			ID                    string `json:"operation_id"`
			Trace                 string `json:"trace_id"`
		}
		harness.Must(t, json.Unmarshal([]byte(line), &r))
		if !slices.Contains([]string{"intent", "outcome", "resolved"}, r.Event) {
			continue
		}
		o := operations[r.ID]
		o.ID, o.Trace, o.Reason, o.Trail = r.ID, r.Trace, r.Reason, append(o.Trail, r.Status)
		if r.Event == "intent" {
			o.Intent = r.Time
		}
		operations[r.ID] = o
	}
	return operations
}

// History is all that happened in a run, from three sources that must agree.
type History struct {
	Answers    []Answer
	Effects    []Effect
	Operations map[string]Operation
}

// History gathers it. No call may be in flight.
func (c *Cluster) History(t testing.TB) History {
	t.Helper()
	return History{Answers: c.Answers(0), Effects: c.Effects(t), Operations: c.Operations(t)}
}

// Codes counts the answers by code.
func (h History) Codes() map[string]int {
	codes := map[string]int{}
	for _, a := range h.Answers {
		codes[a.Code]++
	}
	return codes
}
