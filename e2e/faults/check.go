package faults

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// Rule is an invariant of every run.
type Rule string

// The rules.
const (
	OncePerKey         Rule = "a key has one effect"
	OncePerFingerprint Rule = "a fingerprint has one effect, repeat_of and undos apart"
	IntentFirst        Rule = "an effect has an earlier intent"
	TrueStatus         Rule = "a status fits what the backends got"
	NoOverlap          Rule = "no two holders of a lock overlap"
	InOrder            Rule = "a call runs only after the one that it names in after"
	StepsInOrder       Rule = "no step or undo of a task happens twice or out of order"
	Approved           Rule = "a gated write runs once for each approval, and never after a denial or a withdrawal"
	NotUnderAPause     Rule = "nothing is sent under a pause"
	Erased             Rule = "what was erased is gone"
	TrueAnswer         Rule = "an answer is true"
)

// Violation is a broken rule.
type Violation struct {
	Rule     Rule
	Evidence string
}

// checker indexes a history, so that its work grows only with the history's length.
type checker struct {
	History
	// effectsOf is by operation. began, by trace, and tried, by item, hold operations that have an effect.
	effectsOf    map[string][]Effect
	began, tried map[string][]string
	answerTo     map[string]*Answer
	// keyed holds the operations with an effect that each key began, or was answered with.
	keyed map[callersKey][]string
	// decided is by request, and erased by customer.
	decided map[string][]Decision
	erased  map[string][]Erasure
	found   []Violation
}

type callersKey struct{ caller, customer, key string }

// WantNoViolation reports the first of the history's Violations of each rule.
func (h History) WantNoViolation(t testing.TB) {
	t.Helper()
	const mostShown = 5
	violations, shown := h.Violations(), map[Rule]int{}
	for _, v := range violations {
		if shown[v.Rule]++; shown[v.Rule] <= mostShown {
			t.Errorf("one of %d violations: %s: %s", len(violations), v.Rule, v.Evidence)
		}
	}
}

// Violations checks a history in which nothing is running, and only tasks are open.
func (h History) Violations() []Violation {
	h.Effects = inOrder(h.Effects)
	c := &checker{
		History: h, began: map[string][]string{}, tried: map[string][]string{}, answerTo: map[string]*Answer{}, keyed: map[callersKey][]string{},
		effectsOf: groupBy(h.Effects, func(e Effect) string { return e.Operation }),
		decided:   groupBy(h.Decisions, func(d Decision) string { return d.Request }),
		erased:    groupBy(h.Erasures, func(e Erasure) string { return e.Customer }),
	}
	for i, a := range h.Answers {
		c.answerTo[a.Trace] = &h.Answers[i]
	}
	for id, effects := range c.effectsOf {
		c.tried[effects[0].Item] = append(c.tried[effects[0].Item], id)
		// An approved write is no doing of the call that asked.
		if intent := h.Operations[id].intent(); intent.Request == "" {
			c.began[intent.Trace] = append(c.began[intent.Trace], id)
		}
	}
	c.keys()
	c.fingerprints()
	c.intents()
	c.statuses()
	c.locks()
	c.order()
	c.tasks()
	c.approvals()
	c.pauses()
	c.erasures()
	for _, a := range h.Answers {
		if lie := c.lie(a); lie != "" {
			c.report(TrueAnswer, "%s, but %s: %+v", a, lie, c.Operations[a.Operation])
		}
	}
	return c.found
}

func groupBy[T any](all []T, key func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, one := range all {
		groups[key(one)] = append(groups[key(one)], one)
	}
	return groups
}

func (c *checker) report(rule Rule, format string, a ...any) {
	c.found = append(c.found, Violation{Rule: rule, Evidence: fmt.Sprintf(format, a...)})
}

// callOf returns the call that began an operation.
func (c *checker) callOf(operation string) Call { return c.callBehind(c.Operations[operation]) }

func (c *checker) callBehind(trail Trail) Call {
	if a := c.answerTo[trail.Last().Trace]; a != nil {
		return a.Call
	}
	return Call{}
}

// endedBy reports whether the operation's steps had taken effect by then.
func (c *checker) endedBy(operation string, moment time.Time, steps ...string) bool {
	return !slices.ContainsFunc(steps, func(step string) bool {
		return !slices.ContainsFunc(c.effectsOf[operation], func(e Effect) bool { return e.Step == step && e.End.Before(moment.Add(clockStep)) })
	})
}

// doneBy reports whether all of them had.
func (c *checker) doneBy(operation string, moment time.Time) bool {
	return c.endedBy(operation, moment, c.callOf(operation).Backend.steps()...)
}

func (c *checker) keys() {
	bind := func(call Call, operation string) {
		if key := (callersKey{call.Caller, call.Customer, call.Key}); call.Key != "" && !slices.Contains(c.keyed[key], operation) {
			c.keyed[key] = append(c.keyed[key], operation)
		}
	}
	for operation := range c.effectsOf {
		bind(c.callOf(operation), operation)
	}
	for _, a := range c.Answers {
		if a.Code == Succeeded {
			bind(a.Call, a.Operation)
		}
	}
	for key, operations := range c.keyed {
		if len(operations) > 1 {
			c.report(OncePerKey, "%v has %v", key, operations)
		}
	}
}

// fingerprints looks at first steps alone, since tasks holds the others to theirs.
func (c *checker) fingerprints() {
	standing := map[string][]string{}
	for _, e := range c.Effects {
		call := c.callOf(e.Operation)
		if e.Step != call.Backend.steps()[0] {
			continue
		}
		before := slices.DeleteFunc(standing[e.Item], func(operation string) bool {
			last := c.Operations[operation].Last()
			return last.Status == "undone" && last.Seq < c.Operations[e.Operation].intent().Seq
		})
		if len(before) > 0 && call.RepeatOf != before[len(before)-1] {
			c.report(OncePerFingerprint, "%+v repeats %v", e, before)
		}
		standing[e.Item] = append(before, e.Operation)
	}
}

func (c *checker) intents() {
	for _, e := range c.Effects {
		if intent := c.Operations[e.Operation].intent(); intent.Time.IsZero() || intent.Time.After(e.Start) || c.callOf(e.Operation).Item != e.Item {
			c.report(IntentFirst, "%+v has the operation %+v, of the call %+v", e, c.Operations[e.Operation], c.callOf(e.Operation))
		}
	}
}

func (c *checker) statuses() {
	effects := map[string]int{Succeeded: 1, "failed": 0, "not_executed": 0}
	for id, trail := range c.Operations {
		if c.callOf(id).Backend.IsTask() {
			continue
		}
		// No operator errs here, so a status that was overturned was false while it stood.
		isFalse := func(r Record) bool {
			want, settled := effects[r.Status]
			return settled && len(c.effectsOf[id]) != want
		}
		if _, settled := effects[trail.Status()]; !settled || slices.ContainsFunc(trail, isFalse) {
			c.report(TrueStatus, "%+v has the effects %+v", trail, c.effectsOf[id])
		}
	}
}

// holds returns the spans in which an operation must have had its locks. A task has them
// from its first effect to its last, and again for its undos if it had succeeded.
func (c *checker) holds(operation string) (spans []Effect) {
	effects, backend := c.effectsOf[operation], c.callOf(operation).Backend
	for i, e := range effects {
		if i == 0 || !backend.IsTask() || (i == len(backend.steps()) && c.Operations[operation].Has(Succeeded)) {
			spans = append(spans, e)
		}
		spans[len(spans)-1].End = e.End
	}
	return spans
}

func (c *checker) locks() {
	type lock struct {
		service Backend
		account string
	}
	var spans []Effect
	for operation := range c.effectsOf {
		spans = append(spans, c.holds(operation)...)
	}
	lastToEnd := map[lock]Effect{}
	for _, e := range inOrder(spans) {
		for _, service := range c.callOf(e.Operation).Backend.services() {
			held := lock{service, e.Account}
			if before := lastToEnd[held]; e.Start.Before(before.End) {
				c.report(NoOverlap, "in %s, %+v overlaps %+v", service, e, before)
			}
			if e.End.After(lastToEnd[held].End) {
				lastToEnd[held] = e
			}
		}
	}
}

func (c *checker) order() {
	// A replay whose answer was lost has bound its key, and so has a call that took up another's task.
	unseen := map[callersKey][]string{}
	for _, a := range c.Answers {
		if key := (callersKey{a.Call.Caller, a.Call.Customer, a.Call.Key}); a.Code == NoAnswer || a.Call.Backend.IsTask() {
			unseen[key] = append(unseen[key], c.tried[a.Call.Item]...)
		}
	}
	for operation, effects := range c.effectsOf {
		call := c.callOf(operation)
		key := callersKey{call.Caller, call.Customer, call.After}
		first := c.keyed[key]
		if first == nil {
			first = unseen[key]
		}
		if call.After != "" && !slices.ContainsFunc(first, func(id string) bool { return c.doneBy(id, effects[0].Start) }) {
			c.report(InOrder, "%+v was to follow %v", effects[0], first)
		}
	}
}
