package writeserver

import (
	"slices"

	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

func (w *world) checkTaskAnswer(c *simCall) {
	a, first := c.answer, w.owners[c.answer.Op]
	// An answer about a task is true if it was so at some time during the call.
	was := func(status operation.Status, fits func(recorded) bool) bool {
		atFirst := w.newest(a.Op, c.began.tick, anyRecord)
		return w.newest(a.Op, c.ended.tick, func(r recorded) bool { return r.tick >= atFirst.tick && r.Status == string(status) && fits(r) }).tick > 0
	}
	var isTrue bool
	switch {
	case a.Code == "":
		isTrue = first != nil && w.isSameAsTask(c, a.Op) && a.Deduplicated != (first == c || c.drove.tick > 0 || w.mayHaveTakenUp(c)) &&
			(was(operation.Succeeded, anyRecord) || (!a.Deduplicated && w.isFinished(a.Op, c.ended.tick))) && w.checkTaskResult(c, first)
	case a.Done != nil || a.Undone != nil:
		isTrue = was(a.Status, func(r recorded) bool { return w.fitsDetails(a, r) }) && w.checkAdvice(c, first)
		isTrue = isTrue && (a.Code == tool.PartlyDone) == (a.Status == operation.PartlyDone) && (a.Code == tool.OutcomeUnknown) == (a.Status == operation.Unknown)
		w.sees(a.Status == operation.Undone && a.Code != tool.Undone, "a step's error, with what was undone")
	case a.Code == tool.PartlyDone:
		isTrue = was(operation.PartlyDone, anyRecord) && (!w.isSameAsTask(c, a.Op) || c.isSeparate(first))
	case a.Code == tool.DuplicateSuspected:
		isTrue = was(operation.Succeeded, anyRecord) && w.relationOf(c, &simEffect{op: a.Op, call: first}) >= alike
	case a.Code == tool.Busy:
		isTrue = slices.ContainsFunc(w.calls, func(other *simCall) bool {
			return other != c && other.began.tick < c.ended.tick && (c.sharesALock(other) || c.relationTo(other) == otherTenant || other.hasKey(c.caller, c.key))
		})
	case slices.Contains(gateCodes, a.Code):
		if isTrue = true; !w.isTrueOfGates(c) {
			w.breaks(notHeldBack, "%s was told %s", c.ref, a.kind())
		}
	case a.Code == tool.Unavailable, a.Code == tool.Timeout, a.Code == tool.Rejected:
		isTrue = w.troubled
	default:
		isTrue = slices.Contains([]tool.Code{tool.KeyConflict, tool.InProgress, tool.OutcomeUnknown, tool.DependencyFailed, tool.InvalidArguments}, a.Code)
	}
	if !isTrue {
		w.breaks(trueAnswers, "%s was told %+v %+v", c.ref, *a, a.Result)
	}
	if first != nil && first != c && c.isSame(first) {
		w.seeRetry(c, first)
	}
	// Any other answer says that the call did nothing.
	mayHaveActed := a.Code == "" || a.Code == tool.OutcomeUnknown || a.Code == tool.InProgress || a.Done != nil || a.Undone != nil
	acted := func(e *simEffect) bool { return e.call == c || w.attempt(e.op).intent.tick == c.drove.tick }
	if (!mayHaveActed || (c.drove.tick > 0 && a.Op != c.drove.OperationID)) && slices.ContainsFunc(w.backend.effects, acted) {
		w.breaks(trueAnswers, "%s was told %s, and had an effect", c.ref, a.kind())
	}
}

// mayHaveTakenUp is for a call that recorded an intent, and left it to a resend.
func (w *world) mayHaveTakenUp(c *simCall) bool {
	return !c.answer.Deduplicated && w.newest(c.answer.Op, c.ended.tick, func(r recorded) bool {
		return isIntent(r) && r.tick > c.began.tick && w.statusAt(r.OperationID, r.tick) == operation.PartlyDone
	}).tick > 0
}

func (w *world) isFinished(op string, tick int64) bool {
	p := w.taskAt(op, tick, recorded{})
	_, unfinished := p.next(false)
	return !unfinished && p.undone == nil
}

// checkTaskResult lets a result be lost, but never be wrong or another's.
func (w *world) checkTaskResult(c, first *simCall) bool {
	op, result := c.answer.Op, c.answer.Result
	switch {
	case result == nil:
		return false
	case result.Op == "":
		return result.Hint != "" && (w.troubled || !c.maySee(first) || w.operator.closed[op] != nil)
	case shownReply[c.name] != "":
		if w.seen["a result with an earlier reply"]++; result.Reply != w.replyOf(op, shownReply[c.name]) {
			w.breaks(trueReplies, "%s was shown the reply %q", c.ref, result.Reply)
		}
	}
	return result.Op == op && c.maySee(first)
}

// fitsDetails reports whether an error's details are the backend's truth as of one record.
func (w *world) fitsDetails(a *simAnswer, r recorded) bool {
	op := r.OperationID
	var unknown recorded
	if a.Status == operation.Unknown {
		unknown = w.newest(op, r.tick, isIntent)
	}
	p := w.taskAt(op, r.tick, unknown)
	names := func(steps ...simStep) (names []string) {
		for _, s := range simTasks[p.call.name] {
			if slices.Contains(steps, s) {
				names = append(names, s.name)
			}
		}
		return names
	}
	done, undone := names(p.stands...), names(p.undone...)
	if a.Status == operation.Undone { // An operator who closed it has undone the rest.
		done, undone = nil, names(slices.Concat(p.stands, p.undone)...)
	}
	// failed names the step whose last attempt failed, and undo_failed the undo.
	var failed, undoFailed string
	for _, s := range simTasks[p.call.name] {
		if w.isFailure(w.newest(op, r.tick+1, func(r recorded) bool { return r.Step == s.name })) {
			failed = s.name
		}
		if w.hasFailed(op, r.tick, simMove{s, true}) && a.Status != operation.Undone {
			undoFailed = s.name
		}
	}
	return slices.Equal(a.Done, done) && slices.Equal(a.Undone, undone) && a.Unknown == unknown.Step && a.Failed == failed && a.UndoFailed == undoFailed
}

// checkAdvice wants the same call to take up a task that waited for it all along, and not to be advised where it cannot work.
func (w *world) checkAdvice(c, first *simCall) bool {
	op, a := c.answer.Op, c.answer
	last := w.newest(op, c.ended.tick, anyRecord)
	if a.Status != operation.PartlyDone || last.tick > c.began.tick {
		return w.isSameAsTask(c, op) && (a.Status != operation.Undone || a.Retry != tool.SameCall || c.key == "")
	}
	back := w.isGoingBack(op, last.tick)
	due, found := w.taskAt(op, last.tick, recorded{}).next(back)
	mayGoOn := found && (!back || !w.hasFailed(op, last.tick, due)) && !w.isLost(op, due.needs(), last.tick)
	w.sees(mayGoOn && !c.maySee(first), "a task kept from another customer")
	if mayGoOn && first.behavesAsIn(c.version, c.tool) && c.maySee(first) && c.runs == nil {
		w.breaks(notHeldBack, "%s did not take up %s", c.ref, op)
	}
	return w.isSameAsTask(c, op) && (a.Retry != tool.SameCall || (mayGoOn && c.maySee(first)))
}
