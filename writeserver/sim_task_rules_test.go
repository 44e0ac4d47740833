package writeserver

import (
	"bytes"
	"slices"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// What a task may do is worked out here a second time, from the manual, out of the backend's effects and the order of the records.

const (
	oncePerStep   rule = "no step or undo has two effects"
	inOrder       rule = "steps go first to last, undos last to first, and never forward after an undo"
	trueReplies   rule = "a later step gets the true earlier reply"
	goesOnByRight rule = "only the same call takes up a task, and only a failure or an operator undoes it"

	byOperator = "by an operator"
)

// taskState is a task as the backend shows it at some tick.
type taskState struct {
	call *simCall
	// stands and undone are in the order of the steps.
	stands, undone []simStep
	// passed has the steps that `when` has skipped.
	passed []simStep
}

// taskAt leaves out the attempt of one intent, unless that is zero.
func (w *world) taskAt(op string, tick int64, but recorded) taskState {
	p := taskState{call: w.owners[op]}
	happened := func(m simMove) bool {
		return slices.ContainsFunc(w.backend.effects, func(e *simEffect) bool {
			a := w.attempt(e.op)
			return a.op == op && a.simMove == m && a.intent.tick != but.tick && e.ended.tick < tick
		})
	}
	for _, s := range simTasks[p.call.name] {
		switch {
		case happened(simMove{s, true}):
			p.undone = append(p.undone, s)
		case happened(simMove{s, false}):
			p.stands = append(p.stands, s)
		case p.call.skips(s) && w.newest(op, tick+1, func(r recorded) bool { return r.Step == s.name && !isIntent(r) && w.wasSkipped(r) }).tick > 0:
			p.passed = append(p.passed, s)
		}
	}
	return p
}

// wasSkipped reports whether the record is its owner's word that there was nothing to do.
func (w *world) wasSkipped(r recorded) bool {
	a := w.attemptUnder(w.newest(r.OperationID, r.tick, isIntent))
	return a != nil && a.isSkipped() && r.Event == chain.Outcome && r.Status != string(operation.Unknown) && r.Reason == ""
}

// next returns the move that is due in one direction, if there is one.
func (p taskState) next(back bool) (_ simMove, found bool) {
	if back {
		for _, s := range slices.Backward(p.stands) {
			if s.undoable {
				return simMove{s, true}, true
			}
		}
		return simMove{}, false
	}
	for _, s := range simTasks[p.call.name] {
		if !slices.Contains(p.stands, s) && !slices.Contains(p.passed, s) {
			return simMove{s, false}, true
		}
	}
	return simMove{}, false
}

func (p taskState) canAllBeUndone() bool {
	return len(p.stands) > 0 && !slices.ContainsFunc(p.stands, func(s simStep) bool { return !s.undoable })
}

// isFailure reports whether a record ends an attempt that had no effect. One whose intent was in doubt may be made again by anyone.
func (w *world) isFailure(r recorded) bool {
	if r.Step == "" || isIntent(r) || r.Status == string(operation.Unknown) || w.wasSkipped(r) {
		return false
	}
	a := w.attemptUnder(w.newest(r.OperationID, r.tick, isIntent))
	return (a == nil || !w.backend.hadEffect(a.id)) && r.Reason != "the intent's commit was not confirmed"
}

// isGoingBack reports whether an operator has asked for that by the tick, or a step has failed after others that can all be undone.
func (w *world) isGoingBack(op string, tick int64) bool {
	return w.newest(op, tick+1, func(r recorded) bool {
		return isUndo(r) || (w.isFailure(r) && w.taskAt(op, r.tick, recorded{}).canAllBeUndone())
	}).tick > 0
}

// hasFailed reports whether the last attempt failed, and no operator has asked for an undo since.
func (w *world) hasFailed(op string, tick int64, m simMove) bool {
	last := w.newest(op, tick+1, func(r recorded) bool { return r.Step != "" || isUndo(r) })
	return w.isFailure(last) && last.Step == m.String()
}

// isLost reports whether a step was settled by something other than its own reply.
func (w *world) isLost(op, step string, tick int64) bool {
	settled := w.newest(op, tick+1, func(r recorded) bool { return r.Step == step })
	return step != "" && settled.Reason != "" && settled.Reason != "by sending it again under the same key"
}

func (w *world) checkTasks() {
	for i, e := range w.backend.effects {
		w.checkStep(e, w.backend.effects[:i])
	}
	for _, r := range w.records {
		if bytes.Contains(slices.Concat(r.Arguments, r.Result, r.State, r.Brief), []byte(sensitiveNote)) {
			w.breaks(onRecord, "record %d shows the sensitive note", r.Seq)
		}
		if !setsStatus(r.Record) || w.intentOf(r.OperationID).tick == 0 {
			continue
		}
		switch before := w.newest(r.OperationID, r.tick, anyRecord); {
		case before.tick == 0:
			w.checkGates(r)
			w.checkStart(r)
		case isIntent(r):
			w.checkGoingOn(before, r)
		default:
			w.checkTaskStatus(before, r)
		}
		w.checkLocks(r)
	}
	for _, c := range w.calls {
		if c.drove.tick > 0 && w.owners[c.drove.OperationID] != c {
			w.checkTakingUp(c)
		}
		if c.answer != nil {
			w.checkTaskAnswer(c)
		}
	}
	for _, n := range w.notices {
		if n.Kind == operation.Contradicted {
			w.breaks(trueNotices, "%s is said to be contradicted", n.OperationID)
		}
	}
}

// checkStep holds an effect to the others, with no help from the chain.
func (w *world) checkStep(e *simEffect, earlier []*simEffect) {
	a := w.attempt(e.op)
	for _, other := range earlier {
		switch b := w.attempt(other.op); {
		case a.op == b.op && a.simMove == b.simMove:
			w.breaks(oncePerStep, "%s and %s are both %q", b.id, a.id, a.simMove)
		case other.ended.tick < e.began.tick:
		case a.op == b.op:
			w.breaks(inOrder, "%s began during %s", a.id, b.id)
		case a.call.sharesALock(b.call):
			w.breaks(locksExclude, "%s began during %s", a.id, b.id)
		}
	}
	p := w.taskAt(a.op, e.began.tick, recorded{})
	undoSent := w.findAttempt(func(b *simAttempt) bool { return b.op == a.op && b.undo && b.sent < e.began.tick }) != nil
	if due, found := p.next(a.undo); !found || due != a.simMove || (undoSent && !a.undo) {
		w.breaks(inOrder, "%s is %q, where %v stand and %v are undone", a.id, a.simMove, p.stands, p.undone)
	}
	if w.newest(a.op, e.ended.tick, func(r recorded) bool {
		return r.tick > a.intent.tick && r.Status != string(operation.Unknown)
	}).tick > 0 {
		w.breaks(trueStatuses, "%s took effect once the chain had it as over", a.id)
	}
}

// checkLocks wants an open task to be the only holder of its locks, from its first intent through every stop.
func (w *world) checkLocks(r recorded) {
	for _, other := range w.records {
		if isIntent(other) && other.OperationID != r.OperationID && isOpen(operation.Status(r.Status)) &&
			w.owners[r.OperationID].sharesALock(w.owners[other.OperationID]) && isOpen(w.statusAt(other.OperationID, r.tick)) {
			w.breaks(locksExclude, "%s is %s while %s is open", r.OperationID, r.Status, other.OperationID)
		}
	}
}

// checkStart wants no earlier operation to answer for the call that begins a task.
func (w *world) checkStart(intent recorded) {
	c := w.owners[intent.OperationID]
	w.checkKey(c, intent)
	for _, r := range w.records {
		if r.tick >= intent.tick || !isIntent(r) || !c.isAlike(w.owners[r.OperationID]) {
			continue
		}
		earlier, last := w.owners[r.OperationID], w.newest(r.OperationID, intent.tick, anyRecord)
		switch status := operation.Status(last.Status); {
		case isOpen(status) && (status != operation.Running || !c.isSeparate(earlier)):
			w.breaks(onceWhileOpen, "%s began while %s was %s", intent.OperationID, r.OperationID, status)
		case status == operation.Succeeded && c.repeatOf == "" && c.windowOf(earlier) > 0 && intent.Time.Sub(last.Time)+w.skew < c.windowOf(earlier):
			w.breaks(oncePerWindow, "%s began just after %s", intent.OperationID, r.OperationID)
		}
	}
}

// checkKey wants a call's key to be free when it begins a task or takes one up. An undone task keeps its key.
func (w *world) checkKey(c *simCall, intent recorded) {
	var held recorded
	for _, other := range w.calls {
		if at := other.drove; other != c && c.shares(c.key, other) && at.tick < intent.tick && at.tick > held.tick {
			held = at
		}
	}
	if held.tick == 0 || held.OperationID == intent.OperationID {
		return
	}
	last := w.newest(held.OperationID, intent.tick, anyRecord)
	if status := operation.Status(last.Status); isOpen(status) || (!hadNoEffect(status) && intent.Time.Sub(last.Time) < simKeyTTL) {
		w.breaks(oncePerKey, "%s used the key of %s, which is %s", c.ref, held.OperationID, status)
	}
}

// checkGoingOn holds a later intent to what came before it.
func (w *world) checkGoingOn(before, intent recorded) {
	op, c := intent.OperationID, w.owners[intent.OperationID]
	m, status := c.moveIn(intent), operation.Status(before.Status)
	if isIntent(before) || (status != operation.Running && status != operation.PartlyDone) {
		w.breaks(inOrder, "%s went on with %q after the %s that left it %s", op, m, before.Event, status)
	}
	back := w.isGoingBack(op, intent.tick)
	if due, found := w.taskAt(op, intent.tick, recorded{}).next(back); !found || due != m {
		w.breaks(inOrder, "%s went on with %q, and not with %q", op, m, due)
	}
	asks := func(by *simCall) bool {
		return by.runs == nil && by.began.tick < intent.tick && by.ended.tick > intent.tick && w.isSameAsTask(by, op)
	}
	failed := w.hasFailed(op, before.tick, m)
	if (failed && (m.undo || status != operation.PartlyDone)) || (status == operation.PartlyDone && !slices.ContainsFunc(w.calls, asks)) {
		w.breaks(goesOnByRight, "nobody asked that %s go on with %q", op, m)
	}
	w.sees(m.undo && w.newest(op, before.tick, func(r recorded) bool { return w.isFailure(r) && r.Step == intent.Step }).tick > 0, "an undo that was tried again")
}

func (w *world) isSameAsTask(c *simCall, op string) bool {
	return w.relationOf(c, &simEffect{op: op, call: w.owners[op]}) == same
}

// checkTakingUp is for a call that sent a step of a task which another began.
func (w *world) checkTakingUp(c *simCall) {
	op := c.drove.OperationID
	first := w.owners[op]
	if !w.isSameAsTask(c, op) || !c.maySee(first) {
		w.breaks(goesOnByRight, "%s took up %s", c.ref, op)
	}
	w.checkKey(c, c.drove)
	w.seen["a task that the same call took up"]++
	w.sees(c.key != first.key, "a task taken up under another key")
	w.sees(first.runs != nil, "an approved task that the same call took up")
	w.sees(!slices.Equal(c.groups, first.groups), "a task that outlived a refresh")
}

// checkTaskStatus holds any record but an intent to the backend. checkStep sees that nothing takes effect after it.
func (w *world) checkTaskStatus(before, r recorded) {
	op, status, was := r.OperationID, operation.Status(r.Status), operation.Status(before.Status)
	p := w.taskAt(op, r.tick, recorded{})
	_, unfinished := p.next(false)
	isTrue := true
	switch {
	case r.Event == chain.Resolved && was == operation.PartlyDone:
		isTrue = r.Reason == closedByHand && status != operation.Failed && slices.Contains(w.operator.closed[op], status)
		w.seen["a task closed as "+r.Status]++
	case isUndo(r):
		_, hasUndo := p.next(true)
		isTrue = hasUndo && status == operation.Running && (was == operation.Succeeded || was == operation.PartlyDone)
		w.sees(was == operation.Succeeded, "a finished task that an operator undid")
		w.sees(was == operation.PartlyDone, "a partly done task that an operator undid")
	case was != operation.Running && was != operation.Unknown:
		isTrue = false
	case status == operation.Succeeded:
		isTrue = !unfinished && p.undone == nil
	case hadNoEffect(status):
		isTrue = p.stands == nil && p.undone == nil
	case status == operation.Undone:
		isTrue = p.stands == nil && p.undone != nil
	case status == operation.PartlyDone:
		isTrue = w.checkStop(p, r)
		w.wantNotice(op, operation.BecamePartlyDone)
	case status == operation.Unknown:
		w.wantNotice(op, operation.BecameUnknown)
	default:
		a := w.attemptUnder(w.newest(op, r.tick, isIntent))
		isTrue = (r.stepStatus == "succeeded") == (a != nil && w.backend.hadEffect(a.id)) && (r.stepStatus == "skipped") == w.wasSkipped(r)
	}
	if !isTrue {
		w.breaks(trueStatuses, "record %d has %s as %s %s, where %v stand and %v are undone", r.Seq, op, status, r.stepStatus, p.stands, p.undone)
	}
	if was == operation.Unknown && status != operation.Unknown {
		what, how := "a step", r.Reason
		if p.call.moveIn(r).undo {
			what = "an undo"
		}
		if r.Event == chain.Resolved {
			how = byOperator
		}
		w.seen[what+" settled "+how]++
	}
}

// checkStop reports whether a task is partly done. It also wants a cause for that.
func (w *world) checkStop(p taskState, r recorded) bool {
	op, back := r.OperationID, w.isGoingBack(r.OperationID, r.tick)
	due, found := p.next(back)
	edited := func(v edit) bool { return !p.call.behavesAsIn(v, w.catalogs[v][p.call.name]) }
	switch {
	case !found:
		w.seen["a task stopped with nothing left to undo"]++
		return back && p.stands != nil
	case w.hasFailed(op, r.tick, due):
		w.sees(back, "a task stopped by a failed undo")
		w.sees(!back, "a task stopped by a failed step")
	case w.isLost(op, due.needs(), r.tick):
		w.seen["a task stopped by a lost reply"]++
	case slices.ContainsFunc(w.versions, edited):
		w.seen["a task stopped by an edit"]++
	default:
		w.breaks(notHeldBack, "%s stopped before %q without cause", op, due)
	}
	return p.stands != nil
}

func (w *world) wantNotice(op string, kind operation.NoticeKind) {
	if !slices.ContainsFunc(w.notices, func(n operation.Notice) bool { return n.OperationID == op && n.Kind == kind }) {
		w.breaks(trueNotices, "nobody had the notice %s of %s", kind, op)
	}
}
