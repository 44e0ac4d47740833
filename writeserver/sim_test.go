package writeserver

// The simulation runs the real write path, gates and recovery on several
// replicas under a fake clock, and breaks everything around them.
//
//	sim_world_test.go    one schedule: its faults, its history, its course
//	sim_replica_test.go  a replica, and its links to the two stores
//	sim_backend_test.go  a backend that counts effects, and an operator
//	sim_edits_test.go    the versions of the catalog
//	sim_calls_test.go    what callers send, and are told
//	sim_meaning_test.go  what makes two calls the same, in plain words
//	sim_rules_test.go    the promises, checked at the backend
//	sim_gates_test.go    approvers, and the promises of the gates
//	sim_model_test.go    the sequential model, for porcupine
//
// Tasks have schedules and rules of their own, in the same world.
//
//	sim_tasks_test.go         their steps, the backend's view of them, and their operator
//	sim_task_rules_test.go    the promises, checked at the backend and in the chain
//	sim_task_answers_test.go  what their callers may be told

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

// So many schedules reach every sight.
const enoughSchedules, enoughTasks = 10_000, 1500

var (
	schedules = flag.Uint64("schedules", enoughSchedules, "how many schedules to simulate")
	ofTasks   = flag.Uint64("tasks", enoughTasks, "how many schedules of tasks to simulate")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
)

// sights is what the schedules must reach between them, beside every fault.
var sights = []string{
	"answer succeeded", "answer deduplicated", "answer rejected", "answer key_conflict", "answer duplicate_suspected", "answer in_progress",
	"answer busy", "answer dependency_failed", "answer outcome_unknown", "answer invalid_arguments", "answer unavailable", "answer timeout",
	"an effect with repeat_of", "an effect with after", "an effect under a forgotten key", "an effect after the window",
	"a reply from Redis", "a reply from the chain", "a resend that the API recognised", "an intent that only the chain refused",
	"not_executed: its owner fell silent before the intent", "not_executed: the intent's commit was not confirmed",
	"unknown: its owner was silent for longer than the lease", "succeeded: by its receipt", "failed: by its receipt",
	"succeeded: by the tool's settle look-up", "succeeded: by sending it again under the same key",
	"succeeded: " + operatorsReason, "failed: " + operatorsReason, "a late result",

	"a retry with other groups", "a retry that spells out a default", "a resend that outlived a rewording", "a resend that an edit stopped",
	"one call for each of two tenants", "one call for each of two customers", "one key for each of two customers", "busy for another tenant's call",
	"a result kept from another customer", "a result kept from a token without the claim",
	"a retry by another clock", "a window that a clock cut short", "a deadline that passed early by another's clock",

	"answer over_budget", "answer confirmation_required", "answer approval_required", "answer approval_denied", "answer stale",
	"a budget with room again", "a budget that outlived a respacing", "a decision by someone who may not", "a request that had expired",
	"a confirmation that outlived a rewording", "an approval that outlived a rewording", "a permission that outlived a refresh",
	"a permission that an edit ended", "a permission that was used up", "a permission for an older preview",
	"a request that is partly_approved", "a request that is withdrawn", "a request that is not_run", "an approved write that another replica tried",
	"a withdrawal after the approval", "a withdrawal that came too late",
}

// taskSights is the same for the schedules of tasks.
var taskSights = []string{
	"answer succeeded", "answer deduplicated", "answer partly_done", "answer undone", "answer outcome_unknown", "answer in_progress", "answer busy",
	"answer over_budget", "answer approval_required", "answer confirmation_required", "answer key_conflict", "answer duplicate_suspected",
	"a step's error, with what was undone", "a skipped step", "a step that got an earlier reply", "an undo that got an earlier reply",
	"a result with an earlier reply", "a task that a replica took up", "a task that the same call took up", "a task taken up under another key",
	"a task that outlived a rewording", "a task that outlived a refresh", "an approved task that the same call took up",
	"a task kept from another customer",
	"a task stopped by an edit", "a task stopped by a lost reply", "a task stopped by a failed step", "a task stopped by a failed undo",
	"a task stopped with nothing left to undo", "a finished task that an operator undid", "a partly done task that an operator undid",
	"an undo that was tried again", "a task closed as succeeded", "a task closed as undone", "an operator's word that came late",
	"a budget with room again", "a resend that the API recognised", "a resend that an edit stopped",
	"a step settled by its receipt", "a step settled by the tool's settle look-up", "a step settled by sending it again under the same key",
	"a step settled " + byOperator,
	"an undo settled by its receipt", "an undo settled by the tool's settle look-up", "an undo settled by sending it again under the same key",
	"an undo settled " + byOperator,
}

func allSights(own []string) []string {
	all := slices.Clone(own)
	for _, e := range edits {
		all = append(all, "a retry once this is done: "+e.name, "a retry once this is undone: "+e.name)
	}
	for _, m := range mishaps {
		all = append(all, m.name)
	}
	return all
}

func TestSimulation(t *testing.T) {
	wantSound(t, bug{}, *schedules, enoughSchedules, sights)
}

func TestSimulationOfTasks(t *testing.T) {
	wantSound(t, bug{inTasks: true}, *ofTasks, enoughTasks, taskSights)
}

func wantSound(t *testing.T, kind bug, count, enoughToSeeAll uint64, sights []string) {
	seen, broken, report := simulate(t, *firstSeed, count, kind)
	if len(broken) > 0 {
		t.Errorf("%s\nbroken, and under which seeds: %v", report, broken)
	}
	for _, sight := range allSights(sights) {
		t.Logf("%8d  %s", seen[sight], sight)
		if seen[sight] == 0 && count >= enoughToSeeAll && !t.Failed() {
			t.Errorf("no schedule had this: %s", sight)
		}
	}
}

// bug is put into the write path from outside. The zero value is none.
type bug struct {
	// inTasks makes the schedules those of tasks.
	inTasks bool
	// chain stands between a replica and the chain.
	chain func(operation.Chain) operation.Chain
	// command changes a call, and returns what is to run it.
	command func(executor, *operation.Command) *executor
	// often is the faults that bring it out. Each has this chance in every schedule.
	often map[mishap]float64
	// variety, if set, is that of every schedule.
	variety *variety
}

// simulate returns the seeds under which each rule broke, and the first bad schedule's history.
func simulate(t *testing.T, first, count uint64, with bug) (seen map[string]int, broken map[rule][]uint64, report string) {
	const mostFailures = 100
	// One thread is quickest, since one goroutine at a time is awake.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	c, seen, broken, failures := simulationCatalogs(t), map[string]int{}, map[rule][]uint64{}, 0
	for seed := first; seed < first+count && failures < mostFailures; seed++ {
		w := runSchedule(t, c, seed, with, seen)
		for r := range w.broken {
			broken[r] = append(broken[r], seed)
		}
		if len(w.broken) > 0 {
			if failures++; failures == 1 {
				again := "-run 'TestSimulation$' -schedules 1"
				if with.inTasks {
					again = "-run TestSimulationOfTasks -tasks 1"
				}
				report = fmt.Sprintf("go test ./writeserver %s -seed %d\n%s%v", again, seed, w.history(), w.broken)
			}
		}
	}
	return seen, broken, report
}

func runSchedule(t *testing.T, c catalogs, seed uint64, with bug, seen map[string]int) (w *world) {
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(*testing.T) {
		w = newWorld(c, seed, with, seen)
		w.run()
	})
	if with.inTasks {
		w.checkTasks()
	} else {
		w.checkRules()
		w.checkModel()
	}
	return w
}

// releasedFingerprint makes the meaning of format 1, the released rule, a part of the tool's name, which every
// fingerprint covers. It spares the tools whose `duplicates` compares less than the whole call.
func releasedFingerprint(e executor, cmd *operation.Command) *executor {
	if t := e.tools[cmd.Tool]; t.Duplicates.Args == nil && !t.Duplicates.ByAll {
		cmd.Tool += string(value.Canonical(operation.Format1Meaning(t, *cmd)))
		e.tools = map[string]*catalog.Tool{cmd.Tool: t}
	}
	return &e
}

func TestTheSimulationCatchesDeliberateBugs(t *testing.T) {
	released := func(v variety) bug { return bug{command: releasedFingerprint, variety: &v} }
	twice, beside := []rule{oncePerWindow, onceWhileOpen}, []rule{oncePerOperation, oncePerKey, intentFirst, locksExclude, trueStatuses}
	for name, c := range map[string]struct {
		bug          bug
		schedules    uint64
		broken, kept []rule
	}{
		"no check in the chain": {
			bug{
				chain: func(c operation.Chain) operation.Chain { return operationtest.NoChainCheck{Chain: c} },
				often: map[mishap]float64{redisLosesData: 1, redisIsSlow: .1, backendIsSlow: .6},
			},
			1000, []rule{oncePerKey, oncePerWindow, locksExclude, fitsTheModel}, []rule{intentFirst},
		},
		"the effect before the intent": {
			bug{chain: func(c operation.Chain) operation.Chain { return &operationtest.EffectBeforeIntent{Chain: c} }},
			200, []rule{intentFirst}, nil,
		},
		"a task taken up twice": {
			bug{
				inTasks: true, chain: func(c operation.Chain) operation.Chain { return operationtest.TakenUpTwice{Chain: c} },
				often: map[mishap]float64{backendRefuses: .3, backendLosesReply: .3, chainIsSlow: .1},
			},
			200, []rule{oncePerStep, inOrder}, []rule{intentFirst},
		},
		"a task whose replies are not read back": {
			bug{inTasks: true, chain: func(c operation.Chain) operation.Chain { return operationtest.NoReplies{Chain: c} }},
			60, []rule{trueReplies}, []rule{oncePerStep, inOrder, intentFirst},
		},
		"the released fingerprint, and a message that gains a claim": {released(variety{versions: []edit{0, messageReadsEmail}}), 500, twice, beside},
		"the released fingerprint, and a default that changes":       {released(variety{versions: []edit{0, otherDefault}}), 500, twice, beside},
		"the released fingerprint, and groups in another order":      {released(variety{versions: []edit{readsToken}, refreshes: true}), 500, twice, beside},
		// So it is the edit or the token that breaks the rule, and not the way that it is put in.
		"the released fingerprint, where nothing changes": {
			released(variety{versions: []edit{readsToken}}), 300, nil, slices.Concat(twice, beside, []rule{fitsTheModel}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, broken, _ := simulate(t, 1, c.schedules, c.bug)
			for _, r := range slices.Concat(c.broken, c.kept) {
				if t.Logf("%4d  %s", len(broken[r]), r); (broken[r] != nil) != slices.Contains(c.broken, r) {
					t.Errorf("the rule %q broke under the seeds %v", r, broken[r])
				}
			}
		})
	}
}
