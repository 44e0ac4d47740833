package writeserver

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// simBackend acts on every request that reaches it. A service has receipts, or
// honours a key, only if the catalog says so, and no longer than it says.
type simBackend struct {
	effects []*simEffect
	// requests counts, by operation, those that have been sent and may yet act.
	requests map[string]int
	keys     map[string]time.Time
	receipts map[string]receipt
	// changedByOthers has the ticks at which someone who takes no lock changed each thing.
	changedByOthers map[string][]int64
}

type simEffect struct {
	// op is the attempt's id, which is the operation's unless it is a task.
	op           string
	call         *simCall
	began, ended moment
}

type receipt int

const (
	uncommitted receipt = iota + 1
	committed
	voided
)

// hadEffect reports whether an effect of the operation is over.
func (b *simBackend) hadEffect(op string) bool {
	return slices.ContainsFunc(b.effects, func(e *simEffect) bool { return e.op == op && e.ended.tick > 0 })
}

var (
	refused     = operation.Outcome{Status: operation.Failed, Err: tool.Errorf(tool.Rejected, "Refused.")}
	neverSent   = operation.Outcome{Status: operation.Failed, Err: tool.Errorf(tool.Timeout, "Not sent.")}
	nothingToDo = operation.Outcome{Status: operation.Succeeded, Skipped: true, Err: tool.Errorf(tool.Rejected, "Skipped.")}
	unanswered  = operation.Outcome{Status: operation.Unknown, Err: tool.Errorf(tool.Unavailable, "No answer.")}
)

// backendLink is a replica's effects, under one version of the catalog.
type backendLink struct {
	*replica
	version edit
}

// effectsOn counts the effects on the thing that the call previews, before a tick.
func (w *world) effectsOn(c *simCall, tick int64) (changes int) {
	for _, e := range w.backend.effects {
		if c.tool.Preview != nil && c.sharesALock(e.call) && e.ended.tick > 0 && e.ended.tick < tick {
			changes++
		}
	}
	return changes
}

// stateAt is what a preview shows: the count of all changes to the thing.
func (w *world) stateAt(c *simCall, tick int64) int {
	byOthers, _ := slices.BinarySearch(w.backend.changedByOthers[c.thing], tick)
	return w.effectsOn(c, tick) + byOthers
}

func (l backendLink) Preview(ctx context.Context, _ *catalog.Tool, _ engine.Input) (value.Object, error) {
	c, b := callIn(ctx), &l.backend
	outcome := l.ask(c.ref, func() operation.Status {
		if l.strikes(l.dice("outsider", c.ref), backendChanges, c.thing) {
			b.changedByOthers[c.thing] = append(b.changedByOthers[c.thing], l.note("    backend: %s is changed", c.thing).tick)
		}
		c.previewed = l.note("    backend: %s previews", c.ref).tick
		c.preview = l.stateAt(c, c.previewed)
		return operation.Succeeded
	})
	return previewOf(c), outcome.Err
}

func previewOf(c *simCall) value.Object {
	return value.Object{{Name: "changes", Value: value.Int(c.preview)}}
}

func (l backendLink) Run(ctx context.Context, t *catalog.Tool, in engine.Input, id string) (outcome operation.Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.dice(l.name, "dispatch", id)
	op, _, _ := strings.Cut(id, "-")
	if time.Now().After(l.pausedUntil) && l.strikes(d, replicaPausesToSend, l.name) {
		l.pausedUntil = time.Now().Add(simLease + upTo(d, 2*simLease/3))
	}
	if !l.step(d, upTo(d, time.Millisecond), "dispatch") || ctx.Err() != nil {
		return neverSent
	}
	if l.isExcusedByClocks(op, id) {
		return neverSent
	}
	l.note("    backend: %s sends %s", l.name, id)
	if l.status[op] == "" {
		l.breaks(intentFirst, "%s was sent with no intent in the chain", op)
	}
	c := l.owners[op]
	l.sees(c.version != l.version, "a resend that outlived a rewording")
	forWhom := in.Caller.Subject == c.caller && value.Equal(in.Proof, texts([2]string{"customer", c.proof()})) && slices.Equal(in.Caller.Groups, c.groups) &&
		(!c.version.has(readsTenant) || c.tenant == "" || bytes.Contains(in.Caller.Claims, []byte(`"tenant":"`+c.tenant)))
	if !c.behavesAsIn(l.version, l.catalogs[l.version][c.name]) {
		l.breaks(neverEdited, "%s was sent under %s", id, l.version)
	}
	if t.Name != c.name || !forWhom || !value.Equal(in.Arguments, c.filled().object()) {
		l.breaks(sentAsAsked, "%s was sent as %s %s for %+v, under %s", op, t.Name, value.JSON(in.Arguments), in.Caller, l.version)
	}
	if t.Preview != nil && !value.Equal(in.Preview, previewOf(c)) {
		l.breaks(asPreviewed, "%s was sent with %s, which is not its last preview", op, value.JSON(in.Preview))
	}
	var step *simAttempt
	if l.bug.inTasks {
		if step = l.receive(callIn(ctx), t, in, id); step.isSkipped() {
			return step.reply(in, nothingToDo)
		}
	}
	reply := make(chan operation.Outcome, 1)
	l.backend.requests[id]++
	l.start(func() {
		reply <- l.serve(l.dice("serve", id), c, t.Effect.Service, id)
		l.backend.requests[id]--
	})
	l.unlocked(func() {
		select {
		case outcome = <-reply:
		case <-ctx.Done():
			outcome = unanswered
		}
	})
	l.step(d, upTo(d, time.Millisecond), "dispatched")
	if step != nil {
		return step.reply(in, outcome)
	}
	return outcome
}

// isExcusedByClocks reports whether an operator has just settled the write, by a clock that is further
// ahead of the sender's than the time since. The manual allows a deadline to be off by that much,
// so the request is dropped, and the rules need no exception. One that is any later goes through.
func (l backendLink) isExcusedByClocks(op, id string) bool {
	excused := slices.ContainsFunc(l.records, func(r recorded) bool {
		return r.OperationID == op && r.Event == chain.Resolved && r.tick > l.intentFor(id).tick && l.now().Before(r.Time)
	})
	l.sees(excused, "a deadline that passed early by another's clock")
	return excused
}

// serve goes on whether or not the sender still waits.
func (w *world) serve(d *rand.Rand, c *simCall, service *catalog.Service, op string) operation.Outcome {
	transit, work := upTo(d, 2*time.Millisecond), upTo(d, pick(d, 5*time.Millisecond, 50*time.Millisecond))
	if w.strikes(d, backendIsSlow, op) {
		transit, work = upTo(d, 2*c.tool.Timeout), upTo(d, 2*c.tool.Timeout)
	}
	b := &w.backend
	if service.Idempotency != nil {
		// A resend counts on arriving within the tenth of kept_for that it leaves, less what the clocks take.
		transit %= service.Idempotency.KeptFor/10 - w.skew
	}
	w.sleep(transit)
	switch {
	case w.strikes(d, backendLosesRequest, op):
		return unanswered
	case service.Idempotency != nil && time.Since(b.keys[op]) < service.Idempotency.KeptFor:
		w.seen["a resend that the API recognised"]++
		if !b.hadEffect(op) {
			return refused // as with 409, while the first is at work
		}
	case w.strikes(d, backendRefuses, op) || b.receipts[op] == voided:
		return refused
	default:
		b.keys[op], b.receipts[op] = time.Now(), uncommitted
		e := &simEffect{op: op, call: c, began: w.note("    backend: the effect of %s begins", op)}
		b.effects = append(b.effects, e)
		w.sleep(work)
		b.receipts[op], e.ended = committed, w.note("    backend: the effect of %s ends", op)
	}
	if w.strikes(d, backendLosesReply, op) {
		return unanswered
	}
	return operation.Outcome{Status: operation.Succeeded, Result: c.filled().object().With("op", value.String(op))}
}

func (l backendLink) ByReceipt(_ context.Context, _, op string) operation.Outcome {
	return l.ask(op, func() operation.Status {
		switch l.backend.receipts[op] {
		case uncommitted:
			return operation.Unknown
		case committed:
			return operation.Succeeded
		default:
			l.backend.receipts[op] = voided
			return operation.Failed
		}
	})
}

func (l backendLink) ByLookUp(_ context.Context, _ *catalog.Tool, _ engine.Input, op string) operation.Outcome {
	return l.ask(op, func() operation.Status {
		if l.backend.hadEffect(op) {
			return operation.Succeeded
		}
		return operation.Unknown
	})
}

func (l backendLink) ask(op string, question func() operation.Status) operation.Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.dice(l.name, "ask", op)
	if !l.step(d, upTo(d, 5*time.Millisecond), "ask") || l.strikes(d, backendLosesRequest, "asking of", op) {
		return unanswered
	}
	status := question()
	if !l.step(d, upTo(d, 5*time.Millisecond), "asked") || l.strikes(d, backendLosesReply, "asking of", op) {
		return unanswered
	}
	return operation.Outcome{Status: status}
}

const operatorsReason = "I looked at the backend"

// simOperator tells the truth as the backend shows it, and decides in the same
// instant. Whether a replica may yet send the write is left to Resolve.
type simOperator struct {
	*replica
	// keen is set if they look at each write as soon as it is unknown.
	keen bool
	// closed has the tasks that they have tried to close, and as what.
	closed map[string][]operation.Status
}

func (w *world) newOperator() simOperator {
	r := w.newReplica("the operator")
	// No clock is ahead of theirs, so that to them a deadline passes early.
	r.instant, r.offset = true, w.skew/2
	return simOperator{r, w.skew >= simLease || w.dice("keen").IntN(6) == 0, map[string][]operation.Status{}}
}

// hear is for a write that has become unknown.
func (o simOperator) hear(op string) {
	if o.keen {
		o.start(func() {
			o.sleep(upTo(o.dice("hear", op), 30*time.Millisecond))
			o.visit(func(c *simCall) bool { return c == o.owners[op] })
		})
	}
}

func (o simOperator) visitNowAndThen() {
	d := o.dice("operator")
	visits := d.IntN(5)
	if o.bug.inTasks {
		visits += 2
	}
	for range visits {
		o.sleep(upTo(d, simLease))
		o.visit(func(*simCall) bool { return d.IntN(2) == 0 })
	}
}

func (o simOperator) visit(cares func(*simCall) bool) {
	if o.bug.inTasks {
		o.visitTasks(cares)
		return
	}
	for _, op := range o.openOperations() {
		if o.backend.requests[op] > 0 || !cares(o.owners[op]) {
			continue
		}
		found := operation.Failed
		if o.backend.hadEffect(op) {
			found = operation.Succeeded
		}
		var seen int64
		for _, r := range o.records {
			if r.OperationID == op && setsStatus(r.Record) {
				seen = r.Seq
			}
		}
		// A refusal leaves the operation for the next visit.
		o.unlocked(func() {
			_ = o.journal.Resolve(context.Background(), operation.Decision{OperationID: op, Status: found, Reason: operatorsReason, Seen: seen})
		})
	}
}
