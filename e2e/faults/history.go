package faults

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

// Record is a record of the chain.
type Record struct {
	Seq                 int64
	Time                time.Time
	Event, Step, Status string
	Operation           string `json:"operation_id"`
	Request             string `json:"approval_id"`
	Trace               string `json:"trace_id"`
	ToolDigest          string `json:"tool_digest"`
	State               struct{ Resends int }
	Parts               struct{ About string }
}

// Trail is the records that set the status of an operation or of a request for approval, oldest first.
type Trail []Record

// Last is the zero Record if there is none.
func (trail Trail) Last() Record {
	if len(trail) == 0 {
		return Record{}
	}
	return trail[len(trail)-1]
}

// Status is where it stands.
func (trail Trail) Status() string { return trail.Last().Status }

// Has reports whether it ever had the status.
func (trail Trail) Has(status string) bool { return trail.first(status).Status != "" }

func (trail Trail) first(status string) Record {
	if at := slices.IndexFunc(trail, func(r Record) bool { return r.Status == status }); at >= 0 {
		return trail[at]
	}
	return Record{}
}

// intent is an operation's first, which has no Time if there is none.
func (trail Trail) intent() Record { return trail.first("running") }

// closedByHand reports whether an operator has declared the whole of a task done, or undone.
func (trail Trail) closedByHand() bool {
	return trail.Has("partly_done") && trail.Last().Event == "resolved" && trail.Last().Step == ""
}

// Statuses are those that it went through, with spaces between them.
func (trail Trail) Statuses() string {
	var statuses []string
	for _, r := range trail {
		statuses = append(statuses, r.Status)
	}
	return strings.Join(statuses, " ")
}

// Chain is what the audit chain says.
type Chain struct {
	// Operations and Requests are by id. All records of one have the trace of the call that began it.
	Operations, Requests map[string]Trail
	// PauseRecords are those of each pause and its resume.
	PauseRecords Trail
	// About has the records that were made with an `about`, and still name a customer anywhere.
	About map[string][]Record
}

// customerName is how the name of each customer begins.
const customerName = "customer-"

var customerNamed = regexp.MustCompile(customerName + `\d+`)

// Chain reads it.
func (c *Cluster) Chain(t testing.TB) Chain {
	t.Helper()
	chain := Chain{Operations: map[string]Trail{}, Requests: map[string]Trail{}, About: map[string][]Record{}}
	c.export(t, 0, func(r Record, line []byte) {
		switch r.Event {
		case "intent", "outcome", "resolved", "undo":
			chain.Operations[r.Operation] = append(chain.Operations[r.Operation], r)
		case "approval":
			chain.Requests[r.Request] = append(chain.Requests[r.Request], r)
		case "pause":
			chain.PauseRecords = append(chain.PauseRecords, r)
		}
		if customer := string(customerNamed.Find(line)); customer != "" && r.Parts.About != "" {
			chain.About[customer] = append(chain.About[customer], r)
		}
	})
	return chain
}

func (c *Cluster) export(t testing.TB, afterSeq int64, each func(r Record, line []byte)) {
	t.Helper()
	args := []string{"audit", "export"}
	if afterSeq > 0 {
		args = append(args, fmt.Sprint("--after=", afterSeq))
	}
	c.Stream(t, func(line []byte) {
		var r Record
		harness.Must(t, json.Unmarshal(line, &r))
		each(r, line)
	}, args...)
}

// History is all that happened in a run, from sources that must agree: the callers, the backends, people and the chain.
type History struct {
	Answers           []Answer
	Effects, Refusals []Effect
	Decisions         []Decision
	Pauses            []Pause
	Erasures          []Erasure
	Chain
	// Open is what operators are told of the operations that have not ended.
	Open []OpenOperation
}

// History gathers it. No call may be in flight.
func (c *Cluster) History(t testing.TB) History {
	t.Helper()
	h := History{Answers: c.Answers(0), Chain: c.Chain(t), Open: c.Open(t)}
	h.Effects, h.Refusals = c.effects(t)
	c.mu.Lock()
	defer c.mu.Unlock()
	h.Decisions, h.Pauses, h.Erasures = c.decisions, c.pauses, c.erasures
	return h
}

// Codes counts the answers by code.
func (h History) Codes() map[string]int {
	codes := map[string]int{}
	for _, a := range h.Answers {
		codes[a.Code]++
	}
	return codes
}
