package faults

import "slices"

// tasks holds each task to what its backends got.
func (c *checker) tasks() {
	refusals := groupBy(c.Refusals, func(e Effect) string { return e.Operation })
	open := map[string][]StepStatus{}
	for _, o := range c.Open {
		open[o.ID] = o.Steps
	}
	for id, trail := range c.Operations {
		backend := c.callOf(id).Backend
		if !backend.IsTask() {
			continue
		}
		broken := func(rule Rule, what string) {
			c.report(rule, "%s\nthe backends: %+v\nthe chain: %+v", what, c.effectsOf[id], trail)
		}
		if step := withoutIntent(trail, slices.Concat(c.effectsOf[id], refusals[id])); step != "" {
			broken(IntentFirst, step+" was sent without an intent of its own")
		}
		p, stray := progressOf(backend.steps(), c.effectsOf[id])
		switch success := trail.first(Succeeded); {
		case stray != "":
			broken(StepsInOrder, stray+" happened twice or out of order")
		case !p.fits(trail.Status(), open[id]) && !trail.closedByHand():
			broken(TrueStatus, "it is not "+trail.Status()+", with the steps that operators are told")
		case success.Status != "" && !c.doneBy(id, success.Time):
			broken(TrueStatus, "it had not succeeded")
		}
	}
}

// withoutIntent returns a step that arrived when the newest intent was another's, or was used up.
func withoutIntent(trail Trail, arrivals []Effect) (step string) {
	used := map[int64]bool{}
	for _, e := range arrivals {
		last := slices.DeleteFunc(slices.Clone(trail), func(r Record) bool { return r.Event != "intent" || r.Time.After(e.Start) }).Last()
		if last.Step != e.Step || used[last.Seq] {
			return e.Step
		}
		used[last.Seq] = true
	}
	return ""
}

// progress counts a task's steps: all of them, those that took effect, and those that were not undone again.
type progress struct{ steps, done, stand int }

// progressOf also returns the first effect that is out of place, if one is.
func progressOf(steps []string, effects []Effect) (p progress, stray string) {
	p.steps = len(steps)
	for p.done < min(len(effects), p.steps) && effects[p.done].Step == steps[p.done] {
		p.done++
	}
	p.stand = p.done
	for _, e := range effects[p.done:] {
		if p.stand--; p.stand < 0 || e.Step != undoOf+steps[p.stand] {
			return p, e.Step
		}
	}
	return p, ""
}

// fits reports whether a task at rest may have the status. told is how operators are told that an open one stands.
func (p progress) fits(status string, told []StepStatus) bool {
	for i, step := range told {
		possible := []string{"pending", "failed", "not_executed", "unknown"}
		if i < p.stand {
			possible = []string{Succeeded, "unknown", "undo_failed", "undo_unknown"}
		} else if i < p.done {
			possible = []string{"undone", "undo_unknown"}
		}
		if !slices.Contains(possible, step.Status) {
			return false
		}
	}
	return map[string]bool{
		Succeeded: p.stand == p.steps, "undone": p.done > 0 && p.stand == 0, "failed": p.done == 0, "not_executed": p.done == 0,
		"partly_done": p.stand > 0 && len(told) == p.steps, "unknown": len(told) == p.steps,
	}[status]
}
