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

// Callers are the subjects that have a token.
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
	// Millis is how long an effect takes. At 0 the catalog's default applies.
	Millis int `json:"millis,omitzero"`
	// Refuse has the backend refuse the call.
	Refuse bool `json:"refuse"`
	// Customer is whom it is about, and Gated has it wait for an approval. Both need Options.Pages.
	Customer string `json:"customer,omitzero"`
	Gated    bool   `json:"gated,omitzero"`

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
	Trace          string
	Sent, Received time.Time
	// Edition is that of the replica's catalog.
	Edition Edition
	// Code is the error's code, or one of the three above.
	Code string
	// Operation and Request are the ids of the write and of the request for approval that it names.
	Operation, Request string
	Deduplicated       bool
	// Text is the result or the error.
	Text harness.JSON
}

func (a Answer) String() string { return fmt.Sprintf("%+v got %s %s", a.Call, a.Code, a.Text) }

// MayRetry reports whether the answer says to send the same call again.
func (a Answer) MayRetry() bool { return a.Text.Get("error.retry").Text() == "same_call" }

// Send sends a call to the replica, and remembers the answer.
func (r *Replica) Send(call Call) Answer {
	trace := cmp.Or(call.Trace, NewTrace())
	call.Trace = ""
	a := Answer{Call: call, Trace: trace, Sent: time.Now(), Edition: r.Edition()}
	client := r.client(call.Caller)
	client.Header = http.Header{"Traceparent": {"00-" + a.Trace + "-0000000000000001-00"}}
	arguments, _ := json.Marshal(call) // Its fields always encode.
	a.read(client.Call(call.Backend.Tool(), harness.JSON(arguments)))

	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()
	r.cluster.answers = append(r.cluster.answers, a)
	return a
}

func (r *Replica) client(caller string) harness.Client {
	return harness.Client{URL: r.URL, Token: r.cluster.logins.Load().tokens[caller]}
}

func (a *Answer) read(reply harness.Reply) {
	a.Received = time.Now()
	if reply.Err != nil {
		a.Code, a.Text = NoAnswer, harness.JSONf("%q", reply.Err)
		return
	}
	var body struct {
		Result struct {
			Content [1]struct{ Text harness.JSON }
		}
	}
	var text struct {
		Status       string
		Operation    string `json:"operation_id"`
		Deduplicated bool
		Error        struct {
			Code      string
			Operation string `json:"operation_id"`
			Details   struct {
				Request string `json:"approval_id"`
			}
		}
	}
	// What does not decode is Malformed.
	_ = json.Unmarshal([]byte(reply.Body), &body)
	a.Text = cmp.Or(harness.JSON(body.Result.Content[0].Text.Text()), reply.Body)
	_ = json.Unmarshal([]byte(a.Text), &text)
	a.Code, a.Deduplicated = cmp.Or(text.Status, text.Error.Code, Malformed), text.Deduplicated
	a.Operation, a.Request = cmp.Or(text.Operation, text.Error.Operation), text.Error.Details.Request
}

// Insist sends a call again for as long as its answer says to, and returns the last.
func (r *Replica) Insist(t testing.TB, call Call) (a Answer) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("a final answer to %+v", call), func() bool {
		a = r.Send(call)
		return !a.MayRetry()
	})
	return a
}

// Await waits for n more answers with the code, and returns them. A replay does not count as a success.
func (c *Cluster) Await(t testing.TB, n int, code string) (found []Answer) {
	t.Helper()
	seen := c.Answered()
	testbed.Eventually(t, fmt.Sprint(n, " more answers of ", code), func() bool {
		for _, a := range c.Answers(seen) {
			if seen++; a.Code == code && !a.Deduplicated {
				found = append(found, a)
			}
		}
		return len(found) >= n
	})
	return found
}

// Answers returns every answer from the nth on, in the order in which they came.
func (c *Cluster) Answers(n int) []Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.answers[n:])
}

func (c *Cluster) answer(n int) Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answers[n]
}

// Answered is how many answers there are.
func (c *Cluster) Answered() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.answers)
}
