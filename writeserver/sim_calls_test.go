package writeserver

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const sensitiveNote = "hush-hush"

// simRequest is a call in plain words. What it means is worked out here a
// second time, with no digest and none of the code under test.
type simRequest struct {
	tool                 *catalog.Tool
	caller, thing, note  string
	key, after, repeatOf string
}

func (r simRequest) String() string {
	return fmt.Sprintf("%s calls %s(%s %s) key=%s after=%s repeat_of=%s", r.caller, r.tool.Name, r.thing, r.note, r.key, r.after, r.repeatOf)
}

func (r simRequest) arguments() value.Object {
	arguments := value.Object{{Name: "thing", Value: value.String(r.thing)}}
	if r.note == "" {
		return arguments
	}
	return arguments.With("note", value.String(r.note))
}

func (r simRequest) under(key string) simRequest {
	r.key = key
	return r
}

func (r simRequest) isSame(other *simCall) bool {
	return r.tool == other.tool && r.caller == other.caller && r.thing == other.thing && r.note == other.note
}

func (r simRequest) isAlike(other *simCall) bool {
	d := r.tool.Duplicates
	return r.tool == other.tool && r.thing == other.thing && (d.ByAll || r.caller == other.caller) && (d.Args != nil || r.note == other.note)
}

// isSeparate is the rule of `duplicates: false`.
func (r simRequest) isSeparate(other *simCall) bool {
	return r.tool.Duplicates.Window == 0 && r.repeatOf == "" && r.key != "" && other.key != ""
}

func (r simRequest) hasKey(caller, key string) bool {
	return key != "" && r.key == key && r.caller == caller
}

func (r simRequest) sharesALock(other *simCall) bool {
	fewest := min(len(r.tool.Locks), len(other.tool.Locks))
	return r.tool.Service == other.tool.Service && (fewest == 2 || (fewest == 1 && r.thing == other.thing))
}

// simCall is a request that was sent.
type simCall struct {
	simRequest
	ref          string
	began, ended moment
	// firstLook is the tick of its first view of the chain.
	firstLook int64
	// answer is nil if the replica crashed.
	answer *simAnswer
}

type simAnswer struct {
	// Code is empty for a success.
	Code         tool.Code
	Op           string `json:"operation_id"`
	Deduplicated bool
	Superseded   bool
	Result       *struct{ Op, Note, Hint string }
}

type callKey struct{}

// callIn returns the call that a request to a store is made for, or nil.
func callIn(ctx context.Context) *simCall {
	c, _ := ctx.Value(callKey{}).(*simCall)
	return c
}

func (c *simCall) name() string {
	if c == nil {
		return ""
	}
	return c.ref
}

func (w *world) makeCalls(d *rand.Rand) {
	for range 2 + d.IntN(2) {
		w.sleep(upTo(d, pick(d, time.Millisecond, time.Millisecond, 30*time.Millisecond, 300*time.Millisecond, simKeyTTL)))
		w.send(d, w.invent(d))
	}
}

// invent acts as a confused model does: it retries, changes or drops its key, and reuses one.
func (w *world) invent(d *rand.Rand) simRequest {
	fresh := fmt.Sprint("k", len(w.calls))
	r := simRequest{
		tool: pick(d, w.tools...), caller: pick(d, "ann", "ann", "ann", "bob"), thing: pick(d, "x", "x", "y"),
		note: pick(d, "", sensitiveNote), key: pick(d, "", fresh, fresh),
	}
	if len(w.calls) == 0 {
		return r
	}
	earlier := pick(d, w.calls...)
	switch d.IntN(10) {
	case 0, 1, 2:
		return earlier.simRequest
	case 3:
		r = earlier.under(r.key)
	case 4:
		r.key = earlier.key
	case 5, 6:
		r.caller, r.after = earlier.caller, pick(d, earlier.key, earlier.key, fmt.Sprint("k", len(w.calls)+1))
	case 7, 8:
		if earlier.answer != nil {
			r = earlier.under(r.key)
			r.repeatOf = earlier.answer.Op
		}
	}
	return r
}

func (w *world) send(d *rand.Rand, request simRequest) *simCall {
	r := pick(d, w.replicas...)
	c := &simCall{simRequest: request, ref: fmt.Sprint("c", len(w.calls))}
	w.calls = append(w.calls, c)
	c.began = w.note("%s on %s: %s", c.ref, r.name, &c.simRequest)

	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callKey{}, c))
	defer cancel()
	if w.strikes(d, callerLeaves, c.ref) {
		defer time.AfterFunc(upTo(d, 20*time.Millisecond), cancel).Stop()
	}
	cmd := operation.Command{
		Tool: c.tool.Name, Input: engine.Input{Caller: tool.Caller{Issuer: "issuer", Subject: c.caller}, Arguments: c.arguments()},
		Reference: c.ref, Key: c.key, After: c.after, RepeatOf: c.repeatOf,
	}
	var answer *simAnswer
	r.inFlight.Add(1)
	w.unlocked(func() { answer = answerOf(r.executor.execute(ctx, cmd)) })
	r.inFlight.Done()
	if r.dead {
		c.ended = w.note("%s gets no answer", c.ref)
		return c
	}
	c.answer, c.ended = answer, w.note("%s is told: %s %s", c.ref, answer.kind(), answer.Op)
	w.seen["answer "+answer.kind()]++
	return c
}

func answerOf(result tool.Result, err error) *simAnswer {
	answer := &simAnswer{}
	if err != nil {
		e := tool.AsError(err)
		answer.Code, answer.Op, result.JSON = e.Code, e.OperationID, e.Details
	}
	if result.JSON != nil && json.Unmarshal(result.JSON, answer) != nil {
		answer.Code = "not JSON"
	}
	return answer
}

func (a *simAnswer) kind() string {
	switch {
	case a.Code != "":
		return string(a.Code)
	case a.Deduplicated:
		return "deduplicated"
	default:
		return "succeeded"
	}
}

// writeAgain wants a new effect on each thing that the schedule may have locked.
func (w *world) writeAgain() {
	d := w.dice("again")
	for _, thing := range []string{"x", "y"} {
		request := simRequest{tool: pick(d, w.tools...), caller: "zoe", thing: thing}
		answer := w.send(d, request).answer
		if answer.Code == tool.DuplicateSuspected {
			request.repeatOf = answer.Op
			answer = w.send(d, request).answer
		}
		if answer.kind() != "succeeded" {
			w.breaks(recovers, "%s, and is told %s", request, answer.kind())
		}
	}
}
