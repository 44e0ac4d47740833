package writeserver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	sensitiveNote = "hush-hush"
	simIssuer     = "issuer"
	// lastCaller comes once the faults have ended.
	lastCaller = "zoe"
)

// simRequest is what a caller wants, and sends again in a retry.
type simRequest struct {
	name string
	// tenant is a claim of the caller's token, if it is not empty. customer is what they can prove.
	caller, tenant, customer string
	simArguments
	key, after, repeatOf, confirmation string
}

func (r simRequest) under(key string) simRequest {
	r.key = key
	return r
}

// simCall is a request that was sent.
type simCall struct {
	simRequest
	ref string
	// groups and email are its token's.
	groups []string
	email  string
	// version, tool and offset are those of its replica at the time.
	version      edit
	tool         *catalog.Tool
	offset       time.Duration
	began, ended moment
	// firstLook is its first view of the chain.
	firstLook moment
	// preview is the last that the backend gave it, at the tick previewed.
	preview   int
	previewed int64
	// runs is set if nobody sent it, and the approval of that request runs it.
	runs *permission
	// drove is the task of which it sent a step, at first by this intent.
	drove recorded
	// answer is nil if the replica crashed.
	answer *simAnswer
}

func (c *simCall) String() string {
	return fmt.Sprintf("%s (%s %s %s %s) calls %s(%s %s %d) key=%s after=%s repeat_of=%s confirmation=%.12s",
		c.caller, c.tenant, c.customer, c.groups, c.email, c.name, c.thing, c.note, c.amount, c.key, c.after, c.repeatOf, c.confirmation)
}

type simAnswer struct {
	// Code is empty for a success.
	Code         tool.Code `json:"-"`
	Op           string    `json:"operation_id"`
	Deduplicated bool
	Superseded   bool
	Result       *struct{ Op, Note, Hint, Reply string }
	Confirmation string
	ApprovalID   string `json:"approval_id"`
	Preview      struct{ Changes int }
	// The rest is what an error says of a task.
	Retry           tool.Retry `json:"-"`
	Status          operation.Status
	Done, Undone    []string
	Failed, Unknown string
	UndoFailed      string `json:"undo_failed"`
}

type callKey struct{}

// callIn returns the call that a request to a store is made for, or nil.
func callIn(ctx context.Context) *simCall {
	c, _ := ctx.Value(callKey{}).(*simCall)
	return c
}

func (c *simCall) label() string {
	if c == nil {
		return ""
	}
	return c.ref
}

func (w *world) makeCalls(d *rand.Rand) {
	pause := func(most ...time.Duration) {
		w.maybeReload(d)
		w.sleep(upTo(d, pick(d, most...)))
	}
	for range 2 + d.IntN(2) {
		pause(time.Millisecond, time.Millisecond, 30*time.Millisecond, 300*time.Millisecond, simKeyTTL)
		c := w.send(d, w.invent(d))
		if c.answer != nil && c.answer.asksAPerson() && d.IntN(4) > 0 {
			pause(50*time.Millisecond, 100*time.Millisecond)
			c = w.sendWithRival(d, c.followUp())
		}
		// A task may stop while its caller waits for a person, or for a step to be settled.
		for w.bug.inTasks && c.answer != nil && slices.Contains(worthARetry, c.answer.Code) && d.IntN(3) > 0 {
			if pause(time.Millisecond, 100*time.Millisecond, simLease); d.IntN(4) > 0 {
				c = w.sendWithRival(d, c.followUp())
				continue
			}
			// The retry has a new key, which another call takes at the same time.
			again := c.followUp().under(fmt.Sprint("n", len(w.calls)))
			other := again
			other.thing = "z"
			c = w.sendBeside(d, again, other)
		}
	}
}

var worthARetry = []tool.Code{tool.PartlyDone, tool.OutcomeUnknown}

// sendWithRival may send the request twice at once, under two keys, so that both try to spend one permission.
func (w *world) sendWithRival(d *rand.Rand, request simRequest) *simCall {
	if d.IntN(4) > 0 {
		return w.send(d, request)
	}
	return w.sendBeside(d, request, request.under(fmt.Sprint("r", len(w.calls))))
}

func (w *world) sendBeside(d *rand.Rand, request, other simRequest) *simCall {
	var rival sync.WaitGroup
	rival.Go(func() {
		w.locked(func() {
			d := w.dice(other.key)
			w.sleep(upTo(d, time.Millisecond))
			w.send(d, other)
		})
	})
	defer w.unlocked(rival.Wait)
	return w.send(d, request)
}

func (a *simAnswer) asksAPerson() bool {
	return a.Confirmation != "" || a.Code == tool.ApprovalRequired
}

// followUp is the request again, with the confirmation that it was given.
func (c *simCall) followUp() simRequest {
	r := c.simRequest
	if c.answer != nil && c.answer.Confirmation != "" {
		r.confirmation = c.answer.Confirmation
	}
	return r
}

// invent acts as a confused model does: it retries, changes or drops its key, and reuses one.
func (w *world) invent(d *rand.Rand) simRequest {
	r := w.newRequest(d)
	if !w.tenants {
		return r
	}
	// One service account acts for all, and a call for one tenant may look just like another's.
	if r.caller == "ann" {
		r.caller = "bot"
	}
	switch d.IntN(4) {
	case 0:
		r.tenant = pick(d, "t1", "t2", "t2", "")
	case 1:
		r.customer = pick(d, "c1", "c2", "c2")
	}
	return r
}

func (w *world) newRequest(d *rand.Rand) simRequest {
	fresh := fmt.Sprint("k", len(w.calls))
	r := simRequest{
		name: pick(d, w.tools...), caller: pick(d, "ann", "ann", "ann", "bob"), tenant: "t1", customer: "c1", key: pick(d, "", fresh, fresh),
		simArguments: simArguments{thing: pick(d, "x", "x", "y"), note: pick(d, "", sensitiveNote), amount: pick(d, 0, 0, 1, 2)},
	}
	if len(w.calls) == 0 {
		return r
	}
	earlier := pick(d, w.calls...)
	switch d.IntN(11) {
	case 0, 1, 2:
		return earlier.followUp()
	case 3:
		r = earlier.followUp().under(r.key)
	case 4:
		r.key, r.confirmation = earlier.key, earlier.followUp().confirmation
	case 5, 6:
		r.caller, r.after = earlier.caller, pick(d, earlier.key, earlier.key, fmt.Sprint("k", len(w.calls)+1))
	case 7, 8:
		if earlier.answer != nil {
			r = earlier.under(r.key)
			r.repeatOf = earlier.answer.Op
		}
	case 9:
		amount := r.amount
		r = earlier.followUp().under(pick(d, earlier.key, r.key))
		r.amount = amount
	}
	return r
}

func (w *world) send(d *rand.Rand, request simRequest) *simCall {
	r := pick(d, w.replicas...)
	c := &simCall{
		simRequest: request, ref: fmt.Sprint("c", len(w.calls)), groups: []string{"a", "b"}, email: request.caller + "@example.com",
		version: r.version, tool: w.catalogs[r.version][request.name], offset: r.offset,
	}
	tokenID := "first"
	if w.refreshes {
		tokenID, c.email = c.ref, pick(d, c.email, c.email, c.caller+"@example.org")
		c.groups = pick(d, c.groups, []string{"b", "a"}, []string{"b", "a"}, []string{"a"})
	}
	w.calls = append(w.calls, c)
	c.began = w.note("%s on %s: %s", c.ref, r.name, c)

	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callKey{}, c))
	defer cancel()
	if w.strikes(d, callerLeaves, c.ref) {
		defer time.AfterFunc(upTo(d, 20*time.Millisecond), cancel).Stop()
	}
	e, cmd := r.executor, c.command(tokenID)
	_ = w.execute(ctx, r, e, c, cmd) // It is in the answer.
	return c
}

func (w *world) execute(ctx context.Context, r *replica, e *executor, c *simCall, cmd operation.Command) (err error) {
	var result tool.Result
	if w.bug.command != nil {
		cmd.Tool = c.name // An approved call was stored as the bug left it.
		e = w.bug.command(*e, &cmd)
	}
	r.inFlight.Add(1)
	w.unlocked(func() {
		defer r.inFlight.Done() // The runner of approved writes outlives a panic.
		result, err = e.execute(ctx, cmd)
	})
	if r.dead {
		c.ended = w.note("%s gets no answer", c.ref)
		return err
	}
	answer := answerOf(result, err)
	c.answer, c.ended = answer, w.note("%s is told: %s %s%s %.12s", c.ref, answer.kind(), answer.Op, answer.ApprovalID, answer.Confirmation)
	w.seen["answer "+answer.kind()]++
	if answer.Confirmation != "" {
		w.permissions = append(w.permissions, &permission{id: answer.Confirmation, call: c, preview: answer.Preview.Changes})
	}
	return err
}

// command reads the call's JSON through its own catalog's schema, as a request is read. The proof is taken as good.
func (c *simCall) command(tokenID string) operation.Command {
	members := [][2]string{{"idempotency_key", c.key}, {"after", c.after}, {"repeat_of", c.repeatOf}, {"proof", c.proof()}}
	if c.tool.Confirm {
		members = append(members, [2]string{"confirmation", c.confirmation})
	}
	claims := fmt.Appendf(nil, `{"jti":%q,"exp":%d`, tokenID, c.began.at.Unix())
	if c.tenant != "" {
		claims = fmt.Appendf(claims, `,"tenant":%q`, c.tenant)
	}
	call := tool.Call{
		Tool: c.name, Reference: c.ref,
		Caller: tool.Caller{Issuer: simIssuer, Subject: c.caller, Email: c.email, Groups: c.groups, Claims: append(claims, '}')},
	}
	arguments, err := c.tool.Args.Parse(value.JSON(slices.Concat(c.object(), texts(members...))), &call)
	if err != nil {
		panic(err)
	}
	cmd := commandOf(call, arguments)
	cmd.Sent, cmd.Proof = c.tool.Args.AsSent(call.Sent), texts([2]string{"customer", c.proof()})
	return cmd
}

// texts makes an object of names and values, without the empty ones.
func texts(members ...[2]string) (object value.Object) {
	for _, m := range members {
		if m[1] != "" {
			object = append(object, value.Field{Name: m[0], Value: value.String(m[1])})
		}
	}
	return object
}

func (a simArguments) object() value.Object {
	object := texts([2]string{"thing", a.thing}, [2]string{"note", a.note})
	if a.amount != 0 {
		object = object.With("amount", value.Int(a.amount))
	}
	if a.hasRush {
		object = object.With("rush", value.Bool(false))
	}
	return object
}

func answerOf(result tool.Result, err error) *simAnswer {
	answer := &simAnswer{}
	if err != nil {
		e := tool.AsError(err)
		answer.Code, answer.Op, answer.Retry, result.JSON = e.Code, e.OperationID, e.Retry, e.Details
	}
	if result.JSON != nil && json.Unmarshal(result.JSON, answer, json.MatchCaseInsensitiveNames(true)) != nil {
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

// writeAgain wants a new effect on each thing that the schedule may have locked, through every gate.
func (w *world) writeAgain() {
	d := w.dice("again")
	for _, r := range w.replicas {
		r.load(w.versions[0])
	}
	w.refreshes = false
	for _, thing := range []string{"x", "y"} {
		c := w.send(d, simRequest{name: pick(d, w.tools...), caller: lastCaller, tenant: "t1", customer: "c1", simArguments: simArguments{thing: thing}})
		switch request, a := c.followUp(), c.answer; {
		case a.Code == tool.DuplicateSuspected:
			request.repeatOf = a.Op
			c = w.send(d, request)
		case a.Code == tool.OverBudget:
			w.sleep(c.tool.Budgets[0].Per + w.skew)
			c = w.send(d, request)
		case a.asksAPerson():
			w.sleep(2 * simWait)
			c = w.send(d, request)
		}
		if kind := c.answer.kind(); kind != "succeeded" && (kind != "deduplicated" || !c.needsApproval()) {
			w.breaks(recovers, "%s, and is told %s", c, c.answer.kind())
		}
	}
}
