//go:build soak

package soak_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const lease = time.Second

// wrecker breaks a cluster. Each of its faults returns once it has fired and is mended.
type wrecker struct {
	t      *testing.T
	c      *faults.Cluster
	redis  *testbed.RedisServer
	audit  *testbed.PostgresServer
	random *rand.Rand
}

func TestCallsUnderRandomFaults(t *testing.T) {
	t.Parallel()
	const clients, callsPerFault = 32, 330
	w := newWrecker(t)
	w.loseARefusal()
	load := w.c.Load(*seed, clients)
	defer load.Stop()

	// Each round has every kind of fault once, so that none is left to luck.
	kinds, rounds, began := w.kinds(), 0, time.Now()
	names := slices.Sorted(maps.Keys(kinds))
	for ; w.c.Answered() < *calls; rounds++ {
		w.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			due := w.c.Answered() + min(callsPerFault, *calls/len(names))
			kinds[name]()
			for awaitWrites(t, w.c, clients); w.c.Answered() < due; {
				awaitWrites(t, w.c, 1)
			}
		}
		t.Logf("%d calls after %v", w.c.Answered(), time.Since(began).Round(time.Second))
	}
	load.Stop()

	w.settleRefusals()
	history := w.c.Check(t)
	unknown := 0
	for _, o := range history.Operations {
		if slices.Contains(o.Trail, "unknown") {
			unknown++
		}
	}
	if unknown == 0 {
		t.Error("no fault left an outcome unknown")
	}
	t.Logf("%d faults of %d kinds, %d calls; %d outcomes were unknown before they were settled", rounds*len(kinds), len(kinds), len(history.Answers), unknown)
}

func newWrecker(t *testing.T) *wrecker {
	w := &wrecker{t: t, redis: testbed.Redis(t), audit: testbed.Postgres(t), random: rand.New(rand.NewPCG(*seed, 1))}
	options := faults.Options{
		Redis: w.redis.URL(), Audit: faults.AuditStore(t, w.audit),
		Replicas: 3, Lease: lease, Wait: 100 * time.Millisecond, Timeout: 2 * time.Second,
		Backends: append([]faults.Backend{faults.Keyed}, faults.AllBackends...),
		Links:    []string{faults.RedisLink, faults.AuditLink},
	}
	for _, backend := range options.Backends {
		if backend != faults.SQLite {
			options.Links = append(options.Links, string(backend))
		}
	}
	w.c = faults.New(t, options)
	return w
}

func (w *wrecker) kinds() map[string]func() {
	kinds := map[string]func(){
		"kill a replica":  w.kill,
		"pause a replica": w.pause,
		"empty Redis":     func() { w.redis.Do(w.t, "FLUSHALL") },
		"restart Redis": func() {
			w.redis.Stop(w.t)
			w.redis.Start(w.t)
		},
		"restart the audit store": func() {
			w.audit.Stop(w.t)
			w.audit.Start(w.t)
		},
	}
	for name, link := range w.c.Links {
		kinds["lose a request to "+name] = func() { w.lose(link, faults.Loss{}) }
		kinds["lose a reply from "+name] = func() { w.lose(link, faults.Loss{Reply: true}) }
	}
	return kinds
}

func pick[T any](w *wrecker, from []T) T { return from[w.random.IntN(len(from))] }

func (w *wrecker) kill() {
	replica := pick(w, w.c.Replicas())
	replica.Await(w.t, "the point at which to die", replica.KillAt(w.t, pick(w, faults.Points)))
	replica.Wait(w.t)
	w.c.Start(w.t)
}

func (w *wrecker) pause() {
	replica := pick(w, w.c.Replicas())
	replica.Await(w.t, "the point at which to pause", replica.PauseAt(w.t, pick(w, faults.Points)))
	time.Sleep(2 * lease)
	replica.Signal(syscall.SIGCONT)
}

// lose mostly cuts the connection, and now and then leaves the replica waiting.
func (w *wrecker) lose(link *faults.Link, loss faults.Loss) {
	loss.Silent = w.random.IntN(8) == 0
	testbed.Eventually(w.t, "a message to be lost", link.Lose(loss))
}

// loseARefusal makes sure of a case that is otherwise rare.
func (w *wrecker) loseARefusal() {
	call := faults.NewCall(faults.Keyed)
	call.Refuse = true
	w.c.Links[string(faults.Keyed)].Lose(faults.Loss{Reply: true})
	if a := w.c.Replicas()[0].Insist(w.t, call); a.Code != "outcome_unknown" {
		w.t.Fatalf("%s, want outcome_unknown", a)
	}
}

// settleRefusals plays the operator for the unknown calls that the keyed API
// refuses, since a resend can only ever show success.
func (w *wrecker) settleRefusals() {
	refused := map[string]bool{}
	for _, a := range w.c.Answers(0) {
		refused[a.Trace] = a.Call.Backend == faults.Keyed && a.Call.Refuse
	}
	operations := w.c.Operations(w.t)
	testbed.Eventually(w.t, "the refused calls to be settled", func() bool {
		open := slices.DeleteFunc(w.c.Open(w.t), func(o faults.OpenOperation) bool { return !refused[operations[o.ID].Trace] })
		for _, o := range open {
			// This is itself refused while a resend is under way.
			w.c.Postern(w.t, "ops", "resolve", o.ID, "--as", "failed", "--by", "operator", "--reason", "the API refused it")
		}
		return len(open) == 0
	})
}
