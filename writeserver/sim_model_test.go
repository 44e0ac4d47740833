package writeserver

import (
	"cmp"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// model is the write path as one process with one memory would run it. Each
// record of the chain is a step that the model must allow at its commit, and
// each answer one that the model must give at some point during the call.
type model struct {
	steps int
	// operations is in the order in which their statuses were last set.
	operations []modelOperation
	bindings   []binding
}

type modelOperation struct {
	id     string
	call   *simCall
	status operation.Status
	since  moment
}

// binding ties a call's key to an operation.
type binding struct {
	call  *simCall
	op    string
	since time.Time
	// disowned is set once another call under the key has been refused.
	disowned bool
}

func (w *world) checkModel() {
	var history []porcupine.Operation
	decided := map[string]int64{}
	for _, r := range w.records {
		history = append(history, porcupine.Operation{Input: r, Call: r.tick, Return: r.tick})
		if r.Event == chain.Replayed {
			decided[r.Reference] = r.tick - 1 // A replay's own binding cannot be its reason.
		}
	}
	calls := map[string]*simCall{}
	for _, c := range w.calls {
		if calls[c.ref] = c; c.answer == nil || w.isOwn(c) {
			continue
		}
		end, replayed := decided[c.ref]
		if !replayed {
			end = c.ended.tick
		}
		history = append(history, porcupine.Operation{Input: c, Call: c.began.tick, Return: end})
	}
	sequential := porcupine.Model{
		Init:  func() any { return model{} },
		Equal: func(a, b any) bool { return a.(model).steps == b.(model).steps },
		Step: func(state, input, _ any) (bool, any) {
			if r, isRecord := input.(recorded); isRecord {
				return state.(model).apply(r, calls[r.Reference])
			}
			return state.(model).gives(input.(*simCall)), state
		},
	}
	if !porcupine.CheckOperations(sequential, history) {
		w.breaks(fitsTheModel, "no order of the calls explains %s", firstMisfit(sequential, history, len(w.records)))
	}
}

// firstMisfit names a record that the model forbids, or else an answer that it never gives.
func firstMisfit(sequential porcupine.Model, history []porcupine.Operation, records int) string {
	for i, step := range history {
		if porcupine.CheckOperations(sequential, history[:i+1]) {
			continue
		}
		if i >= records {
			return "the answer to " + step.Input.(*simCall).ref
		}
		r := step.Input.(recorded)
		return "the " + string(r.Event) + " record of " + r.OperationID
	}
	return "the history"
}

func (m model) apply(r recorded, c *simCall) (allowed bool, _ model) {
	m.steps++
	before, to := m.find(func(o modelOperation) bool { return o.id == r.OperationID }), operation.Status(r.Status)
	switch r.Event {
	case chain.Intent:
		allowed = before.id == "" && m.decide(c, r.Time, r.Time, "") == verdict{run: true} && m.mayStart(c)
		return allowed, m.set(r, c).bind(c, r)
	case chain.Outcome, chain.Resolved:
		allowed = before.status == operation.Unknown || (r.Event == chain.Outcome && before.status == operation.Running) ||
			(before.id == "" && to == operation.NotExecuted)
		return allowed && to != operation.Running, m.set(r, before.call)
	case chain.Replayed:
		holder, _ := m.holder(c, c.key, r.Time)
		// The answer, which comes before this record, shows that it is the same call.
		return before.status == operation.Succeeded && (holder.id == "" || holder.id == before.id), m.bind(c, r)
	case chain.Refused:
		if code := tool.Code(r.Code); code == tool.KeyConflict || code == tool.DuplicateSuspected || code == tool.InvalidArguments {
			m.bindings = slices.Clone(m.bindings)
			for i, b := range m.bindings {
				m.bindings[i].disowned = b.disowned || b.call.hasKey(c.caller, c.key)
			}
		}
	}
	return true, m
}

func (m model) set(r recorded, c *simCall) model {
	others := slices.DeleteFunc(slices.Clone(m.operations), func(o modelOperation) bool { return o.id == r.OperationID })
	m.operations = append(others, modelOperation{r.OperationID, c, operation.Status(r.Status), moment{r.tick, r.Time}})
	return m
}

func (m model) bind(c *simCall, r recorded) model {
	since := r.Time
	if r.Event == chain.Replayed {
		since = since.Add(simKeyTTL / 10) // The next replays may be only counted.
	}
	m.bindings = append(slices.Clip(m.bindings), binding{call: c, op: r.OperationID, since: since})
	return m
}

// find returns the latest operation that fits, or a zero one.
func (m model) find(fits func(modelOperation) bool) modelOperation {
	for _, o := range slices.Backward(m.operations) {
		if fits(o) {
			return o
		}
	}
	return modelOperation{}
}

// holder returns the operation that a key is remembered for, or a zero one. Each customer has a key of their own.
// A call for nobody in particular has them all, and goes by the one that it is closest to.
func (m model) holder(c *simCall, key string, now time.Time) (held modelOperation, by binding) {
	passed := map[string]bool{}
	for _, b := range slices.Backward(m.bindings) {
		if !c.shares(key, b.call) || passed[b.call.keyCustomer()] {
			continue
		}
		passed[b.call.keyCustomer()] = true
		o := m.find(func(o modelOperation) bool { return o.id == b.op })
		holds := isOpen(o.status) || (o.status == operation.Succeeded && (min(now.Sub(b.since), now.Sub(o.since.at)) <= simKeyTTL || o.call.isAnsweredAt(now)))
		if holds && (held.id == "" || c.relationThrough(b.call, o.call) > c.relationThrough(by.call, held.call)) {
			held, by = o, b
		}
	}
	return held, by
}

// mayStart reports whether the call's locks are free, and what it must come after has succeeded.
func (m model) mayStart(c *simCall) bool {
	succeeded := func(b binding) bool {
		first := m.find(func(o modelOperation) bool { return o.id == b.op })
		return c.shares(c.after, b.call) && first.status == operation.Succeeded && c.mayFollow(first.call)
	}
	rival := m.find(func(o modelOperation) bool { return isOpen(o.status) && c.sharesALock(o.call) })
	return rival.id == "" && (c.after == "" || slices.ContainsFunc(m.bindings, succeeded))
}

// isUnclear reports whether the key in `after` has been bound for several customers, or by several calls, that the call may all mean.
func (m model) isUnclear(c *simCall) bool {
	customers := map[string]bool{}
	for _, b := range m.bindings {
		if c.shares(c.after, b.call) {
			customers[b.call.keyCustomer()] = true
		}
	}
	return len(customers) > 1
}

// verdict is a run, a refusal or, with neither, a replay.
type verdict struct {
	run  bool
	code tool.Code
	op   string
}

// decide is the table of what a retry gets. Of several open operations that would do, it names the preferred.
func (m model) decide(c *simCall, keyTime, windowTime time.Time, preferred string) verdict {
	keyed, bound := m.holder(c, c.key, keyTime)
	byKey := unrelated
	if keyed.id != "" {
		byKey = c.relationThrough(bound.call, keyed.call)
	}
	findOpen := func(status operation.Status, to ...relation) modelOperation {
		fits := func(o modelOperation) bool {
			return o.status == status && slices.Contains(to, c.relationTo(o.call)) && (status == operation.Unknown || !c.isSeparate(o.call))
		}
		return cmp.Or(m.find(func(o modelOperation) bool { return o.id == preferred && fits(o) }), m.find(fits))
	}
	open := cmp.Or(findOpen(operation.Unknown, alike, same), findOpen(operation.Running, alike, same))
	if isOpen(keyed.status) {
		open = keyed
	}
	rival := cmp.Or(findOpen(operation.Unknown, otherTenant), findOpen(operation.Running, otherTenant))
	success := m.find(func(o modelOperation) bool { return o.status == operation.Succeeded && c.isAlike(o.call) })
	// A window ends with any later one that is as long. Only a clock can make it seem not to, and then either may count.
	var longest time.Duration
	inWindow := m.find(func(o modelOperation) bool {
		if o.status != operation.Succeeded || !c.isAlike(o.call) || (c.windowOf(o.call) <= longest && preferred == "") {
			return false
		}
		longest = c.windowOf(o.call)
		return longest > 0 && windowTime.Sub(o.since.at) < longest
	})
	repeat := m.find(func(o modelOperation) bool {
		return o.status == operation.Succeeded && c.repeatOf != "" && o.call.repeatOf == c.repeatOf && c.isSame(o.call)
	})
	// Under `duplicates: false` a call may have several approved successes, and any of them answers it.
	done := func(o modelOperation) bool { return o.status == operation.Succeeded && c.isSame(o.call) }
	approved := cmp.Or(m.find(func(o modelOperation) bool { return done(o) && o.id == preferred && o.call.isAnsweredAt(windowTime) }), m.find(done))
	isApproved := approved.id != "" && approved.call.isAnsweredAt(windowTime)
	switch {
	case byKey == otherTenant && isOpen(keyed.status):
		return verdict{code: tool.Busy}
	case keyed.id != "" && byKey < alike:
		return verdict{code: tool.KeyConflict, op: keyed.id}
	case keyed.status == operation.Succeeded && byKey == same:
		return verdict{op: keyed.id}
	case keyed.status == operation.Succeeded:
		return verdict{code: tool.DuplicateSuspected, op: keyed.id}
	case open.status == operation.Running:
		return verdict{code: tool.InProgress, op: open.id}
	case open.status == operation.Unknown:
		return verdict{code: tool.OutcomeUnknown, op: open.id}
	case rival.id != "":
		return verdict{code: tool.Busy}
	case repeat.id != "":
		return verdict{op: repeat.id}
	case success.id == c.repeatOf:
		return verdict{run: true}
	case success.id != "" && c.isSame(success.call) && !c.isSeparate(success.call) && success.since.tick > c.firstLook.tick:
		return verdict{op: success.id}
	case isApproved && c.key == "" && c.repeatOf == "":
		return verdict{op: approved.id}
	case inWindow.id != "", isApproved && c.windowOf(approved.call) > 0:
		return verdict{code: tool.DuplicateSuspected, op: success.id}
	case c.repeatOf != "":
		return verdict{code: tool.InvalidArguments}
	default:
		return verdict{run: true}
	}
}

// gives reports whether the model may answer so now. A replica reads its clock
// at some time during the call, so either end of it may count, or its first look: an
// approval may have expired by then, and the window for duplicates not yet.
func (m model) gives(c *simCall) bool {
	got, times := verdict{code: c.answer.Code, op: c.answer.Op}, []time.Time{c.began.at.Add(c.offset), c.ended.at.Add(c.offset)}
	if c.firstLook.tick > 0 {
		times = append(times, c.firstLook.at.Add(c.offset))
	}
	if slices.Contains(gateCodes, got.code) {
		got = verdict{run: true} // Only a call that is no retry comes to the gates, which have rules of their own.
	}
	for _, keyTime := range times {
		first, bound := m.holder(c, c.after, keyTime)
		switch {
		// A store's fault, or a claim in Redis, is no part of the model.
		case got == verdict{code: tool.Unavailable}, got == verdict{code: tool.InProgress}, got == verdict{code: tool.Busy}:
			return true
		case c.after != "" && c.after == c.key && got == verdict{code: tool.InvalidArguments}:
			return true
		case got == verdict{code: tool.InProgress, op: first.id} && first.status == operation.Running:
			return true
		case got.code == tool.DependencyFailed && c.after != "" && (first.id == "" || first.status == operation.Unknown || bound.disowned || !c.mayFollow(first.call) || m.isUnclear(c)):
			return true
		}
		if slices.ContainsFunc(times, func(windowTime time.Time) bool { return m.decide(c, keyTime, windowTime, got.op) == got }) {
			return true
		}
	}
	return false
}
