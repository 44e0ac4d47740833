package writeserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

var gateCodes = []tool.Code{tool.OverBudget, tool.ConfirmationRequired, tool.ApprovalRequired, tool.ApprovalDenied, tool.Stale}

// permission is a confirmation, or a request for approval.
type permission struct {
	id string
	// call asked for it, with this preview.
	call    *simCall
	preview int
	// asked, decided and ended are a request's records, with no tick until there is one.
	// decided is a denial or the last approval, and ended a withdrawal or a write's refusal.
	asked, decided, ended recorded
	approvers             []string
	// meant is what those who may decide or withdraw it have tried to say.
	meant []string
}

func (p *permission) expires() time.Time { return p.asked.Time.Add(p.call.tool.Approval.Expires) }

func (p *permission) hasExpired(now time.Time) bool {
	return p.asked.tick > 0 && !now.Before(p.expires())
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

// observeApproval takes a request, or what became of one, from the chain. A person more than it needs may answer a request.
func (w *world) observeApproval(r recorded, by *simCall) {
	if p := w.permission(r.ApprovalID); p != nil {
		w.observeChange(p, r)
		return
	}
	p, d := &permission{id: r.ApprovalID, call: by, preview: by.preview, asked: r}, w.dice(r.ApprovalID)
	w.permissions = append(w.permissions, p)
	for i := range by.tool.Approval.Count + pick(d, 0, 0, 1) {
		w.start(func() { w.decide(p, fmt.Sprint("approver", i)) })
	}
	if by.caller != lastCaller && d.IntN(6) == 0 {
		w.start(func() { w.withdraw(p) })
	}
}

func (w *world) observeChange(p *permission, r recorded) {
	w.seen["a request that is "+r.Status]++
	if p.ended.tick > 0 || w.wasSpent(p, r.tick) || p.wasDecided(approval.Denied, r.tick) {
		w.breaks(permitted, "%s was %s once it was over", p.id, r.Status)
	}
	switch status := approval.Status(r.Status); status {
	case approval.Withdrawn:
		if p.ended = r; !slices.Contains(p.meant, r.Status) {
			w.breaks(permitted, "%s was withdrawn by nobody", p.id)
		}
	case approval.NotRun:
		refused := func(c *simCall) bool { return c.runs == p && c.ended.tick > 0 }
		edited := func(v edit) bool { return !p.call.behavesAsIn(v, w.catalogs[v][p.call.name]) }
		hasCause := p.hasExpired(r.Time) || slices.ContainsFunc(w.versions, edited) || slices.ContainsFunc(w.calls, refused)
		if p.ended = r; !p.wasDecided(approval.Approved, r.tick) || !hasCause {
			w.breaks(notHeldBack, "%s was given up without cause", p.id)
		}
	default:
		who := approval.ApproverOf(r.Record).Subject
		if p.decided.tick > 0 || slices.Contains(p.approvers, who) || !slices.Contains(p.meant, who) || p.hasExpired(r.Time) {
			w.breaks(permitted, "%s was %s twice, too late, or by nobody who may", p.id, r.Status)
		}
		if p.approvers = append(p.approvers, who); status != approval.Denied && (status == approval.Approved) != (len(p.approvers) == p.call.tool.Approval.Count) {
			w.breaks(permitted, "%s is %s by %v", p.id, status, p.approvers)
		}
		if status != approval.PartlyApproved {
			p.decided = r
		}
	}
}

// isDue reports whether a request is approved, and has been neither started, ended nor replaced.
func (w *world) isDue(p *permission) bool {
	return p.wasDecided(approval.Approved, math.MaxInt64) && p.ended.tick == 0 && !w.wasSpent(p, math.MaxInt64) && w.newestRequest(p.call, math.MaxInt64, nil) == p
}

// lend gives the runner the replica's current version. Each run is a call like any other, which nobody waits for.
func (r *replica) lend(use func(*approval.Queue, approval.Execute)) {
	r.mu.Lock()
	queue, e, version := r.approvals, r.executor, r.version
	r.mu.Unlock()
	use(queue, func(ctx context.Context, cmd operation.Command) (tool.Result, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		p := r.permission(cmd.Approval)
		c := &simCall{
			simRequest: p.call.simRequest, ref: fmt.Sprint("c", len(r.calls)), groups: p.call.groups, email: p.call.email,
			version: version, tool: e.tools[p.call.name], offset: r.offset, runs: p,
		}
		r.calls, cmd.Reference = append(r.calls, c), c.ref
		c.began = r.note("%s on %s runs %s: %s", c.ref, r.name, p.id, c)
		r.sees(p.decided.offset != r.offset, "an approved write that another replica tried")
		return tool.Result{}, r.execute(context.WithValue(ctx, callKey{}, c), r, e, c, cmd)
	})
}

// withdraw comes at about the time of the approval.
func (w *world) withdraw(p *permission) {
	d := w.dice(p.id, "withdraw")
	w.sleep(upTo(d, 50*time.Millisecond))
	p.meant = append(p.meant, string(approval.Withdrawn))
	queue := pick(d, w.replicas...).approvals
	var err error
	w.unlocked(func() {
		err = queue.Withdraw(context.Background(), p.id, tool.Caller{Issuer: simIssuer, Subject: p.call.caller})
	})
	w.note("%s withdraws %s: %v", p.call.caller, p.id, err)
	if err == nil && p.ended.Status != string(approval.Withdrawn) {
		w.breaks(trueAnswers, "%s is said to be withdrawn", p.id)
	}
	w.sees(err == nil && p.decided.tick > 0, "a withdrawal after the approval")
	w.sees(err != nil && w.wasSpent(p, math.MaxInt64), "a withdrawal that came too late")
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
		p.meant = append(p.meant, name)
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
	case behaves && p.decided.tick == 0 && p.ended.tick == 0 && !p.hasExpired(r.now()) && w.newestRequest(p.call, now.tick, nil) == p:
		w.breaks(notHeldBack, "%s could not be decided: %v", p.id, err)
	}
}

// newestRequest returns the last request for the call before a tick, leaving out one call's own.
func (w *world) newestRequest(c *simCall, before int64, butBy *simCall) *permission {
	for _, p := range slices.Backward(w.permissions) {
		if p.asked.tick > 0 && p.asked.tick < before && p.call != butBy && c.asksAs(p.call) && c.requestKey() == p.call.requestKey() {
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
			(!c.tool.Confirm && (c.runs != p || p.ended.tick > 0 || !p.wasDecided(approval.Approved, intent.tick))) {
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
// A write counts once, from its first intent until `per` after it first stops running, unless it is known to have had no effect.
func (w *world) charged(c *simCall, b catalog.Budget, from, to int64, now time.Time, slack func(end recorded) time.Duration) (counted, all []*simCall) {
	for _, r := range w.records {
		other := w.owners[r.OperationID]
		if r.Event != chain.Intent || r.tick >= to || w.intentOf(r.OperationID).tick != r.tick || other.name != c.name || (!b.ByAll && other.caller != c.caller) {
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
		p = cmp.Or(c.runs, w.newestRequest(c, c.ended.tick, c))
	}
	state := w.stateAt(c, c.began.tick)
	moved, has := state != w.stateAt(c, c.ended.tick), p != nil && c.asksAs(p.call)
	spent, expired := has && w.wasSpent(p, c.ended.tick), has && p.hasExpired(c.ended.at.Add(c.offset))
	// stands is set if nothing ended the permission before the call was over.
	stands := has && !spent && !expired && !moved && p.preview == state && p.asked.tick < c.began.tick &&
		(p.ended.tick == 0 || p.ended.tick > c.ended.tick) && (c.runs == nil || w.newestRequest(c, c.ended.tick, nil) == p)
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
		return c.needsApproval() && c.runs == nil && (!stands || (a.ApprovalID == p.id && (p.decided.tick == 0 || p.decided.tick > c.began.tick)))
	case tool.ApprovalDenied:
		denied := w.permission(a.ApprovalID)
		return denied != nil && c.asksAs(denied.call) && denied.wasDecided(approval.Denied, c.ended.tick) && !denied.hasExpired(c.began.at.Add(c.offset))
	default:
		return moved || (has && !stands)
	}
}
