package writeserver

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// rule is a promise that every schedule must keep.
type rule string

const (
	oncePerOperation rule = "no operation has two effects"
	oncePerKey       rule = "no key has two effects"
	oncePerWindow    rule = "no fingerprint has two effects in its window"
	onceWhileOpen    rule = "no call is sent again while its outcome is open"
	intentFirst      rule = "no effect lacks an earlier intent"
	locksExclude     rule = "no two holders of a lock overlap"
	afterHolds       rule = "no effect comes before the one named in after"
	sentAsAsked      rule = "what is sent is what was asked for"
	withinBudget     rule = "no budget is overspent"
	permitted        rule = "no write lacks its own confirmation or approval"
	asPreviewed      rule = "each effect acts on what its preview showed"
	notHeldBack      rule = "nothing is held back without cause"
	trueStatuses     rule = "each status in the chain is true"
	trueAnswers      rule = "each answer is true"
	trueNotices      rule = "each unknown is announced, and no truth is contradicted"
	onRecord         rule = "each call is on record, masked"
	recovers         rule = "writes succeed afterwards"
	neverEdited      rule = "nothing is sent under an edited tool"
	fitsTheModel     rule = "the history is linearizable"
)

func (w *world) checkRules() {
	for i, e := range w.backend.effects {
		for _, earlier := range w.backend.effects[:i] {
			w.checkPair(earlier, e)
		}
		w.checkOrder(e, w.backend.effects[:i])
	}
	for _, r := range w.records {
		if w.checkRecord(r); r.Event == chain.Intent {
			w.checkGates(r)
		}
	}
	for _, c := range w.calls {
		if c.answer != nil {
			w.checkAnswer(c)
		}
		if !w.troubled && !slices.ContainsFunc(w.records, func(r recorded) bool { return r.Reference == c.ref }) {
			w.breaks(onRecord, "%s left no record", c.ref)
		}
	}
	for _, n := range w.notices {
		if n.Kind == operation.Contradicted {
			w.breaks(trueNotices, "%s is said to be contradicted", n.OperationID)
		}
	}
}

func (w *world) checkPair(first, second *simEffect) {
	if first.op == second.op {
		w.breaks(oncePerOperation, "%s had two", first.op)
	}
	if second.call.sharesALock(first.call) && first.ended.tick > second.began.tick {
		w.breaks(locksExclude, "%s began during %s", second.op, first.op)
	}
	if w.intentOf(second.op).tick < w.intentOf(first.op).tick {
		first, second = second, first
	}
	c, apart := second.call, second.began.at.Sub(first.ended.at)
	// A window is off by as much as the call's clock is ahead of the one that dated the first's success, or a later one like it.
	var ahead time.Duration
	for _, r := range w.records {
		if r.Status == string(operation.Succeeded) && r.tick > first.ended.tick && r.tick < w.intentOf(second.op).tick &&
			(r.OperationID == first.op || c.isAlike(w.owners[r.OperationID])) {
			ahead = max(ahead, c.offset-r.offset)
		}
	}
	within := func(window time.Duration) bool {
		w.sees(apart < window && apart+ahead >= window, "a window that a clock cut short")
		return apart < 0 || (window > 0 && apart+ahead < window)
	}
	w.sees(c.hasKey(first.call.caller, first.call.key) && c.customersDiffer(first.call), "one key for each of two customers")
	if c.shares(c.key, first.call) {
		if w.seen["an effect under a forgotten key"]++; within(simKeyTTL) {
			w.breaks(oncePerKey, "%s and %s are %s apart", first.op, second.op, apart)
		}
	}
	if !c.isAlike(first.call) {
		twins := c.name == first.call.name && c.caller == first.call.caller && c.hasArgumentsOf(first.call) && apart < c.windowOf(first.call)
		w.sees(twins && c.tenantsDiffer(first.call), "one call for each of two tenants")
		w.sees(twins && c.customersDiffer(first.call), "one call for each of two customers")
		return
	}
	if status := w.statusAt(first.op, w.intentOf(second.op).tick); status == operation.Unknown || (status == operation.Running && !c.isSeparate(first.call)) {
		w.breaks(onceWhileOpen, "%s began while %s was %s", second.op, first.op, status)
	}
	if c.isSeparate(first.call) {
		return
	}
	window := c.windowOf(first.call)
	if c.repeatOf != "" {
		window = 0 // Even a deliberate repeat waits for the effect before it.
	}
	if w.sees(window > 0, "an effect after the window"); within(window) {
		w.breaks(oncePerWindow, "%s and %s are %s apart", first.op, second.op, apart)
	}
}

// find returns the first record that set the operation's status and fits, or a zero one.
func (w *world) find(op string, fits func(recorded) bool) recorded {
	for _, r := range w.records {
		if r.OperationID == op && setsStatus(r.Record) && fits(r) {
			return r
		}
	}
	return recorded{}
}

func (w *world) intentOf(op string) recorded {
	return w.find(op, func(r recorded) bool { return r.Event == chain.Intent })
}

// endOf returns the record by which the operation stopped running.
func (w *world) endOf(op string) recorded {
	return w.find(op, func(r recorded) bool { return r.Status != string(operation.Running) })
}

func (w *world) statusAt(op string, tick int64) (status operation.Status) {
	for _, r := range w.records {
		if r.OperationID == op && setsStatus(r.Record) && r.tick < tick {
			status = operation.Status(r.Status)
		}
	}
	return status
}

// checkOrder holds an effect to what its call names in repeat_of and in after.
func (w *world) checkOrder(e *simEffect, earlier []*simEffect) {
	c := e.call
	if c.repeatOf != "" {
		w.seen["an effect with repeat_of"]++
		latest := ""
		// Calls under different keys may overlap, so the latest is the last to be recorded.
		for _, r := range w.records {
			if r.OperationID == e.op {
				break
			}
			if setsStatus(r.Record) && r.Status == string(operation.Succeeded) && c.isAlike(w.owners[r.OperationID]) {
				latest = r.OperationID
			}
		}
		if latest != c.repeatOf {
			w.breaks(oncePerWindow, "%s repeats %s, but the latest is %q", e.op, c.repeatOf, latest)
		}
	}
	if c.after == "" {
		return
	}
	w.seen["an effect with after"]++
	for _, named := range w.calls {
		done := func(other *simEffect) bool {
			return w.relationOf(named, other) == same && other.ended.tick < e.began.tick
		}
		if named.hasKey(c.caller, c.after) && slices.ContainsFunc(earlier, done) {
			return
		}
	}
	w.breaks(afterHolds, "%s came before %s", e.op, c.after)
}

// effectOf returns the operation's effect, whenever it came, or nil.
func (w *world) effectOf(op string) *simEffect {
	if i := slices.IndexFunc(w.backend.effects, func(e *simEffect) bool { return e.op == op }); i >= 0 {
		return w.backend.effects[i]
	}
	return nil
}

func (w *world) checkRecord(r recorded) {
	if bytes.Contains(slices.Concat(r.Arguments, r.Result, r.State), []byte(sensitiveNote)) {
		w.breaks(onRecord, "record %d shows the sensitive note", r.Seq)
	}
	if !setsStatus(r.Record) && r.Event != chain.Replayed {
		return
	}
	switch e := w.effectOf(r.OperationID); operation.Status(r.Status) {
	case operation.Succeeded:
		if e == nil || e.ended.tick > r.tick {
			w.breaks(trueStatuses, "%s succeeded with no effect", r.OperationID)
		}
	case operation.Failed, operation.NotExecuted:
		if e != nil {
			w.breaks(trueStatuses, "%s is %s, and had an effect", r.OperationID, r.Status)
		}
	case operation.Unknown:
		if !slices.ContainsFunc(w.notices, func(n operation.Notice) bool {
			return n.OperationID == r.OperationID && n.Kind == operation.BecameUnknown
		}) {
			w.breaks(trueNotices, "nobody was told that %s is unknown", r.OperationID)
		}
	}
}

// isOwn reports whether the answer is about an operation that the call itself began.
func (w *world) isOwn(c *simCall) bool { return w.owners[c.answer.Op] == c }

func (w *world) checkAnswer(c *simCall) {
	a, e := c.answer, w.effectOf(c.answer.Op)
	done := e != nil && e.ended.tick < c.ended.tick
	var isTrue bool
	switch a.Code {
	case "":
		isTrue = done && w.relationOf(c, e) == same && a.Deduplicated != w.isOwn(c) && w.checkResult(c, e)
	case tool.DuplicateSuspected:
		isTrue = done && w.relationOf(c, e) >= alike && w.checkSuspicion(c, e)
	case tool.Busy:
		rival := func(other *simCall) bool {
			return other != c && other.began.tick < c.ended.tick && (c.sharesALock(other) || c.relationTo(other) == otherTenant)
		}
		isTrue = a.Op == "" && slices.ContainsFunc(w.calls, rival)
		w.sees(len(c.tool.Locks) == 0, "busy for another tenant's call")
	case tool.OverBudget, tool.ConfirmationRequired, tool.ApprovalRequired, tool.ApprovalDenied, tool.Stale:
		if isTrue = true; !w.isTrueOfGates(c) {
			w.breaks(notHeldBack, "%s was told %s", c.ref, a.kind())
		}
	case tool.Unavailable, tool.Timeout, tool.Rejected:
		isTrue = w.troubled
	case tool.KeyConflict, tool.InProgress, tool.OutcomeUnknown, tool.DependencyFailed, tool.InvalidArguments:
		isTrue = true // as far as the backend can tell; the model has more to say
	}
	if !isTrue {
		w.breaks(trueAnswers, "%s was told %s %s %+v", c.ref, a.kind(), a.Op, a.Result)
	}
	if earlier := w.owners[a.Op]; earlier != nil && earlier != c && c.isSame(earlier) {
		w.seeRetry(c, earlier)
	}
	// All but three answers say that the call did nothing.
	mayHaveActed := w.isOwn(c) && (a.Code == "" || a.Code == tool.OutcomeUnknown || a.Code == tool.InProgress)
	if !mayHaveActed && slices.ContainsFunc(w.backend.effects, func(e *simEffect) bool { return e.call == c }) {
		w.breaks(trueAnswers, "%s was told %s, and had an effect", c.ref, a.kind())
	}
}

func (w *world) seeRetry(c, earlier *simCall) {
	for _, e := range edits {
		w.sees((c.version &^ earlier.version).has(e.edit), "a retry once this is done: "+e.name)
		w.sees((earlier.version &^ c.version).has(e.edit), "a retry once this is undone: "+e.name)
	}
	w.sees((c.version&earlier.version).has(readsToken) && !slices.Equal(c.groups, earlier.groups), "a retry with other groups")
	w.sees(c.amount != earlier.amount, "a retry that spells out a default")
	w.sees(c.offset != earlier.offset, "a retry by another clock")
}

// relationOf allows for the replays that bound the call's key to the effect.
func (w *world) relationOf(c *simCall, e *simEffect) relation {
	closest := c.relationTo(e.call)
	for _, r := range w.records {
		if r.Event != chain.Replayed || r.OperationID != e.op {
			continue
		}
		for _, replay := range w.calls {
			if replay.ref == r.Reference && replay != c && replay.hasKey(c.caller, c.key) {
				closest = max(closest, c.relationThrough(replay, e.call))
			}
		}
	}
	return closest
}

// checkSuspicion wants the earlier result shown to its own caller, unless a later write has held the lock.
func (w *world) checkSuspicion(c *simCall, e *simEffect) bool {
	own := slices.IndexFunc(w.records, func(r recorded) bool { return r.OperationID == e.op })
	mayBeSuperseded := slices.ContainsFunc(w.records[own+1:], func(r recorded) bool {
		return r.Event == chain.Intent && r.tick < c.ended.tick && c.sharesALock(w.owners[r.OperationID])
	})
	isSuperseded := slices.ContainsFunc(w.backend.effects, func(later *simEffect) bool {
		return later.began.tick > e.ended.tick && later.began.tick < c.began.tick && c.sharesALock(later.call)
	})
	switch a := c.answer; {
	case a.Superseded:
		return mayBeSuperseded && a.Result == nil
	case isSuperseded:
		return false
	case c.caller != e.call.caller:
		return a.Result == nil
	default:
		return w.checkResult(c, e)
	}
}

// checkResult wants the effect's own result, which a fault may have left masked or lost.
func (w *world) checkResult(c *simCall, e *simEffect) bool {
	switch result := c.answer.Result; {
	case result == nil:
		return false
	case !c.maySee(e.call):
		w.sees(c.proof() != e.call.proof(), "a result kept from another customer")
		w.sees(c.tenantsDiffer(e.call), "a result kept from a token without the claim")
		return result.Op == "" && result.Hint != ""
	case result.Hint != "":
		return w.troubled && !strings.Contains(result.Hint, "shown only")
	case strings.HasPrefix(result.Note, "masked:"):
		w.seen["a reply from the chain"]++
		return result.Op == e.op && (w.troubled || c.ended.at.Sub(e.ended.at) > simKeyTTL)
	default:
		if result.Note != "" && !w.isOwn(c) {
			w.seen["a reply from Redis"]++
		}
		return result.Op == e.op && result.Note == e.call.note
	}
}
