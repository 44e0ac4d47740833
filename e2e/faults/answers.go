package faults

import (
	"slices"
	"time"
)

// clockStep is the coarsest clock of any backend.
const clockStep = time.Millisecond

// lie says what is untrue in an answer, or returns "".
func (c *checker) lie(a Answer) string {
	caused := c.causedBy(a)
	switch a.Code {
	case NoAnswer:
		return ""
	case Malformed:
		return "that is no tool's answer"
	case Succeeded:
		if a.Deduplicated == slices.Contains(caused, a.Operation) {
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
		return ""
	}
	// Of the other errors, only an in_progress that names the request's own operation leaves its effect open.
	if len(caused) > 0 && (a.Code != "in_progress" || !slices.Equal(caused, []string{a.Operation})) {
		return "the call took effect"
	}
	switch holder := c.callOf(a.Operation); {
	case a.Code == "duplicate_suspected":
		return c.unlessDone(a)
	case a.Code == "key_conflict" && (holder.Caller != a.Call.Caller || holder.Item == a.Call.Item):
		return "that operation is not a different call of this caller"
	default:
		return ""
	}
}

// unlessDone objects unless the answer's operation is the same call, and had taken effect by then.
func (c *checker) unlessDone(a Answer) string {
	if !c.tookEffectBy(a.Operation, a.Received) || c.effectsOf[a.Operation][0].Item != a.Call.Item {
		return "the backend had no such effect"
	}
	return ""
}

func (c *checker) tookEffectBy(operation string, moment time.Time) bool {
	effects := c.effectsOf[operation]
	return len(effects) > 0 && effects[0].End.Before(moment.Add(clockStep))
}
