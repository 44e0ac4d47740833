package writeserver

// The simulation runs the real write path, Keeper and recovery on several
// replicas under a fake clock, and breaks everything around them.
//
//	sim_world_test.go    one schedule: its faults, its history, its course
//	sim_replica_test.go  a replica, and its links to the two stores
//	sim_backend_test.go  a backend that counts effects, and an operator
//	sim_calls_test.go    what callers send, and are told
//	sim_rules_test.go    the promises, checked at the backend
//	sim_model_test.go    the sequential model, for porcupine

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
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

var (
	schedules = flag.Uint64("schedules", 10_000, "how many schedules to simulate")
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
}

func TestSimulation(t *testing.T) {
	seen, broken, report := simulate(t, *firstSeed, *schedules, noBug)
	if len(broken) > 0 {
		t.Errorf("%s\nbroken, and under which seeds: %v", report, broken)
	}
	const enoughToSeeAll = 2000
	for _, sight := range slices.Concat(sights, faultNames()) {
		t.Logf("%8d  %s", seen[sight], sight)
		if seen[sight] == 0 && *schedules >= enoughToSeeAll && !t.Failed() {
			t.Errorf("no schedule had this: %s", sight)
		}
	}
}

// bug stands between a replica and the chain.
type bug func(operation.Chain) operation.Chain

func noBug(c operation.Chain) operation.Chain { return c }

// simulate returns the seeds under which each rule broke, and the first bad schedule's history.
func simulate(t *testing.T, first, count uint64, with bug) (seen map[string]int, broken map[rule][]uint64, report string) {
	const mostFailures = 100
	// One thread is quickest, since one goroutine at a time is awake.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	c, seen, broken, failures := simulationCatalog(t), map[string]int{}, map[rule][]uint64{}, 0
	for seed := first; seed < first+count && failures < mostFailures; seed++ {
		w := runSchedule(t, c, seed, with, seen)
		for r := range w.broken {
			broken[r] = append(broken[r], seed)
		}
		if len(w.broken) > 0 {
			if failures++; failures == 1 {
				report = fmt.Sprintf("go test ./writeserver -run 'TestSimulation$' -seed %d -schedules 1\n%s%v", seed, w.history(), w.broken)
			}
		}
	}
	return seen, broken, report
}

func runSchedule(t *testing.T, c *catalog.Catalog, seed uint64, with bug, seen map[string]int) (w *world) {
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(*testing.T) {
		w = newWorld(c, seed, with, seen)
		w.run()
	})
	w.checkRules()
	w.checkModel()
	return w
}

func simulationCatalog(t *testing.T) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Load(catalog.Source{File: "testdata/simulation.yaml"})
	must(t, err)
	return c
}

func TestTheSimulationCatchesDeliberateBugs(t *testing.T) {
	for name, c := range map[string]struct {
		bug          bug
		schedules    uint64
		broken, kept []rule
	}{
		"no check in the chain": {
			func(c operation.Chain) operation.Chain { return operationtest.NoChainCheck{Chain: c} },
			3000, []rule{oncePerKey, oncePerWindow, locksExclude, fitsTheModel}, []rule{intentFirst},
		},
		"the effect before the intent": {
			func(c operation.Chain) operation.Chain { return &operationtest.EffectBeforeIntent{Chain: c} },
			200, []rule{intentFirst}, nil,
		},
	} {
		_, broken, _ := simulate(t, 1, c.schedules, c.bug)
		for _, r := range slices.Concat(c.broken, c.kept) {
			if want := slices.Contains(c.broken, r); (broken[r] != nil) != want {
				t.Errorf("with %s, the rule %q is broken: %t", name, r, !want)
			}
		}
	}
}
