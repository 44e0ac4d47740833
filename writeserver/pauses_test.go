package writeserver_test

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

var everything = writeserver.Selector{Kind: "all"}

// operator has a chain of their own, as the command line does.
type operator struct {
	t     *testing.T
	chain *audit.Chain
	key   ed25519.PrivateKey
}

func (s *site) operatorAt(t *testing.T, store string) operator {
	t.Helper()
	pem, err := os.ReadFile(filepath.Join(s.Dir, "audit.pem"))
	must(t, err)
	key, err := audit.ParsePrivateKey(pem)
	must(t, err)
	c, err := audit.Open(t.Context(), audit.Options{Store: store, SigningKey: key, Logger: s.Logger})
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return operator{t, c, key}
}

func (s *site) operator(t *testing.T) operator {
	return s.operatorAt(t, "sqlite:"+filepath.Join(s.Dir, "audit.db"))
}

func (o operator) pause(of writeserver.Selector) (resume func()) {
	o.t.Helper()
	change := writeserver.PauseChange{Of: of, Reason: "It loops.", Operator: audit.Caller{Subject: "olga"}}
	if changed, err := writeserver.Pause(o.t.Context(), o.chain, change); !changed {
		o.t.Fatalf("%v is not paused: %v", of, err)
	}
	return func() {
		o.t.Helper()
		if changed, err := writeserver.Resume(o.t.Context(), o.chain, change); !changed {
			o.t.Fatalf("%v is not resumed: %v", of, err)
		}
	}
}

// wantNoIntentUnderAPause is for pauses that cover every call. It returns how many intents there are.
func (o operator) wantNoIntentUnderAPause() (intents int) {
	o.t.Helper()
	var paused bool
	for r, err := range o.chain.Search(o.t.Context(), audit.Filter{OldestFirst: true}) {
		switch must(o.t, err); {
		case r.Event == audit.Pause:
			paused = r.Status != "resumed"
		case r.Event == audit.Intent && paused:
			o.t.Fatalf("the intent %d follows a pause", r.Seq)
		case r.Event == audit.Intent:
			intents++
		}
	}
	return intents
}

func TestUnderLoadOnTwoReplicasNoIntentFollowsItsPause(t *testing.T) {
	s, postgres, redis := newTill(t), testbed.Postgres(t), testbed.Redis(t)
	store, options := postgres.DSN("postgres", postgres.NewDatabase(t)), s.options()
	options.Overrides = s.WriteSections(redis.URL(), store)
	var calling sync.WaitGroup
	var over atomic.Bool
	var succeeded, refused [2]atomic.Int32
	stop := func() { over.Store(true); calling.Wait() }
	defer stop()
	for replica := range 2 {
		server, err := writeserver.New(t.Context(), options)
		must(t, err)
		t.Cleanup(func() { _ = server.Close() })
		for worker := range 6 {
			calling.Go(func() {
				for n := 0; !over.Load(); n++ {
					got := rig.Answer{Text: server.Call(t.Context(), tool.Call{Tool: "till_tip", Caller: bot("")}, fmt.Sprintf(`{"thing":"%d-%d-%d"}`, replica, worker, n))}
					if got.Get("status") == "succeeded" {
						succeeded[replica].Add(1)
					} else if got.Get("error.code") == "paused" {
						refused[replica].Add(1)
					}
				}
			})
		}
	}
	bothRise := func(counts *[2]atomic.Int32) {
		one, two := counts[0].Load(), counts[1].Load()
		testbed.Eventually(t, "calls at both replicas", func() bool { return counts[0].Load() > one+6 && counts[1].Load() > two+6 })
	}
	o := s.operatorAt(t, store)
	for _, of := range []writeserver.Selector{everything, {Kind: "caller", Name: "bot"}, {Kind: "tool", Name: "till_tip"}, {Kind: "service", Name: "till"}} {
		bothRise(&succeeded)
		resume := o.pause(of)
		redis.Do(t, "FLUSHALL")
		bothRise(&refused)
		resume()
	}
	stop()
	s.wantChanges(int32(o.wantNoIntentUnderAPause()))
	s.wantChanges(succeeded[0].Load() + succeeded[1].Load())
}

func TestAPauseStopsWhatItCoversAndStillAnswersARetry(t *testing.T) {
	s := newTill(t)
	o, viaApp, other := s.operator(t), bot(""), tool.Caller{Subject: "ann"}
	viaApp.Client = "app"
	s.call(viaApp, "till_pay", `"idempotency_key":"k"`).Want(t, "status", "succeeded")
	for n, of := range []writeserver.Selector{{Kind: "caller", Name: "BOT@example.com"}, {Kind: "client", Name: "app"}} {
		resume := o.pause(of)
		// No plain write has yet shown this replica the pause.
		for _, name := range []string{"till_confirm", "till_ask", "till_tip"} {
			s.call(viaApp, name, "").Want(t, "error.code", "paused", "error.retry", "no")
		}
		s.call(viaApp, "till_pay", `"idempotency_key":"k"`).Want(t, "deduplicated", "true")
		s.call(other, "till_tip", `"cents":%d`, n).Want(t, "status", "succeeded")
		resume()
	}
	s.call(viaApp, "till_tip", "").Want(t, "status", "succeeded")
	s.wantChanges(4)
	if waiting, err := s.server.Queue().CountPending(t.Context()); waiting != 0 || err != nil {
		t.Errorf("%d requests wait, %v", waiting, err)
	}
}

func TestAPauseHoldsWithRedisDownAndAFaultyCatalog(t *testing.T) {
	s := newTill(t)
	s.redis.Close()
	if s.WriteFile(t, "postern.yaml", "services: ["); s.server.Reload(t.Context()) == nil {
		t.Fatal("the faulty catalog loads")
	}
	s.operator(t).pause(everything)
	s.call(bot(""), "till_tip", "").Want(t, "error.code", "paused")
	s.wantChanges(0)
}

func TestAnApprovedWriteDoesNotRunUnderAPause(t *testing.T) {
	d := newDepot(t)
	id := d.ask(t, "depot_ask", `{}`)
	resume := d.operator(t).pause(writeserver.Selector{Kind: "caller", Name: "agent"})
	d.approve(t, id)
	outcome(t, d.agent, id, "").Want(t, "status", "not_run", "code", "paused")
	d.restart(t, "n", "s")
	d.agent.Call(t.Context(), "depot_ask", `{}`).Want(t, "error.code", "paused")
	resume()
	d.wantChanges(t, 0)
	for _, want := range []string{"calls.paused", "calls.resumed"} {
		var notice string
		testbed.Eventually(t, want, func() bool {
			for len(d.notices) > 0 && !strings.Contains(notice, want) {
				notice = <-d.notices
			}
			return strings.Contains(notice, want)
		})
		if !strings.Contains(notice, "the caller agent") || !strings.Contains(notice, "olga") || !strings.Contains(notice, "It loops.") {
			t.Errorf("the notice is %s", notice)
		}
	}
}

func TestNothingIsSentAgainUnderAPause(t *testing.T) {
	s := newTill(t)
	o, resumes := s.operator(t), make(chan func(), 1)
	s.then.Store(new(func() {
		resumes <- o.pause(writeserver.Selector{Kind: "caller", Name: "bot@example.com"})
		s.loseReplies()
		panic(http.ErrAbortHandler)
	}))
	held := s.call(bot(""), "keyed_pay", "").Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	// Another's write falls due later, and is sent again twice, so recovery has had its turn.
	s.call(tool.Caller{Subject: "ann"}, "keyed_pay", "").Want(t, "error.code", "outcome_unknown")
	s.awaitChanges(4)
	if history, err := writeserver.OperationHistory(t.Context(), o.chain, held); len(history) != 2 {
		t.Fatalf("it has %d records, %v; want its intent and its outcome", len(history), err)
	}
	s.mend()
	(<-resumes)()
	testbed.Eventually(t, "the resend", func() bool {
		history, _ := writeserver.OperationHistory(t.Context(), o.chain, held)
		return history[len(history)-1].Status == "succeeded"
	})
}

func TestATaskWaitsOutAPauseAndThenGoesOn(t *testing.T) {
	s := newTrip(t)
	s.edit(t, "wait: 20s", "wait: 50ms")
	must(t, s.server.Close())
	s.server = s.start(t)
	s.agent = s.client(t, s.server, login.Grant{Subject: "agent"})
	o, db := s.operator(t), writeserver.Selector{Kind: "service", Name: "db"}

	// The API holds its answer to the hotel until the pause is made.
	s.mu.Lock()
	answered := make(chan rig.Answer)
	go func() { answered <- s.call("trip_book", `{"idempotency_key":"k"}`) }()
	testbed.Eventually(t, "the hotel's intent", func() bool { return o.wantNoIntentUnderAPause() == 2 })
	resume := o.pause(db)
	s.mu.Unlock()
	op := (<-answered).Want(t, "error.code", "paused", "error.details.status", "running", "error.details.done", `["row","hotel"]`).Get("error.operation_id")
	s.call("trip_book", `{"idempotency_key":"k"}`).Want(t, "error.code", "paused", "error.operation_id", op)
	if hint := s.await(op, "running").Get("hint"); !strings.Contains(hint, "goes on by itself") {
		t.Errorf("the hint is %q", hint)
	}
	s.want(1, "POST /hotel")
	resume()
	s.await(op, "succeeded")
	s.want(1, "POST /hotel", "POST /car", "POST /flight")

	// An undo is recorded, and waits. One that no pause covers shows that recovery has had its turn.
	free := s.call("trip_stay", `{}`).Want(t, "status", "succeeded").Get("operation_id")
	o.wantNoIntentUnderAPause()
	resume = o.pause(db)
	must(t, s.undo(op))
	must(t, s.undo(free))
	s.await(free, "undone")
	s.want(1, "POST /hotel", "POST /car", "POST /flight", "POST /hotel", "DELETE /hotel/n4")
	resume()
	s.await(op, "undone")
}

func TestAPartlyDoneTaskDoesNotGoOnUnderAPause(t *testing.T) {
	s := newTrip(t)
	s.answer("POST /flight", http.StatusBadRequest)
	op := s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "partly_done").Get("error.operation_id")
	resume := s.operator(t).pause(everything)
	s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "paused", "error.operation_id", op, "error.details.status", "partly_done")
	s.want(0, "POST /pay", "POST /hotel", "POST /flight")
	resume()
	s.call("trip_pay_then_fly", `{}`).Want(t, "status", "succeeded")
}

func TestAPauseOutlastsAPruneAndANewSecret(t *testing.T) {
	s := newTill(t)
	o := s.operator(t)
	prune := func() {
		t.Helper()
		must(t, s.server.Close())
		_, err := o.chain.Prune(t.Context(), audit.PruneOptions{Before: time.Now().Add(time.Hour), Verify: audit.VerifyOptions{Keys: []ed25519.PublicKey{o.key.Public().(ed25519.PublicKey)}}})
		must(t, err)
		s.server = s.start(t)
	}
	resume := o.pause(writeserver.Selector{Kind: "caller", Name: "bot@example.com"})
	prune()
	must(t, pause.Carry(t.Context(), (*chain.Chain)(o.chain), time.Now().Add(24*time.Hour)))
	s.WriteFile(t, "secret", strings.Repeat("n", 32))
	prune()
	records, _ := s.chain(t)
	if records[0].Status != "standing" || strings.Contains(string(records[0].State), "bot@") || strings.Contains(string(records[0].State), "loops") {
		t.Errorf("the chain begins with %+v", records[0])
	}
	if list, err := writeserver.Pauses(t.Context(), o.chain); len(list) != 1 || list[0].Name != "bot@example.com" || list[0].Reason != "It loops." {
		t.Errorf("the pauses are %+v, %v", list, err)
	}
	s.call(bot(""), "till_tip", "").Want(t, "error.code", "paused")

	// Nor does a pause that is over hold up a prune.
	resume()
	must(t, pause.Carry(t.Context(), (*chain.Chain)(o.chain), time.Now().Add(24*time.Hour)))
	prune()
	if records, _ = s.chain(t); slices.ContainsFunc(records, func(r audit.Record) bool { return r.Event == audit.Pause }) {
		t.Errorf("the chain begins with %+v", records[0])
	}
}

func TestEachStartAndReloadRecordsItsCatalog(t *testing.T) {
	s := newTill(t)
	s.start(t)
	s.edit("max: 400", "max: 500")
	if s.WriteFile(t, "postern.yaml", "services: ["); s.server.Reload(t.Context()) == nil {
		t.Fatal("the faulty catalog loads")
	}
	var statuses, digests []string
	for r, err := range s.operator(t).chain.Search(t.Context(), audit.Filter{Event: audit.Catalog, OldestFirst: true}) {
		must(t, err)
		statuses, digests = append(statuses, r.Status), append(digests, rig.Answer{Text: string(r.State)}.Get("digest"))
	}
	if !slices.Equal(statuses, []string{"started", "started", "reloaded"}) || digests[0] != digests[1] || digests[1] == digests[2] {
		t.Errorf("the chain has %q, with the digests %q", statuses, digests)
	}
}

func TestAPauseOutlastsItsCallersErasure(t *testing.T) {
	s := newTill(t)
	o, carry := s.operator(t), time.Now().Add(24*time.Hour)
	resume := o.pause(writeserver.Selector{Kind: "caller", Name: "bot@example.com"})
	must(t, pause.Carry(t.Context(), (*chain.Chain)(o.chain), carry))
	s.erase(t, writeserver.Erasure{Caller: "bot@example.com", Reason: "They asked."})
	must(t, pause.Carry(t.Context(), (*chain.Chain)(o.chain), carry))
	if _, export := s.chain(t); strings.Contains(export, "bot@") || strings.Contains(export, "loops") {
		t.Errorf("the chain still has the name or the reason:\n%s", export)
	}
	if list, err := writeserver.Pauses(t.Context(), o.chain); len(list) != 1 || list[0].Kind != "caller_digest" {
		t.Errorf("the pauses are %+v, %v", list, err)
	}
	s.call(bot(""), "till_tip", "").Want(t, "error.code", "paused")
	resume()
	s.call(bot(""), "till_tip", "").Want(t, "status", "succeeded")
	s.chain(t)
}
