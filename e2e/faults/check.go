package faults

import (
	"fmt"
	"slices"
)

// Rule is an invariant of every run.
type Rule string

// The rules.
const (
	OncePerKey         Rule = "a key has one effect"
	OncePerFingerprint Rule = "a fingerprint has one effect, repeat_of apart"
	IntentFirst        Rule = "an effect has an earlier intent"
	TrueStatus         Rule = "succeeded has one effect, and failed and not_executed have none"
	NoOverlap          Rule = "no two holders of a lock overlap"
	InOrder            Rule = "a call runs only after the one that it names in after"
	TrueAnswer         Rule = "an answer is true"
)

// Violation is a broken rule.
type Violation struct {
	Rule     Rule
	Evidence string
}

// checker indexes a history.
type checker struct {
	History
	// effectsOf is by operation, and began by trace.
	effectsOf map[string][]Effect
	began     map[string][]Operation
	answerTo  map[string]Answer
	// keyed holds the operations with an effect that each key began, or was answered with.
	keyed map[callersKey][]string
	found []Violation
}

type callersKey struct{ caller, key string }

// Violations checks a history in which every operation is settled.
func (h History) Violations() []Violation {
	h.Effects = slices.SortedStableFunc(slices.Values(h.Effects), func(a, b Effect) int { return a.Start.Compare(b.Start) })
	c := &checker{
		History: h, effectsOf: map[string][]Effect{}, began: map[string][]Operation{},
		answerTo: map[string]Answer{}, keyed: map[callersKey][]string{},
	}
	for _, e := range h.Effects {
		c.effectsOf[e.Operation] = append(c.effectsOf[e.Operation], e)
	}
	for _, o := range h.Operations {
		c.began[o.Trace] = append(c.began[o.Trace], o)
	}
	for _, a := range h.Answers {
		c.answerTo[a.Trace] = a
	}
	c.keys()
	c.fingerprints()
	c.intents()
	c.statuses()
	c.locks()
	c.order()
	for _, a := range h.Answers {
		if lie := c.lie(a); lie != "" {
			c.report(TrueAnswer, "%s, but %s", a, lie)
		}
	}
	return c.found
}

func (c *checker) report(rule Rule, format string, a ...any) {
	c.found = append(c.found, Violation{Rule: rule, Evidence: fmt.Sprintf(format, a...)})
}

// callOf returns the call that began an operation.
func (c *checker) callOf(operation string) Call {
	return c.answerTo[c.Operations[operation].Trace].Call
}

// causedBy returns the operations with an effect that the request itself began.
func (c *checker) causedBy(a Answer) (operations []string) {
	for _, o := range c.began[a.Trace] {
		if len(c.effectsOf[o.ID]) > 0 {
			operations = append(operations, o.ID)
		}
	}
	return operations
}

func (c *checker) keys() {
	for _, a := range c.Answers {
		if a.Call.Key == "" {
			continue
		}
		key := callersKey{a.Call.Caller, a.Call.Key}
		operations := append(c.keyed[key], c.causedBy(a)...)
		if a.Code == Succeeded {
			operations = append(operations, a.Operation)
		}
		slices.Sort(operations)
		c.keyed[key] = slices.Compact(operations)
	}
	for key, operations := range c.keyed {
		if len(operations) > 1 {
			c.report(OncePerKey, "%v has %v", key, operations)
		}
	}
}

func (c *checker) fingerprints() {
	latest := map[string]Effect{}
	for _, e := range c.Effects {
		if before, seen := latest[e.Item]; seen && c.callOf(e.Operation).RepeatOf != before.Operation {
			c.report(OncePerFingerprint, "%+v repeats %+v", e, before)
		}
		latest[e.Item] = e
	}
}

func (c *checker) intents() {
	for _, e := range c.Effects {
		if o := c.Operations[e.Operation]; o.Intent.IsZero() || o.Intent.After(e.Start) || c.callOf(o.ID).Item != e.Item {
			c.report(IntentFirst, "%+v has the operation %+v, of the call %+v", e, o, c.callOf(o.ID))
		}
	}
}

func (c *checker) statuses() {
	effects := map[string]int{Succeeded: 1, "failed": 0, "not_executed": 0}
	for _, o := range c.Operations {
		if want, settled := effects[o.Status()]; !settled || len(c.effectsOf[o.ID]) != want {
			c.report(TrueStatus, "%+v has the effects %+v", o, c.effectsOf[o.ID])
		}
		// No operator errs here, so a status that was overturned was false while it stood.
		if first := slices.IndexFunc(o.Trail, func(status string) bool { _, settled := effects[status]; return settled }); first >= 0 && effects[o.Trail[first]] != effects[o.Status()] {
			c.report(TrueStatus, "%+v was settled both ways", o)
		}
	}
}

func (c *checker) locks() {
	type lock struct {
		backend Backend
		account string
	}
	lastToEnd := map[lock]Effect{}
	for _, e := range c.Effects {
		held := lock{e.Backend, e.Account}
		if before := lastToEnd[held]; e.Start.Before(before.End) {
			c.report(NoOverlap, "%+v overlaps %+v", e, before)
		}
		if e.End.After(lastToEnd[held].End) {
			lastToEnd[held] = e
		}
	}
}

func (c *checker) order() {
	for _, e := range c.Effects {
		call := c.callOf(e.Operation)
		first := c.keyed[callersKey{call.Caller, call.After}]
		if call.After != "" && (len(first) == 0 || !c.tookEffectBy(first[0], e.Start)) {
			c.report(InOrder, "%+v was to follow %v", e, first)
		}
	}
}
