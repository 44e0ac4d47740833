package faults_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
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

func at(second int64) time.Time { return time.Unix(second, 0) }

// trail is records that follow one another from a second on, and are numbered by theirs. Each is "STATUS" or "STATUS:STEP".
func trail(operation, trace string, from int64, records ...string) (trail faults.Trail) {
	for i, record := range records {
		r := faults.Record{Seq: from + int64(i), Time: at(from + int64(i)), Event: "outcome", Operation: operation, Trace: trace}
		if r.Status, r.Step, _ = strings.Cut(record, ":"); r.Status == "running" {
			r.Event = "intent"
		}
		trail = append(trail, r)
	}
	return trail
}

// soundHistory has b follow a under one lock, and a then retried. The gated g is approved, and d denied. The task t
// undoes itself. A pause of everything refuses p, and at last g's customer is erased.
func soundHistory() faults.History {
	a, b := faults.Call{Item: "a", Key: "a"}, faults.Call{Item: "b", Key: "b", After: "a"}
	g, d := faults.Call{Item: "g", Gated: true, Customer: "customer-1"}, faults.Call{Item: "d", Gated: true}
	step := func(name string, second int64) faults.Effect {
		return faults.Effect{Operation: "T", Step: name, Item: "t", Account: "t", Start: at(second), End: at(second)}
	}
	h := faults.History{
		Answers: []faults.Answer{
			{Call: a, Trace: "1", Received: at(4), Code: faults.Succeeded, Operation: "A"},
			{Call: b, Trace: "2", Received: at(8), Code: faults.Succeeded, Operation: "B"},
			{Call: a, Trace: "3", Received: at(9), Code: faults.Succeeded, Operation: "A", Deduplicated: true},
			{Call: g, Trace: "4", Received: at(10), Code: "approval_required", Request: "ap_g"},
			{Call: d, Trace: "5", Received: at(15), Code: "approval_required", Request: "ap_d"},
			{Call: d, Trace: "6", Received: at(17), Code: "approval_denied", Request: "ap_d"},
			{Call: faults.Call{Backend: faults.Book, Item: "t"}, Trace: "7", Received: at(26), Code: "rejected", Operation: "T", Text: `{"error":{"details":{"undone":["row"]}}}`},
			{Call: faults.Call{Item: "p"}, Trace: "8", Sent: at(31), Received: at(31), Code: "paused"},
			{Call: g, Trace: "9", Sent: at(41), Received: at(41), Code: faults.Succeeded, Operation: "G", Deduplicated: true},
		},
		Effects: []faults.Effect{
			{Operation: "A", Item: "a", Start: at(2), End: at(3)}, {Operation: "B", Item: "b", Start: at(6), End: at(7)},
			{Operation: "G", Item: "g", Start: at(12), End: at(13)}, step("row", 20), step("undo row", 24),
		},
		Refusals: []faults.Effect{step("hold", 22)},
		Decisions: []faults.Decision{
			{Request: "ap_g", Choice: faults.Approve, Sent: at(11), Status: harness.DecisionTaken},
			{Request: "ap_d", Choice: faults.Deny, Sent: at(16), Status: harness.DecisionTaken},
		},
		Pauses:   []faults.Pause{{Kind: "all", Asked: at(30), Lifted: at(32)}},
		Erasures: []faults.Erasure{{Customer: "customer-1", Through: 13, Ended: at(40)}},
		Chain: faults.Chain{
			Operations: map[string]faults.Trail{
				"A": trail("A", "1", 1, "running", "succeeded"), "B": trail("B", "2", 1, "running", "succeeded"), "G": trail("G", "4", 12, "running", "succeeded"),
				"T": trail("T", "7", 20, "running:row", "step_succeeded:row", "running:hold", "step_failed:hold", "running:undo row", "undone:undo row"),
			},
			Requests:     map[string]faults.Trail{"ap_g": trail("", "4", 10, "pending", "approved"), "ap_d": trail("", "5", 15, "pending", "denied")},
			PauseRecords: slices.Concat(trail("", "", 30, "paused"), trail("", "", 32, "resumed")),
			About:        map[string][]faults.Record{"customer-1": {{Seq: 41}}},
		},
	}
	h.Operations["G"][0].Request = "ap_g"
	return h
}

func TestEachRuleCanBeBroken(t *testing.T) {
	type history = *faults.History
	type rules = []faults.Rule
	retell := func(statuses ...string) func(history) {
		return func(h history) { h.Operations["B"] = trail("B", "2", 1, statuses...) }
	}
	pauseBetween := func(h history, from, until int64) { h.PauseRecords[0].Seq, h.PauseRecords[1].Seq = from, until }
	wantBroken(t, soundHistory())
	for name, c := range map[string]struct {
		spoil func(history)
		want  rules
	}{
		"one key, two calls":       {func(h history) { h.Answers[1].Call.Key = "a" }, rules{faults.OncePerKey}},
		"one call, two keys":       {func(h history) { h.Answers[1].Call.Item, h.Effects[1].Item = "a", "a" }, rules{faults.OncePerFingerprint}},
		"an early effect":          {func(h history) { h.Effects[0].Start = at(0) }, rules{faults.IntentFirst}},
		"failed with an effect":    {retell("running", "failed"), rules{faults.TrueStatus}},
		"left unknown":             {retell("running", "unknown"), rules{faults.TrueStatus}},
		"overturned":               {retell("running", "failed", "succeeded"), rules{faults.TrueStatus}},
		"an overlap":               {func(h history) { h.Answers[1].Call.After, h.Effects[1].Start = "", h.Effects[0].Start }, rules{faults.NoOverlap}},
		"after nothing":            {func(h history) { h.Answers[1].Call.After = "c" }, rules{faults.InOrder}},
		"refused with an effect":   {func(h history) { h.Answers[1].Code = "unavailable" }, rules{faults.TrueAnswer}},
		"success before the fact":  {func(h history) { h.Answers[1].Received = at(5) }, rules{faults.TrueAnswer}},
		"a replay that ran":        {func(h history) { h.Answers[2].Deduplicated = false }, rules{faults.TrueAnswer}},
		"another's result":         {func(h history) { h.Answers[2].Text = `{"result":{"item":"b"}}` }, rules{faults.TrueAnswer}},
		"a duplicate of another":   {func(h history) { h.Answers[2].Code, h.Answers[2].Operation = "duplicate_suspected", "B" }, rules{faults.TrueAnswer}},
		"a conflict with the same": {func(h history) { h.Answers[2].Code = "key_conflict" }, rules{faults.TrueAnswer}},

		"a step twice":        {func(h history) { h.Effects = append(h.Effects, h.Effects[3]) }, rules{faults.StepsInOrder, faults.IntentFirst, faults.OncePerFingerprint}},
		"an undo twice":       {func(h history) { h.Effects = append(h.Effects, h.Effects[4]) }, rules{faults.StepsInOrder, faults.IntentFirst}},
		"an undo out of turn": {func(h history) { h.Effects = append(h.Effects, h.Refusals[0]); h.Refusals = nil }, rules{faults.StepsInOrder}},
		"a step after an undo": {func(h history) {
			h.Operations["T"][5] = trail("T", "7", 25, "running:hold")[0]
			h.Effects = append(h.Effects, faults.Effect{Operation: "T", Step: "hold", Item: "t", Start: at(25)})
		}, rules{faults.StepsInOrder}},
		"a step with no intent":    {func(h history) { h.Refusals[0].Step = "ship" }, rules{faults.IntentFirst}},
		"a task that only started": {func(h history) { h.Operations["T"][5].Status = "succeeded" }, rules{faults.TrueStatus}},
		"failed after a step":      {func(h history) { h.Operations["T"][5].Status = "failed" }, rules{faults.TrueStatus}},
		"undone with no undo":      {func(h history) { h.Effects = h.Effects[:4] }, rules{faults.TrueStatus, faults.TrueAnswer}},
		"a step wrongly pending": {func(h history) {
			h.Operations["T"][5].Status = "unknown"
			h.Open = []faults.OpenOperation{{ID: "T", Steps: []faults.StepStatus{{Status: "pending"}, {Status: "failed"}, {Status: "pending"}}}}
		}, rules{faults.TrueStatus}},
		"a write between two steps": {func(h history) {
			h.Answers[1].Call.Backend, h.Answers[1].Received = faults.Postgres, at(23)
			h.Effects[1] = faults.Effect{Operation: "B", Item: "b", Account: "t", Start: at(21), End: at(22)}
		}, rules{faults.NoOverlap}},

		"no approval":         {func(h history) { h.Decisions[0].Status = harness.DecisionRefused }, rules{faults.Approved}},
		"approved afterwards": {func(h history) { h.Decisions[0].Sent = at(14) }, rules{faults.Approved}},
		"run though withdrawn": {func(h history) {
			h.Decisions = append(h.Decisions, faults.Decision{Request: "ap_g", Choice: faults.Withdraw, Status: harness.DecisionTaken})
		}, rules{faults.Approved}},
		"one approval, two writes": {func(h history) {
			h.Operations["H"] = trail("H", "4", 14, "running", "failed")
			h.Operations["H"][0].Request = "ap_g"
		}, rules{faults.Approved}},
		"approved and forgotten":     {func(h history) { h.Requests["ap_d"][1].Status = "approved" }, rules{faults.Approved}},
		"asked again after a denial": {func(h history) { h.Requests["ap_e"] = trail("", "6", 17, "pending") }, rules{faults.Approved}},
		"denied by nobody":           {func(h history) { h.Decisions = h.Decisions[:1] }, rules{faults.TrueAnswer}},
		"another's request":          {func(h history) { h.Answers[4].Request = "ap_g" }, rules{faults.TrueAnswer}},

		"an undo under a pause": {func(h history) { pauseBetween(h, 23, 32) }, rules{faults.NotUnderAPause}},
		"a resend under a pause": {func(h history) {
			h.Operations["B"] = slices.Concat(trail("B", "2", 1, "running"), trail("B", "2", 31, "unknown", "succeeded"))
			h.Operations["B"][1].State.Resends = 1
		}, rules{faults.NotUnderAPause}},
		"a pause with no record": {func(h history) { h.PauseRecords = nil }, rules{faults.NotUnderAPause}},
		"paused by another's":    {func(h history) { h.Pauses[0].Kind, h.Pauses[0].Name = "caller", "another" }, rules{faults.TrueAnswer}},

		"a record left unlisted": {func(h history) { h.About["customer-1"][0].Seq = 13 }, rules{faults.Erased}},
		"an erased result shown": {func(h history) { h.Answers[8].Text = `{"result":{"for":"customer-1"}}` }, rules{faults.Erased}},
	} {
		t.Run(name, func(t *testing.T) {
			h := soundHistory()
			c.spoil(&h)
			wantBroken(t, h, c.want...)
		})
	}
}
