package faults

import (
	"slices"
	"time"
)

// clockStep is the coarsest clock of any backend.
const clockStep = time.Millisecond

// lie says what is untrue in an answer, or returns "".
func (c *checker) lie(a Answer) string {
	caused := c.began[a.Trace]
	switch a.Code {
	case NoAnswer:
		return ""
	case Malformed:
		return "that is no tool's answer"
	case Succeeded:
		// Any call may have finished a task that was partly done.
		if began := slices.Contains(caused, a.Operation); a.Deduplicated == began && (began || !c.Operations[a.Operation].Has("partly_done")) {
			return "deduplicated is wrong"
		}
		if item := a.Text.Get("result.item").Text(); item != "" && item != a.Call.Item {
			return "the result is another call's"
		}
		return c.unlessDone(a)
	case "outcome_unknown":
		if c.callOf(a.Operation).Item != a.Call.Item {
			return "that operation is another call's"
		}
		return c.unlessSteps(a)
	}
	// Of the other errors, only those that name the request's own operation, as running or by its steps, allow an effect.
	if len(caused) > 0 && (!slices.Equal(caused, []string{a.Operation}) || (a.Code != "in_progress" && !tellsOfSteps(a))) {
		return "the call took effect"
	}
	switch holder := c.callOf(a.Operation); {
	case a.Code == "duplicate_suspected":
		return c.unlessDone(a)
	case a.Code == "key_conflict" && (holder.Caller != a.Call.Caller || holder.Customer != a.Call.Customer || holder.Item == a.Call.Item):
		return "that operation is not a different call of this caller"
	case a.Request != "" && c.callBehind(c.Requests[a.Request]).Item != a.Call.Item:
		return "that request is another call's"
	case a.Code == "approval_denied" && !c.mayHaveDecided(a.Request, Deny, a.Received):
		return "nobody had denied it"
	case a.Code == "paused" && !c.mayHaveBeenPaused(a):
		return "no pause covered it"
	default:
		return c.unlessSteps(a)
	}
}

// unlessDone objects unless the answer's operation is the same call, and had taken effect by then.
func (c *checker) unlessDone(a Answer) string {
	if !c.doneBy(a.Operation, a.Received) || c.effectsOf[a.Operation][0].Item != a.Call.Item {
		return "the backend had no such effect"
	}
	return ""
}

func tellsOfSteps(a Answer) bool {
	return a.Text.Get("error.details.done") != "" || a.Text.Get("error.details.undone") != ""
}

// unlessSteps objects unless the steps that an error lists were done, or undone, by then.
func (c *checker) unlessSteps(a Answer) string {
	if !a.Call.Backend.IsTask() || a.Operation == "" {
		return ""
	}
	details := a.Text.Get("error.details")
	for list, prefix := range map[string]string{"done": "", "undone": undoOf} {
		for _, step := range details.Get(list).List() {
			if !c.endedBy(a.Operation, a.Received, prefix+step.Text()) && !c.Operations[a.Operation].closedByHand() {
				return step.Text() + " was not " + list
			}
		}
	}
	return ""
}
