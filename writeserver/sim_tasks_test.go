package writeserver

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// simStep is an effect of a task. It is said here a second time, so that the rules need nothing that the catalog derives.
type simStep struct {
	name string
	// needs and undoNeeds name the step whose reply it reads, and whose reply its undo reads.
	needs, undoNeeds string
	// onlyFor is the thing without which `when` skips it.
	onlyFor           string
	undoable, receipt bool
}

var (
	rowStep    = simStep{name: "row", undoable: true, receipt: true}
	hotelStep  = simStep{name: "hotel", undoable: true, undoNeeds: "hotel"}
	carStep    = simStep{name: "car", undoable: true, onlyFor: "x"}
	flightStep = simStep{name: "flight", undoable: true, needs: "hotel"}
	payStep    = simStep{name: "pay"}
	ticketStep = simStep{name: "ticket", needs: "pay"}
	letterStep = simStep{name: "mail"}
)

// simTasks has the steps of each tool. tasks_send is no task, and contends with them for a lock.
var simTasks = map[string][]simStep{
	"tasks_send":      {{}},
	"tasks_stay":      {{name: "step 1", undoable: true, undoNeeds: "step 1"}},
	"tasks_book":      {rowStep, hotelStep, carStep, flightStep},
	"tasks_slow":      {carStep, rowStep, letterStep},
	"tasks_pay":       {payStep, hotelStep, ticketStep},
	"tasks_unlocked":  {rowStep, payStep, ticketStep, carStep},
	"tasks_undone":    {hotelStep, rowStep},
	"tasks_approved":  {rowStep, payStep, letterStep},
	"tasks_confirmed": {payStep, rowStep},
}

// shownReply names the step whose reply is in a tool's result.
var shownReply = map[string]string{"tasks_book": "row"}

// simMove is a step, or its undo.
type simMove struct {
	step simStep
	undo bool
}

func (m simMove) String() string {
	if m.undo {
		return "undo " + m.step.name
	}
	return m.step.name
}

func (m simMove) needs() string {
	if m.undo {
		return m.step.undoNeeds
	}
	return m.step.needs
}

func (c *simCall) skips(s simStep) bool { return s.onlyFor != "" && s.onlyFor != c.thing }

// moveIn returns what a record of the call's task is about.
func (c *simCall) moveIn(r recorded) simMove {
	name, undo := strings.CutPrefix(r.Step, "undo ")
	steps := simTasks[c.name]
	return simMove{steps[max(0, slices.IndexFunc(steps, func(s simStep) bool { return s.name == name }))], undo}
}

// simAttempt is a move that reached the backend's door under one id. Its reply is that id.
type simAttempt struct {
	simMove
	id, op string
	call   *simCall
	intent recorded
	sent   int64
}

func (a *simAttempt) isSkipped() bool { return !a.undo && a.call.skips(a.step) }

func (w *world) attempt(id string) *simAttempt {
	return w.findAttempt(func(a *simAttempt) bool { return a.id == id })
}

// attemptUnder returns the attempt of an intent, or nil if none was sent.
func (w *world) attemptUnder(intent recorded) *simAttempt {
	return w.findAttempt(func(a *simAttempt) bool { return a.intent.tick == intent.tick })
}

func (w *world) findAttempt(fits func(*simAttempt) bool) *simAttempt {
	if i := slices.IndexFunc(w.attempts, fits); i >= 0 {
		return w.attempts[i]
	}
	return nil
}

// intentFor returns the first record that holds an attempt's id.
func (w *world) intentFor(id string) recorded {
	op, _, isLater := strings.Cut(id, "-")
	return w.find(op, func(r recorded) bool { return !isLater || bytes.Contains(r.State, []byte(id)) })
}

// receive checks what only the request itself shows. by is nil if recovery sends it.
func (l backendLink) receive(by *simCall, t *catalog.Tool, in engine.Input, id string) *simAttempt {
	op, _, _ := strings.Cut(id, "-")
	c, intent := l.owners[op], l.intentFor(id)
	var name string
	if t.Stage != nil {
		if name = t.Stage.Name; t.Steps[0].Undoes != nil {
			name = "undo " + name
		}
	}
	now := l.note("    backend: %s is %q", id, name)
	if intent.Event != chain.Intent || intent.Step != name {
		l.breaks(intentFirst, "%s was sent as %q, and its first record is the %s of %q", id, name, intent.Event, intent.Step)
	}
	a := l.attempt(id)
	switch {
	case a == nil:
		a = &simAttempt{simMove: c.moveIn(intent), id: id, op: op, call: c, intent: intent, sent: now.tick}
		l.attempts = append(l.attempts, a)
	case a.step != hotelStep:
		l.breaks(oncePerStep, "%s was sent again, to a service that knows no keys", id)
	}
	if by != nil && by.drove.tick == 0 {
		by.drove = intent
	}
	if needed := a.needs(); needed != "" {
		if got := value.Text(in.Kept.Get(needed)); got == "" || got != l.replyOf(op, needed) {
			l.breaks(trueReplies, "%s got %q as the reply of %s", id, got, needed)
		}
		l.sees(!a.undo, "a step that got an earlier reply")
		l.sees(a.undo, "an undo that got an earlier reply")
	}
	l.sees(a.isSkipped(), "a skipped step")
	l.sees(by == nil && id != op, "a task that a replica took up")
	l.sees(c.version != l.version, "a task that outlived a rewording")
	return a
}

// replyOf returns the reply that came with a step's effect.
func (w *world) replyOf(op, step string) string {
	if a := w.findAttempt(func(a *simAttempt) bool {
		return a.op == op && a.step.name == step && !a.undo && w.backend.hadEffect(a.id)
	}); a != nil {
		return a.id
	}
	return ""
}

// reply adds to the backend's outcome what effect.Runner would: the replies so far, and after the last step the result.
func (a *simAttempt) reply(in engine.Input, outcome operation.Outcome) operation.Outcome {
	if outcome.Result = nil; outcome.Status != operation.Succeeded || a.undo {
		return outcome
	}
	if outcome.Kept = append(value.Object{}, in.Kept...); !outcome.Skipped {
		outcome.Kept = outcome.Kept.With(a.step.name, value.String(a.id))
	}
	if steps := simTasks[a.call.name]; a.step == steps[len(steps)-1] {
		outcome.Result = texts([2]string{"op", a.op}, [2]string{"reply", value.Text(in.Kept.Get(shownReply[a.call.name]))})
	}
	return outcome
}

// newest returns the operation's last record before a tick that fits.
func (w *world) newest(op string, before int64, fits func(recorded) bool) recorded {
	for _, r := range slices.Backward(w.records) {
		if r.tick < before && r.OperationID == op && setsStatus(r.Record) && fits(r) {
			return r
		}
	}
	return recorded{}
}

func anyRecord(recorded) bool  { return true }
func isIntent(r recorded) bool { return r.Event == chain.Intent }
func isUndo(r recorded) bool   { return r.Event == chain.Undo }

// visitTasks settles steps, and undoes or closes tasks. Once the faults have ended it leaves nothing that only a person can end.
func (o simOperator) visitTasks(cares func(*simCall) bool) {
	for _, first := range o.records {
		op := first.OperationID
		if !isIntent(first) || o.intentOf(op).tick != first.tick || !cares(o.owners[op]) {
			continue
		}
		d, seen := o.dice("visit", op), o.newest(op, math.MaxInt64, anyRecord)
		switch status := operation.Status(seen.Status); {
		case status == operation.Running, status == operation.Unknown:
			o.settleStep(d, seen)
		case status == operation.PartlyDone && d.IntN(2) == 0, status == operation.Succeeded && !o.faultsEnded && d.IntN(3) == 0:
			o.load(pick(d, o.versions...))
			var err error
			o.unlocked(func() { err = o.journal.Undo(context.Background(), op, "It is off.", chain.Caller{Subject: "ops"}) })
			o.note("the operator undoes %s: %v", op, err)
		case status == operation.PartlyDone && (o.faultsEnded || d.IntN(3) == 0):
			as := pick(d, operation.Succeeded, operation.Undone, operation.Failed)
			o.closed[op] = append(o.closed[op], as)
			o.resolve(operation.Decision{OperationID: op, Status: as, Reason: closedByHand, Seen: seen.Seq})
		}
	}
}

const closedByHand = "I did the rest by hand"

// settleStep speaks of the attempt that the chain shows. That it took effect stays true, so that word may be slow, and be said twice.
func (o simOperator) settleStep(d *rand.Rand, seen recorded) {
	op := seen.OperationID
	intent := o.newest(op, math.MaxInt64, isIntent)
	a, word := o.attemptUnder(intent), operation.Decision{OperationID: op, Status: operation.Failed, Reason: operatorsReason, Seen: seen.Seq}
	if (a != nil && o.backend.requests[a.id] > 0) || (o.faultsEnded && o.owners[op].moveIn(intent).step.receipt) {
		return
	}
	if a != nil && o.backend.hadEffect(a.id) {
		word.Status = operation.Succeeded
	}
	if again := word; word.Status == operation.Succeeded && seen.Status == string(operation.Unknown) && d.IntN(2) == 0 {
		again.Seen = pick(d, 0, seen.Seq)
		o.start(func() {
			o.sleep(upTo(o.dice("again", op), simLease))
			o.sees(o.newest(op, math.MaxInt64, anyRecord).tick != seen.tick, "an operator's word that came late")
			o.resolve(again)
		})
	}
	o.resolve(word)
}

// resolve may be refused, which leaves the task for the next visit.
func (o simOperator) resolve(d operation.Decision) {
	o.unlocked(func() { _ = o.journal.Resolve(context.Background(), d) })
}
