package faults

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

// approvals goes by the forms that people posted, and not by what the chain says of them.
func (c *checker) approvals() {
	spentBy := map[string]string{}
	for id, trail := range c.Operations {
		intent := trail.intent()
		if !c.callOf(id).Gated || intent.Time.IsZero() {
			continue
		}
		refusedIt := func(d Decision) bool { return d.Choice != Approve && d.Status == harness.DecisionTaken }
		switch request := intent.Request; {
		case !c.mayHaveDecided(request, Approve, intent.Time) || c.callBehind(c.Requests[request]).Item != c.callOf(id).Item:
			c.report(Approved, "nobody had approved %+v: %+v", trail, c.decided[request])
		case slices.ContainsFunc(c.decided[request], refusedIt):
			c.report(Approved, "%+v ran in spite of %+v", trail, c.decided[request])
		case spentBy[request] != "":
			c.report(Approved, "%s ran both %s and %s", request, spentBy[request], id)
		}
		spentBy[intent.Request] = id
	}

	// A denial stands for new keys too, until the tool is edited.
	type binding struct{ item, toolDigest string }
	bindingOf := func(request Trail) binding { return binding{c.callBehind(request).Item, request[0].ToolDigest} }
	denials := map[binding]Record{}
	for id, trail := range c.Requests {
		if trail.Status() == "approved" && spentBy[id] == "" {
			c.report(Approved, "%+v neither ran nor was closed", trail)
		} else if trail.Status() == "denied" {
			denials[bindingOf(trail)] = trail.Last()
		}
	}
	for _, trail := range c.Requests {
		if denial, denied := denials[bindingOf(trail)]; denied && denial.Seq < trail[0].Seq {
			c.report(Approved, "%+v asks again after %+v", trail, denial)
		}
	}
}

func (c *checker) mayHaveDecided(request string, choice Choice, by time.Time) bool {
	return slices.ContainsFunc(c.decided[request], func(d Decision) bool {
		return d.Choice == choice && d.Sent.Before(by) && d.Status != harness.DecisionRefused
	})
}

// pauses looks at intents and resends, since other rules hold each effect to one of those.
func (c *checker) pauses() {
	if want := strings.TrimSpace(strings.Repeat("paused resumed ", len(c.Pauses))); c.PauseRecords.Statuses() != want {
		c.report(NotUnderAPause, "%d pauses have the records %+v", len(c.Pauses), c.PauseRecords)
		return
	}
	for id, trail := range c.Operations {
		resends := 0
		for _, r := range trail {
			// After an odd number of those records, a pause is in force.
			before := sort.Search(len(c.PauseRecords), func(i int) bool { return c.PauseRecords[i].Seq > r.Seq })
			if sends := r.Event == "intent" || r.State.Resends > resends; sends && before%2 == 1 && c.Pauses[before/2].covers(c.callOf(id)) {
				c.report(NotUnderAPause, "%+v came under %+v", r, c.Pauses[before/2])
			}
			resends = r.State.Resends
		}
	}
}

func (c *checker) mayHaveBeenPaused(a Answer) bool {
	first := sort.Search(len(c.Pauses), func(i int) bool { return c.Pauses[i].Lifted.After(a.Sent) })
	for _, p := range c.Pauses[first:] {
		if p.Asked.After(a.Received) {
			break
		}
		if p.covers(a.Call) {
			return true
		}
	}
	return false
}

// erasures lets a customer's earlier records stay only if the command listed them, and lets no retry show one.
func (c *checker) erasures() {
	takes := func(e Erasure, r Record) bool {
		isItsWrite := func(operation string) bool {
			return operation == r.Operation || (r.Request != "" && c.Operations[operation].intent().Request == r.Request)
		}
		return r.Seq <= e.Through && !slices.Contains(e.WaitingRequests, r.Request) && !slices.ContainsFunc(e.OpenOperations, isItsWrite)
	}
	for _, e := range c.Erasures {
		for _, r := range c.About[e.Customer] {
			if takes(e, r) {
				c.report(Erased, "%+v still names its customer after %+v", r, e)
			}
		}
	}
	for _, a := range c.Answers {
		for _, e := range c.erased[a.Call.Customer] {
			if last := c.Operations[a.Operation].Last(); last.Seq > 0 && a.Sent.After(e.Ended) && takes(e, last) && strings.Contains(string(a.Text), customerName) {
				c.report(Erased, "%s, after %+v", a, e)
			}
		}
	}
}
