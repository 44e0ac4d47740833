package faults

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Callers are the subjects that have a token, which lasts an hour.
var Callers = []string{"agent-1", "agent-2"}

// Call is a call of a backend's tool. An Item belongs to one fingerprint: calls
// that share it differ only in Key, RepeatOf and After.
type Call struct {
	Backend Backend `json:"-"`
	Caller  string  `json:"-"`
	// Trace, if set, is the trace id of the next request alone.
	Trace string `json:"-"`

	Item string `json:"item"`
	// Account names the call's lock.
	Account string `json:"account"`
	// Millis is how long the effect takes.
	Millis int `json:"millis"`
	// Refuse has the backend refuse the call.
	Refuse bool `json:"refuse"`

	Key      string `json:"idempotency_key,omitzero"`
	RepeatOf string `json:"repeat_of,omitzero"`
	After    string `json:"after,omitzero"`
}

// NewCall returns a call with an item, a lock and a key of its own.
func NewCall(backend Backend) Call {
	return Call{Backend: backend, Caller: Callers[0], Item: rand.Text(), Account: rand.Text(), Key: rand.Text()}
}

// NewTrace returns a new trace id.
func NewTrace() string {
	var trace [16]byte
	rand.Read(trace[:])
	return hex.EncodeToString(trace[:])
}

// The codes of answers that are not a tool's error.
const (
	Succeeded = "succeeded"
	// NoAnswer is a connection that failed or broke.
	NoAnswer = "no_answer"
	// Malformed is any reply but a tool's result or error.
	Malformed = "malformed"
)

// Answer is what came of sending a call once.
type Answer struct {
	Call Call
	// Trace is the request's trace id, by which the chain names it.
	Trace    string
	Received time.Time
	// Code is the error's code, or one of the three above.
	Code         string
	Operation    string
	Deduplicated bool
	// Text is the result or the error.
	Text harness.JSON
}

func (a Answer) String() string { return fmt.Sprintf("%+v got %s %s", a.Call, a.Code, a.Text) }

// Send sends a call to the replica, and remembers the answer.
func (r *Replica) Send(call Call) Answer {
	trace := cmp.Or(call.Trace, NewTrace())
	call.Trace = ""
	a := Answer{Call: call, Trace: trace}
	client := harness.Client{
		URL: r.URL, Token: r.cluster.tokens[call.Caller],
		Header: http.Header{"Traceparent": {"00-" + a.Trace + "-0000000000000001-00"}},
	}
	arguments, _ := json.Marshal(call) // Its fields always encode.
	a.read(client.Call(call.Backend.Tool(), harness.JSON(arguments)))

	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()
	r.cluster.answers = append(r.cluster.answers, a)
	return a
}

func (a *Answer) read(reply harness.Reply) {
	a.Received = time.Now()
	if reply.Err != nil {
		a.Code, a.Text = NoAnswer, harness.JSONf("%q", reply.Err)
		return
	}
	a.Text = cmp.Or(harness.JSON(reply.Body.Get("result.content.0.text").Text()), reply.Body)
	a.Code = cmp.Or(a.Text.Get("status").Text(), reply.Code(), Malformed)
	a.Operation = cmp.Or(a.Text.Get("operation_id"), a.Text.Get("error.operation_id")).Text()
	a.Deduplicated = a.Text.Get("deduplicated") == "true"
}

// Insist sends a call again for as long as its answer says to, and returns the last.
func (r *Replica) Insist(t testing.TB, call Call) (a Answer) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("a final answer to %+v", call), func() bool {
		a = r.Send(call)
		return a.Text.Get("error.retry").Text() != "same_call"
	})
	return a
}

// Answers returns every answer from the nth on, in the order in which they came.
func (c *Cluster) Answers(n int) []Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.answers[n:])
}

// Answered is how many answers there are.
func (c *Cluster) Answered() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.answers)
}
