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
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	lease, timeout = time.Second, 2 * time.Second
	randomClients  = 32
)

var backends = append([]faults.Backend{faults.Keyed, faults.Book, faults.Pay, faults.Mix}, faults.AllBackends...)

// wrecker breaks a cluster. Each of its faults returns once it has fired and, but for an edit or an erasure, is mended.
type wrecker struct {
	t      *testing.T
	c      *faults.Cluster
	redis  *testbed.RedisServer
	audit  *testbed.PostgresServer
	random *rand.Rand
	// unfinished holds the customers of whom an erasure had to leave something.
	unfinished []string
}

func TestCallsUnderRandomFaults(t *testing.T) {
	t.Parallel()
	const callsPerFault = 330
	w := newWrecker(t)
	w.loseARefusal()
	load := w.c.Load(*seed, randomClients)
	defer load.Stop()

	// Each round has every kind of fault once, so that none is left to luck.
	kinds, rounds, began := w.kinds(), 0, time.Now()
	names := slices.Sorted(maps.Keys(kinds))
	for ; w.c.Answered() < *calls; rounds++ {
		w.c.SignIn(t)
		w.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			due := w.c.Answered() + min(callsPerFault, *calls/len(names))
			kinds[name]()
			for w.c.Await(t, randomClients, faults.Succeeded); w.c.Answered() < due; {
				w.c.Await(t, 1, faults.Succeeded)
			}
		}
		w.c.Operate(t)
		t.Logf("%d calls after %v", w.c.Answered(), time.Since(began).Round(time.Second))
	}
	load.Stop()

	w.c.Settle(t)
	for _, customer := range w.unfinished {
		if e := w.c.Erase(t, customer); e.OpenOperations != nil {
			t.Errorf("with nothing open, an erasure gave %+v", e)
		}
	}
	history := w.c.Check(t)
	t.Logf("| random faults | %d, of %d kinds | %d | %d | |", rounds*len(kinds), len(kinds), len(history.Answers), len(history.Effects))
	wantEachToHaveComeUp(t, history)
}

func newWrecker(t *testing.T) *wrecker {
	w := &wrecker{t: t, redis: testbed.Redis(t), audit: testbed.Postgres(t), random: rand.New(rand.NewPCG(*seed, 1))}
	options := faults.Options{
		Redis: w.redis.URL(), Audit: faults.AuditStore(t, w.audit), Backends: backends,
		Replicas: 3, Lease: lease, Wait: 100 * time.Millisecond, Timeout: timeout,
		Links: []string{faults.RedisLink, faults.AuditLink},
		Pages: func(t testing.TB, link, name string) harness.Session {
			tab := browser.NewTab(t)
			tab.SignIn(link, name)
			return tab.Session()
		},
	}
	for _, backend := range backends {
		if backend != faults.SQLite {
			options.Links = append(options.Links, string(backend))
		}
	}
	w.c = faults.New(t, options)
	return w
}

func (w *wrecker) kinds() map[string]func() {
	kinds := map[string]func(){
		"kill a replica":          w.kill,
		"stop a replica":          w.stop,
		"empty Redis":             w.emptyRedis,
		"restart Redis":           w.restartRedis,
		"restart the audit store": w.restartAudit,
		"undo a task":             w.undo,
		"pause a caller":          func() { w.pause("caller", pick(w, faults.Callers), w.kill) },
		"pause a service":         func() { w.pause("service", string(pick(w, backends)), w.kill) },
		"pause everything":        func() { w.pause("all", "") },
		"pause a resend's tool":   w.pauseAResend,
		"erase a customer":        w.erase,
		"edit a catalog":          w.edit,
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

func (w *wrecker) stop() {
	replica := pick(w, w.c.Replicas())
	replica.Await(w.t, "the point at which to stop", replica.PauseAt(w.t, pick(w, faults.Points)))
	time.Sleep(2 * lease)
	replica.Signal(syscall.SIGCONT)
}

func (w *wrecker) emptyRedis() { w.redis.Do(w.t, "FLUSHALL") }

func (w *wrecker) restartRedis() {
	w.redis.Stop(w.t)
	w.redis.Start(w.t)
}

func (w *wrecker) restartAudit() {
	w.audit.Stop(w.t)
	w.audit.Start(w.t)
}

// lose mostly cuts the connection, and now and then leaves the replica waiting.
func (w *wrecker) lose(link *faults.Link, loss faults.Loss) {
	loss.Silent = w.random.IntN(8) == 0
	testbed.Eventually(w.t, "a message to be lost", link.Lose(loss))
}

// strand leaves a call of the keyed API unknown.
func (w *wrecker) strand(call faults.Call, loss faults.Loss) {
	loss.Holds = []string{call.Item}
	fired := w.c.Links[string(faults.Keyed)].Lose(loss)
	if a := pick(w, w.c.Replicas()).Insist(w.t, call); !fired() {
		w.t.Fatalf("no message was lost, and %s", a)
	}
}

// loseARefusal makes sure of a case that is otherwise rare: no resend can settle it.
func (w *wrecker) loseARefusal() {
	call := faults.NewCall(faults.Keyed)
	call.Refuse = true
	w.strand(call, faults.Loss{Reply: true})
}

// undo goes by one replica's catalog, since a task that began under another edition is refused. So is one whose lock another write has.
func (w *wrecker) undo() {
	replica := pick(w, w.c.Replicas())
	testbed.Eventually(w.t, "an undo to be recorded", func() bool {
		return slices.ContainsFunc(w.c.Await(w.t, randomClients, faults.Succeeded), func(a faults.Answer) bool {
			undoable := a.Call.Backend == faults.Book || a.Call.Backend == faults.Mix
			return undoable && a.Edition == replica.Edition() && w.c.Undo(w.t, a.Operation, replica.CatalogFlag()...)
		})
	})
}

// pause must hold through another fault. One that waits for a write fits only some pauses.
func (w *wrecker) pause(kind, name string, moreFaults ...func()) {
	const refusals = 8
	w.c.Pause(w.t, kind, name, func() {
		w.c.Await(w.t, refusals, "paused")
		pick(w, append(moreFaults, w.emptyRedis, w.restartRedis, w.restartAudit, w.reload))()
		w.c.Await(w.t, refusals, "paused")
	})
}

// pauseAResend lasts until the resend is overdue.
func (w *wrecker) pauseAResend() {
	w.strand(faults.NewCall(faults.Keyed), faults.Loss{})
	overdue := time.Now().Add(timeout + lease)
	w.c.Pause(w.t, "tool", faults.Keyed.Tool(), func() {
		w.c.Await(w.t, 1, "paused")
		time.Sleep(time.Until(overdue))
	})
}

// erase takes the customer whom the clients are writing about.
func (w *wrecker) erase() {
	w.retryAcross(func(successes []faults.Answer) {
		e := w.c.Erase(w.t, successes[len(successes)-1].Call.Customer)
		if e.Records == 0 && e.OpenOperations == nil {
			w.t.Errorf("nothing was erased: %+v", e)
		}
		if e.OpenOperations != nil || e.WaitingRequests != nil {
			w.unfinished = append(w.unfinished, e.Customer)
		}
	})
}

func (w *wrecker) edit() { w.retryAcross(func([]faults.Answer) { w.reload() }) }

// reload gives one replica another edition, which it keeps.
func (w *wrecker) reload() {
	replica := pick(w, w.c.Replicas())
	replica.Edit(w.t, (replica.Edition()+1+faults.Edition(w.random.IntN(int(faults.Editions)-1)))%faults.Editions)
}

// retryAcross puts a change between some successes and their retries, which go to each replica with their key and without.
func (w *wrecker) retryAcross(change func(successes []faults.Answer)) {
	const retried = 8
	successes := w.c.Await(w.t, retried, faults.Succeeded)[:retried]
	change(successes)
	for _, replica := range w.c.Replicas() {
		for _, a := range successes {
			replica.Send(a.Call)
			a.Call.Key = ""
			replica.Send(a.Call)
		}
	}
}
