package writeserver

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

const (
	simLease  = 600 * time.Millisecond
	simWait   = 120 * time.Millisecond
	simKeyTTL = 1500 * time.Millisecond
)

type mishap int

const (
	chainFails mishap = iota
	chainInDoubt
	chainLosesReply
	chainIsSlow
	chainGoesDown
	redisFails
	redisActsLate
	redisLosesReply
	redisIsSlow
	redisGoesDown
	redisLosesData
	redisIsSpoilt
	replicaPauses
	replicaPausesToSend
	replicaCrashes
	backendRefuses
	backendLosesRequest
	backendLosesReply
	backendIsSlow
	backendChanges
	callerLeaves
)

// mishaps has each fault's usual chance, wherever it can strike.
var mishaps = [...]struct {
	name   string
	chance float64
}{
	chainFails:          {"the chain fails", .02},
	chainInDoubt:        {"the chain fails, and leaves it in doubt", .02},
	chainLosesReply:     {"the chain commits, and the reply is lost", .04},
	chainIsSlow:         {"the chain is slow", .02},
	chainGoesDown:       {"the chain goes down", .003},
	redisFails:          {"Redis fails", .02},
	redisActsLate:       {"Redis fails, and acts later", .02},
	redisLosesReply:     {"Redis acts, and the reply is lost", .03},
	redisIsSlow:         {"Redis is slow", .02},
	redisGoesDown:       {"Redis goes down", .003},
	redisLosesData:      {"Redis loses data", .1},
	redisIsSpoilt:       {"Redis holds nonsense", .02},
	replicaPauses:       {"a replica pauses past its lease", .006},
	replicaPausesToSend: {"a replica pauses just before it sends", .06},
	replicaCrashes:      {"a replica crashes", .006},
	backendRefuses:      {"the backend refuses", .12},
	backendLosesRequest: {"the backend's request is lost", .12},
	backendLosesReply:   {"the backend acts, and the reply is lost", .12},
	backendIsSlow:       {"the backend is slow", .15},
	backendChanges:      {"someone else changes what is previewed", .04},
	callerLeaves:        {"a caller disconnects", .08},
}

// moment is a time, and a place in the order of all that happens.
type moment struct {
	tick int64
	at   time.Time
}

type entry struct {
	moment
	format string
	args   []any
}

type recorded struct {
	tick int64
	// offset is how far its writer's clock was ahead.
	offset time.Duration
	// stepStatus is how an attempt ended, if that left its task running. Status is then the task's.
	stepStatus string
	chain.Record
}

// variety is what differs between a schedule's calls, beside their arguments.
type variety struct {
	// versions is the catalogs among which replicas reload.
	versions []edit
	// refreshes gives each call a new token, and tenants has one caller act for several.
	refreshes, tenants bool
}

// world is one schedule.
type world struct {
	seed     uint64
	bug      bug
	catalogs catalogs
	tools    []string
	variety
	// skew is the most by which two clocks differ.
	skew time.Duration
	// secrets is the lists that a replica may have, with a letter for each secret.
	secrets []string
	chain   operationtest.Chain
	claims  *operationtest.Claims
	tasks   sync.WaitGroup

	// mu guards all the rest. A goroutine holds it except while it sleeps or is in the code under test.
	mu          sync.Mutex
	chances     [len(mishaps)]float64
	troubled    bool
	faultsEnded bool
	downUntil   map[*storeFaults]time.Time
	replicas    []*replica
	operator    simOperator
	backend     simBackend
	// underWay counts requests that have left a replica and have yet to end.
	underWay int

	log     []entry
	calls   []*simCall
	records []recorded
	// owners has the call behind each operation, from its claim on.
	owners      map[string]*simCall
	attempts    []*simAttempt
	status      map[string]operation.Status
	notices     []operation.Notice
	permissions []*permission
	seen        map[string]int
	broken      map[rule]string
}

// newWorld turns on a different few of the faults for each seed, since some only matter where others are absent.
func newWorld(c catalogs, seed uint64, with bug, seen map[string]int) *world {
	w := &world{
		seed: seed, bug: with, catalogs: c, claims: operationtest.NewClaims(), seen: seen, broken: map[rule]string{},
		downUntil: map[*storeFaults]time.Time{}, owners: map[string]*simCall{}, status: map[string]operation.Status{},
		backend: simBackend{requests: map[string]int{}, keys: map[string]time.Time{}, receipts: map[string]receipt{}, changedByOthers: map[string][]int64{}},
	}
	d := w.dice("world")
	share := pick(d, 0, .2, .4, .4, .7, 1)
	for i, m := range mishaps {
		if d.Float64() < share {
			w.chances[i] = m.chance * pick(d, 1., 1, 3)
		}
		w.chances[i] = max(w.chances[i], with.often[mishap(i)])
	}
	steady, rotating := []string{"o"}, []string{"on", "no"}
	w.secrets = pick(d, steady, steady, steady, rotating)
	tools := c[0]
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(tools)), func(name string) bool { return (simTasks[name] != nil) != with.inTasks })
	first := tools[pick(d, names...)]
	neighbours := slices.DeleteFunc(names, func(name string) bool { return tools[name].Service != first.Service })
	w.tools = []string{first.Name, first.Name, pick(d, neighbours...)}
	w.variety = variety{versions: someVersions(d, first), refreshes: d.IntN(2) == 0}
	w.tenants = slices.ContainsFunc(w.versions, func(v edit) bool { return v.has(readsTenant | requiresProof) }) && d.IntN(3) > 0
	if with.variety != nil {
		w.variety = *with.variety
	}
	w.skew = pick(d, 0, 0, 50*time.Millisecond, simLease)
	keys := first.Service.Idempotency
	if with.inTasks {
		// Without refusals a task has little to show.
		w.chances[backendRefuses] = max(w.chances[backendRefuses], pick(d, 0, .15, .3))
		if slices.ContainsFunc(w.tools, func(name string) bool { return slices.Contains(simTasks[name], hotelStep) }) {
			keys = tools["keyed_send"].Service.Idempotency
		}
	}
	if keys != nil {
		// A resend leaves a tenth of kept_for, for the clocks and for its way there.
		w.skew = min(w.skew, keys.KeptFor/20)
	}
	return w
}

// run lets callers loose among the faults, ends the faults, and wants all to be well again.
func (w *world) run() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range pick(w.dice("replicas"), 2, 2, 3) {
		w.replicas = append(w.replicas, w.startReplica(string(rune('A'+i))))
	}
	w.operator = w.newOperator()
	var callers sync.WaitGroup
	for i := range pick(w.dice("callers"), 2, 3, 3, 4) {
		callers.Go(func() { w.locked(func() { w.makeCalls(w.dice(fmt.Sprint("caller", i))) }) })
	}
	callers.Go(func() { w.locked(w.operator.visitNowAndThen) })
	w.unlocked(callers.Wait)

	w.chances = [len(mishaps)]float64{}
	w.faultsEnded = true
	w.note("the faults end")
	w.awaitQuiet()
	w.writeAgain()

	for _, r := range append(w.replicas, w.operator.replica) {
		r.stop()
	}
	w.unlocked(w.tasks.Wait)
}

func (w *world) awaitQuiet() {
	for end := time.Now().Add(time.Minute); time.Now().Before(end); w.sleep(simLease / 2) {
		w.operator.visit(func(c *simCall) bool { return c.tool.Service.Receipts == "" })
		ready := !slices.ContainsFunc(w.replicas, func(r *replica) bool { return time.Now().Before(r.pausedUntil) })
		for _, until := range w.downUntil {
			ready = ready && time.Now().After(until)
		}
		if ready && w.underWay == 0 && len(w.openOperations()) == 0 && w.claims.Idle() && !slices.ContainsFunc(w.permissions, w.isDue) {
			return
		}
	}
	w.breaks(recovers, "after a minute %v are open; Redis is idle: %t; an approved write waits: %t",
		w.openOperations(), w.claims.Idle(), slices.ContainsFunc(w.permissions, w.isDue))
}

func (w *world) openOperations() (ids []string) {
	for _, r := range w.records {
		if r.Event == chain.Intent && isOpen(w.status[r.OperationID]) && !slices.Contains(ids, r.OperationID) {
			ids = append(ids, r.OperationID)
		}
	}
	return ids
}

func isOpen(s operation.Status) bool {
	return s == operation.Running || s == operation.Unknown || s == operation.PartlyDone
}

func hadNoEffect(s operation.Status) bool { return s == operation.Failed || s == operation.NotExecuted }

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) unlocked(f func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	f()
}

func (w *world) sleep(d time.Duration) { w.unlocked(func() { time.Sleep(d) }) }

// start runs a request that nobody waits for.
func (w *world) start(request func()) {
	w.underWay++
	w.tasks.Go(func() {
		w.locked(func() {
			request()
			w.underWay--
		})
	})
}

// dice depend on the seed, the time and the label, and not on which goroutine rolls first.
func (w *world) dice(labels ...string) *rand.Rand {
	const fnvPrime = 1099511628211
	hash := w.seed
	for _, label := range labels {
		for i := range len(label) {
			hash = (hash ^ uint64(label[i])) * fnvPrime
		}
	}
	return rand.New(rand.NewPCG(hash, uint64(time.Now().UnixNano())*fnvPrime+hash))
}

func pick[T any](d *rand.Rand, among ...T) T { return among[d.IntN(len(among))] }

func upTo(d *rand.Rand, most time.Duration) time.Duration {
	return 1 + time.Duration(d.Int64N(int64(most)))
}

// strikes reports whether a fault fires here, and counts it if so.
func (w *world) strikes(d *rand.Rand, m mishap, where ...string) bool {
	if w.chances[m] == 0 || d.Float64() >= w.chances[m] {
		return false
	}
	w.troubled = true
	w.seen[mishaps[m].name]++
	w.note("  ! %s %s", mishaps[m].name, slices.Clone(where))
	return true
}

// note adds a line to the history. It is worded only if the schedule fails.
func (w *world) note(format string, args ...any) moment {
	now := moment{tick: 2 * int64(len(w.log)+1), at: time.Now()}
	w.log = append(w.log, entry{now, format, args})
	return now
}

func (w *world) history() string {
	var text strings.Builder
	for _, e := range w.log {
		fmt.Fprintf(&text, "%10.6f %s\n", e.at.Sub(w.log[0].at).Seconds(), fmt.Sprintf(e.format, e.args...))
	}
	return text.String()
}

func (w *world) sees(seen bool, sight string) {
	if seen {
		w.seen[sight]++
	}
}

func (w *world) breaks(r rule, format string, args ...any) {
	if w.broken[r] == "" {
		w.broken[r] = fmt.Sprintf(format, args...)
	}
}
