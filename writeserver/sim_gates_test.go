package writeserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
)

var gateCodes = []tool.Code{tool.OverBudget, tool.ConfirmationRequired, tool.ApprovalRequired, tool.ApprovalDenied, tool.Stale}

// permission is a confirmation, or a request for approval.
type permission struct {
	id string
	// call asked for it, with this preview.
	call    *simCall
	preview int
	// asked and decided are a request's records. decided has no tick until there is one.
	asked, decided recorded
	// meant is what those who may decide it have tried to say.
	meant []string
}

func (p *permission) hasExpired(now time.Time) bool {
	return p.asked.tick > 0 && now.Sub(p.asked.Time) >= p.call.tool.Approval.Expires
}

func (p *permission) wasDecided(as approval.Status, by int64) bool {
	return p.decided.Status == string(as) && p.decided.tick < by
}

func (w *world) permission(id string) *permission {
	if i := slices.IndexFunc(w.permissions, func(p *permission) bool { return p.id == id }); i >= 0 {
		return w.permissions[i]
	}
	return nil
}

// observeApproval takes a request or a decision from the chain. Up to two people answer a request.
func (w *world) observeApproval(r recorded, by *simCall) {
	if p := w.permission(r.ApprovalID); p != nil {
		if p.decided.tick > 0 || !slices.Contains(p.meant, r.Status) || p.hasExpired(r.Time) {
			w.breaks(permitted, "%s was %s twice, too late, or by nobody who may", p.id, r.Status)
		}
		p.decided = r
		return
	}
	p := &permission{id: r.ApprovalID, call: by, preview: by.preview, asked: r}
	w.permissions = append(w.permissions, p)
	for i := range pick(w.dice(p.id), 1, 1, 2) {
		w.start(func() { w.decide(p, fmt.Sprint("approver", i)) })
	}
}

// decide acts as an approver does, or as someone who would like to be one.
func (w *world) decide(p *permission, name string) {
	d, person, status := w.dice(p.id, name), tool.Caller{Issuer: simIssuer, Subject: name, Groups: []string{"finance"}}, approval.Approved
	w.sleep(upTo(d, 20*time.Millisecond))
	mayDecide := true
	if p.call.caller != lastCaller {
		switch d.IntN(12) {
		case 0:
			person.Subject, mayDecide = p.call.caller, false
		case 1:
			person.Groups, mayDecide = nil, false
		case 2:
			status = approval.Denied
		case 3:
			w.sleep(upTo(d, 2*p.call.tool.Approval.Expires))
		}
	}
	if mayDecide {
		p.meant = append(p.meant, string(status))
	}
	r := pick(d, w.replicas...)
	queue, version := r.approvals, r.version
	var err error
	w.unlocked(func() {
		err = queue.Decide(context.Background(), p.id, person, status == approval.Approved, "I say so.")
	})
	now := w.note("%s on %s has %s %s: %v", person.Subject, r.name, status, p.id, err)
	_, isRefusal := errors.AsType[approval.Refusal](err)
	switch behaves := p.call.behavesAsIn(version, queue.Tools[p.call.name]); {
	case err == nil && !behaves:
		w.breaks(permitted, "%s was decided for a tool that has changed", p.id)
	case !isRefusal && !errors.Is(err, approval.ErrNotFound):
	case !mayDecide:
		w.seen["a decision by someone who may not"]++
	case behaves && p.decided.tick == 0 && !p.hasExpired(r.now()) && w.newestRequest(p.call, now.tick, nil) == p:
		w.breaks(notHeldBack, "%s could not be decided: %v", p.id, err)
	}
}

// newestRequest returns the last request for the call before a tick, leaving out one call's own.
func (w *world) newestRequest(c *simCall, before int64, butBy *simCall) *permission {
	for _, p := range slices.Backward(w.permissions) {
		if p.asked.tick > 0 && p.asked.tick < before && p.call != butBy && c.asksAs(p.call) {
			return p
		}
	}
	return nil
}

// spentOn returns the permission that an intent used up, or nil.
func (w *world) spentOn(intent recorded) *permission {
	if c := w.owners[intent.OperationID]; c.tool.Confirm {
		return w.permission(c.confirmation)
	}
	return w.permission(intent.ApprovalID)
}

func (w *world) wasSpent(p *permission, before int64) bool {
	return slices.ContainsFunc(w.records, func(r recorded) bool { return r.Event == chain.Intent && r.tick < before && w.spentOn(r) == p })
}

// checkGates holds an intent, and its effect, to its tool's gates.
func (w *world) checkGates(intent recorded) {
	c, p := w.owners[intent.OperationID], w.spentOn(intent)
	for _, b := range c.tool.Budgets {
		counted, all := w.charged(c, b, intent.tick, intent.tick, intent.Time, nil)
		if !fits(b, counted, c) {
			w.breaks(withinBudget, "%s is over %s", intent.OperationID, b.Max)
		}
		w.sees(!fits(b, all, c), "a budget with room again")
	}
	shown := c.preview
	if c.tool.Confirm || c.needsApproval() {
		if p == nil || !c.asksAs(p.call) || w.wasSpent(p, intent.tick) || p.hasExpired(intent.Time) ||
			(!c.tool.Confirm && !p.wasDecided(approval.Approved, intent.tick)) {
			w.breaks(permitted, "%s has no good confirmation or approval", intent.OperationID)
			return
		}
		shown = p.preview
		w.sees(c.version != p.call.version && c.tool.Confirm, "a confirmation that outlived a rewording")
		w.sees(c.version != p.call.version && !c.tool.Confirm, "an approval that outlived a rewording")
		w.sees(c.version.has(readsToken) && !slices.Equal(c.groups, p.call.groups), "a permission that outlived a refresh")
	}
	if e := w.effectOf(intent.OperationID); e != nil && (shown != c.preview || w.effectsOn(c, e.began.tick) != w.effectsOn(c, c.previewed)) {
		w.breaks(asPreviewed, "%s was shown %d changes, and acted on others", e.op, shown)
	}
}

// charged returns the calls that may count against the call's budget between two ticks, and all that ever did.
// A write counts from its intent until `per` after it ends, unless it is known to have had no effect.
func (w *world) charged(c *simCall, b catalog.Budget, from, to int64, now time.Time, slack func(end recorded) time.Duration) (counted, all []*simCall) {
	for _, r := range w.records {
		other := w.owners[r.OperationID]
		if r.Event != chain.Intent || r.tick >= to || other.name != c.name || (!b.ByAll && other.caller != c.caller) {
			continue
		}
		all = append(all, other)
		end, per := w.endOf(r.OperationID), b.Per
		if slack != nil {
			per += slack(end)
		}
		givenBack := w.effectOf(r.OperationID) == nil && hadNoEffect(w.statusAt(r.OperationID, from))
		if !givenBack && (end.tick == 0 || end.tick > from || now.Sub(end.Time) < per) {
			counted = append(counted, other)
		}
	}
	return counted, all
}

func fits(b catalog.Budget, calls []*simCall, c *simCall) bool {
	left, _ := strconv.Atoi(string(b.Max))
	for _, other := range calls {
		left -= other.charge(b)
	}
	return c.charge(b) <= left
}

// mayBeOverBudget lets a charge be dated by the fastest clock, since a total's time never goes back.
func (w *world) mayBeOverBudget(c *simCall) bool {
	return slices.ContainsFunc(c.tool.Budgets, func(b catalog.Budget) bool {
		counted, _ := w.charged(c, b, c.began.tick, c.ended.tick, c.began.at.Add(c.offset), func(end recorded) time.Duration {
			return w.operator.offset - end.offset + time.Microsecond
		})
		w.sees(slices.ContainsFunc(counted, func(other *simCall) bool { return (c.version ^ other.version).has(respaced) && b.Sum != nil }), "a budget that outlived a respacing")
		return !fits(b, counted, c)
	})
}

// isTrueOfGates reports whether a gate had cause for its refusal.
func (w *world) isTrueOfGates(c *simCall) bool {
	p, a := w.permission(c.confirmation), c.answer
	if !c.tool.Confirm {
		p = w.newestRequest(c, c.ended.tick, c)
	}
	state := w.stateAt(c, c.began.tick)
	moved, has := state != w.stateAt(c, c.ended.tick), p != nil && c.asksAs(p.call)
	spent, expired := has && w.wasSpent(p, c.ended.tick), has && p.hasExpired(c.ended.at.Add(c.offset))
	// stands is set if nothing ended the permission before the call was over.
	stands := has && !spent && !expired && !moved && p.preview == state && p.asked.tick < c.began.tick
	w.sees(spent, "a permission that was used up")
	w.sees(expired, "a request that had expired")
	w.sees(has && p.preview != state, "a permission for an older preview")
	w.sees(slices.ContainsFunc(w.permissions, func(old *permission) bool {
		return old.call.name == c.name && old.call.caller == c.caller && old.call.simArguments == c.simArguments && !old.call.behavesAsIn(c.version, c.tool)
	}), "a permission that an edit ended")
	switch a.Code {
	case tool.OverBudget:
		return w.mayBeOverBudget(c)
	case tool.ConfirmationRequired:
		return c.tool.Confirm && !stands
	case tool.ApprovalRequired:
		return c.needsApproval() && (!stands || (a.ApprovalID == p.id && (p.decided.tick == 0 || p.decided.tick > c.began.tick)))
	case tool.ApprovalDenied:
		denied := w.permission(a.ApprovalID)
		return denied != nil && c.asksAs(denied.call) && denied.wasDecided(approval.Denied, c.ended.tick) && !denied.hasExpired(c.began.at.Add(c.offset))
	default:
		return moved || (has && !stands)
	}
}
