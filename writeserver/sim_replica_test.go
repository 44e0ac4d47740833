package writeserver

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/writeserver/internal/gate/approval"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

var (
	errNoStore   = errors.New("the request did not reach the store")
	errReplyLost = errors.New("the store's reply was lost")
)

// replica is a real Server. A pause or a crash takes hold of each of its
// goroutines at the next point where it could touch the world.
type replica struct {
	*world
	name string
	// offset is how far its clock is ahead of the true time.
	offset  time.Duration
	secrets keyring.Ring
	// version is the catalog of executor and approvals, which a reload replaces.
	version     edit
	executor    *executor
	approvals   *approval.Queue
	runner      *approval.Runner
	journal     *operation.Journal
	inFlight    sync.WaitGroup
	pausedUntil time.Time
	dead        bool
	// instant is set if its requests take no time.
	instant bool
}

func (w *world) newReplica(name string) *replica {
	d := w.dice(name)
	// The ends of the range are likelier than the rest, as they are the hardest.
	r := &replica{world: w, name: name, offset: pick(d, 0, w.skew, upTo(d, w.skew+1)-1) - w.skew/2}
	for _, letterStep := range pick(d, w.secrets...) {
		secret, _ := keyring.NewKey(strings.Repeat(string(letterStep), 32))
		r.secrets = append(r.secrets, secret)
	}
	var store operation.Chain = chainLink{r}
	if w.bug.chain != nil {
		store = w.bug.chain(store)
	}
	r.journal = operation.NewJournal(operation.Options{
		Chain: store, Claims: redisLink{r}, Secrets: r.secrets, Lease: simLease, Wait: simWait, KeyTTL: simKeyTTL, Logger: slog.New(slog.DiscardHandler),
		Notify: func(n operation.Notice) { w.locked(func() { w.notices = append(w.notices, n) }) }, Now: r.now,
		Tool: func(name string) (t *catalog.Tool) {
			w.locked(func() { t = r.executor.tools[name] })
			return t
		},
	})
	r.runner = approval.NewRunner(r.lend, simLease/4, slog.New(slog.DiscardHandler))
	r.load(pick(d, w.versions...))
	w.note("%s starts, with its clock %s ahead: %s", name, r.offset, r.version)
	return r
}

func (r *replica) now() time.Time { return time.Now().Add(r.offset) }

// load leaves the calls under way on the version that they began with.
func (r *replica) load(version edit) {
	tools := r.catalogs[version]
	r.version, r.approvals = version, &approval.Queue{
		Chain: chainLink{r}, Secrets: r.secrets, Tools: tools, Now: r.now,
		MaxWaiting: 20, LeavesOut: func(string) bool { return false }, Start: r.runner.Start, Link: func(id string) string { return id },
	}
	r.executor = newExecutor(tools, r.journal, backendLink{r, version}, r.approvals, nil)
}

// settle goes by the replica's current version, as Server.settle does.
func (r *replica) settle(ctx context.Context, u operation.Unsettled) operation.Settlement {
	var e *executor
	r.locked(func() {
		e = r.executor
		if a := r.attempt(u.ID); a != nil {
			r.sees(a.step == hotelStep && u.Stage(e.tools[u.Tool]) == nil, "a resend that an edit stopped")
		} else if c, t := r.owners[u.ID], e.tools[u.Tool]; t.Service.Idempotency != nil {
			behaves := c.behavesAsIn(r.version, t)
			if r.sees(!behaves, "a resend that an edit stopped"); behaves && !u.Unchanged(t) {
				r.breaks(notHeldBack, "%s is not resent, though its tool does the same", u.ID)
			}
		}
	})
	return e.settle(ctx, u)
}

// lendTool goes by the replica's current version, as Server.lend does.
func (r *replica) lendTool(name string, use func(*catalog.Tool, operation.Runner)) {
	var e *executor
	r.locked(func() { e = r.executor })
	use(e.tools[name], e.effects.Run)
}

func (w *world) startReplica(name string) *replica {
	r := w.newReplica(name)
	r.journal.Recover(r.settle, r.lendTool)
	if slices.ContainsFunc(w.tools, func(name string) bool { return w.catalogs[0][name].Approval != nil }) {
		r.runner.Follow()
	}
	return r
}

// stop cuts the replica off at once, and then ends its goroutines.
func (r *replica) stop() {
	r.dead = true
	r.tasks.Go(func() {
		r.runner.Close()
		r.inFlight.Wait()
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		r.journal.Close(ctx)
	})
}

// step takes some time, during which the replica may pause or crash. It reports whether the replica is alive.
func (r *replica) step(d *rand.Rand, takes time.Duration, where string) bool {
	switch {
	case r.instant || r.dead:
		return !r.dead
	case r.strikes(d, replicaCrashes, r.name, where):
		r.stop()
		for i, other := range r.replicas {
			if other == r {
				r.replicas[i] = r.startReplica(r.name + "'")
			}
		}
	case time.Now().After(r.pausedUntil) && r.strikes(d, replicaPauses, r.name, where):
		r.pausedUntil = time.Now().Add(simLease + upTo(d, 2*simLease))
	}
	for r.sleep(takes); time.Now().Before(r.pausedUntil); {
		r.sleep(time.Until(r.pausedUntil) + upTo(d, time.Millisecond))
	}
	return !r.dead
}

// storeFaults is what can befall a request to either store.
type storeFaults struct{ fails, isSlow, goesDown, losesReply mishap }

var (
	chainFaults = &storeFaults{chainFails, chainIsSlow, chainGoesDown, chainLosesReply}
	redisFaults = &storeFaults{redisFails, redisIsSlow, redisGoesDown, redisLosesReply}
)

// reach carries a request to a store.
func (r *replica) reach(ctx context.Context, d *rand.Rand, store *storeFaults, what string) error {
	if !r.step(d, r.latency(d, store, what), what) {
		return errNoStore
	}
	if r.strikes(d, store.goesDown) {
		r.downUntil[store] = time.Now().Add(upTo(d, 2*simLease))
	}
	if time.Now().Before(r.downUntil[store]) || r.strikes(d, store.fails, r.name, what) {
		return errNoStore
	}
	return ctx.Err()
}

// reply carries back the answer to a request that took effect.
func (r *replica) reply(d *rand.Rand, store *storeFaults, what string) error {
	if !r.step(d, r.latency(d, store, what), what) || r.strikes(d, store.losesReply, r.name, what) {
		return errReplyLost
	}
	return nil
}

func (r *replica) latency(d *rand.Rand, store *storeFaults, what string) time.Duration {
	if !r.instant && r.strikes(d, store.isSlow, r.name, what) {
		return upTo(d, pick(d, simWait, simLease, 2*simLease))
	}
	return upTo(d, 2*time.Millisecond)
}

type chainLink struct{ *replica }

// guarding marks the context of a guard, which reads within its own append.
type guarding struct{}

func (l chainLink) Append(ctx context.Context, e chain.Entry) (chain.Record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	what := string(e.Record.Event)
	d := l.dice(append([]string{l.name, what, e.Record.Reference}, e.Reads...)...)
	if err := l.reach(ctx, d, chainFaults, what); err != nil {
		return chain.Record{}, err
	}
	if l.strikes(d, chainInDoubt, l.name, what) {
		return chain.Record{}, chain.ErrUncertain
	}
	r, err := l.chain.AppendBy(context.WithValue(ctx, guarding{}, true), e, l.now)
	if err != nil {
		if e.Record.Event == chain.Intent {
			l.seen["an intent that only the chain refused"]++
		}
		l.step(d, upTo(d, time.Millisecond), what)
		return r, err
	}
	l.observe(r, callIn(ctx))
	if err := l.reply(d, chainFaults, what); err != nil {
		return chain.Record{}, fmt.Errorf("%w: %w", chain.ErrUncertain, err)
	}
	return r, nil
}

func (l chainLink) observe(r chain.Record, by *simCall) {
	now := l.note("    chain: %s records %s %s %s %s %s %s %s %.60s", l.name, r.Event, r.Reference, r.OperationID, r.ApprovalID, r.Step, r.Status, r.Code, r.Reason)
	var stepStatus string
	if status, isBetween := strings.CutPrefix(r.Status, "step_"); isBetween {
		stepStatus, r.Status = status, string(operation.Running)
	}
	l.records = append(l.records, recorded{now.tick, l.offset, stepStatus, r})
	if r.Event == chain.Approval {
		l.observeApproval(l.records[len(l.records)-1], by)
	}
	if !setsStatus(r) {
		return
	}
	if l.status[r.OperationID] == operation.Unknown && r.Status == string(operation.Succeeded) && r.Reason == "" {
		l.seen["a late result"]++
	}
	if r.Status == string(operation.Unknown) {
		l.operator.hear(r.OperationID)
	}
	l.status[r.OperationID] = operation.Status(r.Status)
	l.seen[r.Status+": "+r.Reason]++
}

func setsStatus(r chain.Record) bool {
	return r.Event == chain.Intent || r.Event == chain.Outcome || r.Event == chain.Resolved || r.Event == chain.Undo
}

func (l chainLink) View(ctx context.Context, reads ...string) (chain.View, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := callIn(ctx)
	d := l.dice(append([]string{l.name, "view", c.label()}, reads[:min(1, len(reads))]...)...)
	if err := l.reach(ctx, d, chainFaults, "view"); err != nil {
		return nil, err
	}
	view, err := l.chain.View(ctx, reads...)
	if c != nil && c.firstLook.tick == 0 {
		c.firstLook = l.note("  %s first looks", c.ref)
	}
	l.step(d, upTo(d, time.Millisecond), "view")
	return failingView{view, l.replica, d}, err
}

// failingView may fail at each further query.
type failingView struct {
	chain.View
	*replica
	d *rand.Rand
}

func (v failingView) Marked(ctx context.Context, mark string) iter.Seq2[chain.Record, error] {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.d.IntN(8) == 0 && v.strikes(v.d, chainFails, v.name, "marked") {
		return func(yield func(chain.Record, error) bool) { yield(chain.Record{}, errNoStore) }
	}
	return v.View.Marked(ctx, mark)
}

func (l chainLink) LoadAll(ctx context.Context, records []*chain.Record, parts ...chain.Part) error {
	for _, record := range records {
		if err := l.Load(ctx, record, parts...); err != nil {
			return err
		}
	}
	return nil
}

func (l chainLink) Load(ctx context.Context, record *chain.Record, parts ...chain.Part) error {
	if ctx.Value(guarding{}) != nil {
		return l.chain.Load(ctx, record, parts...)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.reach(ctx, l.dice(l.name, "load", record.OperationID), chainFaults, "load"); err != nil {
		return err
	}
	return l.chain.Load(ctx, record, parts...)
}

func (l chainLink) Unsettled(ctx context.Context, afterSeq int64) ([]string, int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.reach(ctx, l.dice(l.name, "unsettled"), chainFaults, "unsettled"); err != nil {
		return nil, afterSeq, err
	}
	return l.chain.Unsettled(ctx, afterSeq)
}

type redisLink struct{ *replica }

// askRedis sends one request, which may find that Redis has lost or spoilt what it held.
func askRedis[T any](ctx context.Context, l redisLink, what, id string, request func() (T, error)) (none T, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.dice(l.name, what, id)
	if err := l.reach(ctx, d, redisFaults, what); err != nil {
		return none, err
	}
	if l.strikes(d, redisLosesData) {
		share := pick(d, .5, 1)
		l.claims.Lose(func() bool { return d.Float64() < share })
	}
	if l.strikes(d, redisIsSpoilt) {
		l.claims.Spoil(pick(d, operationtest.Leases, operationtest.ClaimKeys, operationtest.Holds, operationtest.Replies))
	}
	if l.strikes(d, redisActsLate, l.name, what) {
		l.start(func() {
			l.sleep(upTo(d, simLease))
			_, _ = request()
		})
		return none, errReplyLost
	}
	answer, err := request()
	if lost := l.reply(d, redisFaults, what); lost != nil {
		return none, lost
	}
	return answer, err
}

func tellRedis(ctx context.Context, l redisLink, what, id string, request func() error) error {
	_, err := askRedis(ctx, l, what, id, func() (struct{}, error) { return struct{}{}, request() })
	return err
}

func (l redisLink) Take(ctx context.Context, claim operation.Claim, lease time.Duration) (string, error) {
	l.locked(func() { l.owners[claim.ID] = callIn(ctx) })
	return askRedis(ctx, l, "take", claim.ID, func() (string, error) { return l.claims.Take(ctx, claim, lease) })
}

func (l redisLink) Renew(ctx context.Context, id string, lease time.Duration) error {
	return tellRedis(ctx, l, "renew", id, func() error { return l.claims.Renew(ctx, id, lease) })
}

func (l redisLink) Alive(ctx context.Context, id string) (bool, error) {
	return askRedis(ctx, l, "alive", id, func() (bool, error) { return l.claims.Alive(ctx, id) })
}

func (l redisLink) Release(ctx context.Context, claim operation.Claim) error {
	return tellRedis(ctx, l, "release", claim.ID, func() error { return l.claims.Release(ctx, claim) })
}

func (l redisLink) Expired(ctx context.Context) ([]operation.Claim, error) {
	return askRedis(ctx, l, "expired", "", func() ([]operation.Claim, error) { return l.claims.Expired(ctx) })
}

func (l redisLink) Spend(ctx context.Context, token operation.Token, n int) (time.Duration, error) {
	return askRedis(ctx, l, "spend", token.ID, func() (time.Duration, error) { return l.claims.Spend(ctx, token, n) })
}

func (l redisLink) KeepReply(ctx context.Context, id string, sealed []byte, ttl time.Duration) error {
	return tellRedis(ctx, l, "keep reply", id, func() error { return l.claims.KeepReply(ctx, id, sealed, ttl) })
}

func (l redisLink) Reply(ctx context.Context, id string) ([]byte, error) {
	return askRedis(ctx, l, "reply", id, func() ([]byte, error) { return l.claims.Reply(ctx, id) })
}
