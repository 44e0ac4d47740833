package faults_test

import (
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
)

func wantBroken(t *testing.T, h faults.History, want ...faults.Rule) {
	t.Helper()
	var got []faults.Rule
	for _, v := range h.Violations() {
		got = append(got, v.Rule)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(slices.Compact(got), want) {
		t.Errorf("want the broken rules %q, got %+v", want, h.Violations())
	}
}

// A call that is paused after its look-up finds Redis empty again, so only the chain can stop it.
func TestTheCheckerCatchesAMissingChainCheck(t *testing.T) {
	t.Parallel()
	for bugs, want := range map[string][]faults.Rule{"": nil, "no-chain-check": {faults.OncePerKey, faults.OncePerFingerprint}} {
		c := faults.New(t, faults.Options{Backends: []faults.Backend{faults.HTTP}, Replicas: 2, Env: []string{"POSTERN_BUGS=" + bugs}})
		replicas, call := c.Replicas(), faults.NewCall(faults.HTTP)
		resume := pause(t, replicas[0], faults.LookedUp, call)
		wantCode(t, replicas[1].Insist(t, call), faults.Succeeded)
		wantCode(t, resume(), faults.Succeeded)
		c.Settle(t)
		wantBroken(t, c.History(t), want...)
	}
}

func TestTheCheckerCatchesAnEffectBeforeItsIntent(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Env: []string{"POSTERN_BUGS=effect-before-intent"}})
	timed := []faults.Backend{faults.Postgres, faults.MySQL, faults.HTTP, faults.MCP}
	for _, backend := range timed {
		wantCode(t, c.Replicas()[0].Insist(t, faults.NewCall(backend)), faults.Succeeded)
	}
	// SQLite's clock is too coarse to be sure of showing it, but a crash leaves no intent at all.
	kill(t, c, faults.Dispatched, faults.NewCall(faults.SQLite))
	h := c.History(t)
	late := slices.DeleteFunc(h.Violations(), func(v faults.Violation) bool { return v.Rule != faults.IntentFirst })
	if len(late) != len(faults.AllBackends) {
		t.Errorf("want an effect with no earlier intent on each backend, got %+v", h.Violations())
	}
}

// twoWrites is a sound history: b follows a under one lock, and a is then retried.
func twoWrites() faults.History {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	a, b := faults.Call{Item: "a", Key: "a"}, faults.Call{Item: "b", Key: "b", After: "a"}
	return faults.History{
		Answers: []faults.Answer{
			{Call: a, Trace: "1", Received: at(4), Code: faults.Succeeded, Operation: "A"},
			{Call: b, Trace: "2", Received: at(8), Code: faults.Succeeded, Operation: "B"},
			{Call: a, Trace: "3", Received: at(9), Code: faults.Succeeded, Operation: "A", Deduplicated: true},
		},
		Effects: []faults.Effect{{Operation: "A", Item: "a", Start: at(2), End: at(3)}, {Operation: "B", Item: "b", Start: at(6), End: at(7)}},
		Operations: map[string]faults.Operation{
			"A": {ID: "A", Trace: "1", Intent: at(1), Trail: []string{"running", "succeeded"}},
			"B": {ID: "B", Trace: "2", Intent: at(1), Trail: []string{"running", "succeeded"}},
		},
	}
}

func TestEachRuleCanBeBroken(t *testing.T) {
	type history = *faults.History
	retell := func(trail ...string) func(history) {
		return func(h history) {
			o := h.Operations["B"]
			o.Trail = trail
			h.Operations["B"] = o
		}
	}
	wantBroken(t, twoWrites())
	for name, c := range map[string]struct {
		spoil func(history)
		want  faults.Rule
	}{
		"one key, two calls":       {func(h history) { h.Answers[1].Call.Key = "a" }, faults.OncePerKey},
		"one call, two keys":       {func(h history) { h.Answers[1].Call.Item, h.Effects[1].Item = "a", "a" }, faults.OncePerFingerprint},
		"an early effect":          {func(h history) { h.Effects[0].Start = time.Unix(0, 0) }, faults.IntentFirst},
		"failed with an effect":    {retell("running", "failed"), faults.TrueStatus},
		"left unknown":             {retell("running", "unknown"), faults.TrueStatus},
		"overturned":               {retell("running", "failed", "succeeded"), faults.TrueStatus},
		"an overlap":               {func(h history) { h.Answers[1].Call.After, h.Effects[1].Start = "", h.Effects[0].Start }, faults.NoOverlap},
		"after nothing":            {func(h history) { h.Answers[1].Call.After = "c" }, faults.InOrder},
		"refused with an effect":   {func(h history) { h.Answers[1].Code = "unavailable" }, faults.TrueAnswer},
		"success before the fact":  {func(h history) { h.Answers[1].Received = time.Unix(5, 0) }, faults.TrueAnswer},
		"a replay that ran":        {func(h history) { h.Answers[2].Deduplicated = false }, faults.TrueAnswer},
		"another's result":         {func(h history) { h.Answers[2].Text = `{"result":{"item":"b"}}` }, faults.TrueAnswer},
		"a duplicate of another":   {func(h history) { h.Answers[2].Code, h.Answers[2].Operation = "duplicate_suspected", "B" }, faults.TrueAnswer},
		"a conflict with the same": {func(h history) { h.Answers[2].Code = "key_conflict" }, faults.TrueAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			h := twoWrites()
			c.spoil(&h)
			wantBroken(t, h, c.want)
		})
	}
}
