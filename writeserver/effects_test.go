package writeserver_test

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/writeserver"
)

// trip is a site in front of a database, and of an API that keeps every change and never deduplicates.
type trip struct {
	*site
	t      *testing.T
	db     *sql.DB
	server *writeserver.Server
	agent  *rig.Client

	mu sync.Mutex
	// sent has each change's method and path, and bodies its key and body.
	sent, bodies []string
	// answers holds the statuses that the next requests get, by method and path.
	answers map[string][]int
}

func newTrip(t *testing.T) *trip {
	t.Helper()
	s := &trip{t: t, answers: map[string][]int{}}
	api := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(api.Close)
	catalog, err := os.ReadFile("testdata/trip.yaml")
	must(t, err)
	s.site = newSite(t, strings.ReplaceAll(string(catalog), "API_URL", api.URL))
	receipts, err := writeserver.ReceiptsDDL("sqlite", "postern_receipts")
	must(t, err)
	s.db = s.SQLite(t, "trip.db", "CREATE TABLE trips (id INTEGER PRIMARY KEY, who);"+receipts)
	s.server = s.start(t)
	s.agent = s.client(t, s.server, login.Grant{Subject: "agent"})
	return s
}

func (s *trip) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	request, status := r.Method+" "+r.URL.Path, http.StatusOK
	if next := s.answers[request]; len(next) > 0 {
		status, s.answers[request] = next[0], next[1:]
	}
	if r.Method != http.MethodGet {
		s.sent, s.bodies = append(s.sent, request), append(s.bodies, r.Header.Get("Idempotency-Key")+" "+string(body))
	}
	if body, isFixed := fixedBodies[r.URL.Path]; isFixed {
		_, _ = io.WriteString(w, body)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"id":"n%d","unread":"private"}`, len(s.sent))
}

func (s *trip) answer(request string, statuses ...int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[request] = statuses
}

func (s *trip) want(rows int, sent ...string) {
	s.t.Helper()
	var got int
	must(s.t, s.db.QueryRowContext(s.t.Context(), "SELECT count(*) FROM trips").Scan(&got))
	s.mu.Lock()
	defer s.mu.Unlock()
	if got != rows || !slices.Equal(s.sent, sent) {
		s.t.Fatalf("there are %d rows and the API got %q; want %d and %q", got, s.sent, rows, sent)
	}
}

func (s *trip) call(name, arguments string) rig.Answer {
	return s.agent.Call(s.t.Context(), name, arguments)
}

func (s *trip) await(op, status string) rig.Answer {
	s.t.Helper()
	var got rig.Answer
	testbed.Eventually(s.t, op+" to be "+status, func() bool {
		got = s.call("postern_get_operation", fmt.Sprintf(`{"operation_id":%q}`, op))
		return got.Get("status") == status
	})
	return got
}

// resolve waits out the deadline of what is unknown.
func (s *trip) resolve(op, status string) {
	s.t.Helper()
	testbed.Eventually(s.t, op+" to be resolved", func() bool {
		records, _ := s.chain(s.t)
		records = slices.DeleteFunc(records, func(r chain.Record) bool { return !slices.Contains(r.Marks, "op:"+op) })
		return writeserver.Resolve(s.t.Context(), s.options(), writeserver.Decision{OperationID: op, Status: status, Reason: "I looked.", Seen: records[len(records)-1].Seq}) == nil
	})
}

func (s *trip) undo(op string) error {
	return writeserver.Undo(s.t.Context(), s.options(), op, "The trip is off.", chain.Caller{Subject: "ops"})
}

func (s *trip) wantTrail(op string, want ...string) {
	s.t.Helper()
	records, _ := s.chain(s.t)
	var got []string
	for _, r := range records {
		if slices.Contains(r.Marks, "op:"+op) {
			got = append(got, fmt.Sprint(r.Event, " ", r.Step, ": ", r.Status))
		}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the chain has %q, want %q", got, want)
	}
}

func TestATaskRunsEachEffectOnceAndInOrder(t *testing.T) {
	s := newTrip(t)
	const call = `{"car":false,"idempotency_key":"k"}`
	op := s.call("trip_book", call).Want(t, "status", "succeeded", "result.hotel", "n1", "result.flight", "n2").Get("operation_id")
	s.call("trip_book", call).Want(t, "deduplicated", "true", "result.hotel", "n1")
	s.want(1, "POST /hotel", "POST /flight")
	s.wantTrail(op, "intent row: running", "outcome row: step_succeeded", "intent hotel: running", "outcome hotel: step_succeeded",
		"intent car: running", "outcome car: step_skipped", "intent flight: running", "outcome flight: succeeded")

	// The budget of three is charged once for each task.
	s.call("trip_book", `{"who":"bo"}`).Want(t, "status", "succeeded")
	s.call("trip_book", `{"who":"cy"}`).Want(t, "status", "succeeded")
	s.call("trip_book", `{"who":"di"}`).Want(t, "error.code", "over_budget")
}

func TestWhenSkipsEffects(t *testing.T) {
	s := newTrip(t)
	s.call("trip_maybe", `{"who":"nobody","car":false}`).Want(t, "error.code", "rejected")
	s.call("trip_maybe", `{"car":false}`).Want(t, "result.id", "n1")
	s.call("trip_maybe", `{"who":"nobody"}`).Want(t, "result.id", "n2")
	s.want(0, "POST /pay", "POST /car")
}

func TestAFailureUndoesTheEffectsBeforeItLastFirst(t *testing.T) {
	s := newTrip(t)
	s.answer("POST /flight", http.StatusTooManyRequests)
	const call = `{"car":false,"idempotency_key":"k"}`
	op := s.call("trip_book", call).Want(t, "error.code", "rate_limited", "error.retry", "fix_call", "error.details.undone", `["row","hotel"]`).Get("error.operation_id")
	s.await(op, "undone")
	s.call("trip_book", call).Want(t, "error.code", "undone", "error.details.cause.code", "rate_limited")
	s.call("trip_stay", `{"after":"k"}`).Want(t, "error.code", "dependency_failed")
	s.want(0, "POST /hotel", "POST /flight", "DELETE /hotel/n1")
	wantRefusal(t, s.undo(op), "it is undone")
	s.call("trip_book", `{"car":false,"idempotency_key":"new"}`).Want(t, "status", "succeeded")
}

func TestACheckBetweenEffectsUndoesThem(t *testing.T) {
	s := newTrip(t)
	s.call("trip_checked", `{}`).Want(t, "error.code", "rejected", "error.details.undone", `["hotel"]`)
	s.answer("POST /hotel", http.StatusBadRequest)
	s.await(s.call("trip_checked", `{}`).Want(t, "error.details.undone", "").Get("error.operation_id"), "failed")
	s.want(0, "POST /hotel", "DELETE /hotel/n1", "POST /hotel")
}

func TestTheSameCallGoesOnWithATaskThatIsPartlyDone(t *testing.T) {
	s := newTrip(t)
	s.answer("POST /flight", http.StatusTooManyRequests, http.StatusBadRequest)
	op := s.call("trip_pay_then_fly", `{"idempotency_key":"k"}`).
		Want(t, "error.code", "partly_done", "error.retry", "same_call", "error.details.done", `["pay","hotel"]`, "error.details.failed", "flight").Get("error.operation_id")
	s.call("trip_pay_then_fly", `{"who":"bo","idempotency_key":"k"}`).Want(t, "error.code", "key_conflict")
	s.client(t, s.server, login.Grant{Subject: "agent", Groups: []string{"banned"}}).Call(t.Context(), "trip_pay_then_fly", `{}`).Want(t, "error.code", "forbidden")
	wantRefusal(t, writeserver.Resolve(t.Context(), s.options(), writeserver.Decision{OperationID: op, Status: "failed", Reason: "No."}), "has not failed")
	s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "partly_done", "error.retry", "no", "error.operation_id", op)

	var racing sync.WaitGroup
	for range 5 {
		racing.Go(func() {
			if got := s.call("trip_pay_then_fly", `{"idempotency_key":"other"}`); got.Get("operation_id") != op {
				t.Errorf("got %s, want the success of %s", got.Text, op)
			}
		})
	}
	racing.Wait()
	s.call("trip_pay_then_fly", `{"idempotency_key":"k"}`).Want(t, "deduplicated", "true")
	s.want(0, "POST /pay", "POST /hotel", "POST /flight", "POST /flight", "POST /flight")
	if want := ` {"payment":"n1"}`; s.bodies[4] != want {
		t.Errorf("the last request was %s, want %s", s.bodies[4], want)
	}
}

func TestATaskWhoseUndoFailedNeverGoesForward(t *testing.T) {
	s := newTrip(t)
	s.edit(t, "wait: 20s", "wait: 20ms")
	s.agent = s.client(t, s.start(t), login.Grant{Subject: "agent"})
	s.answer("POST /flight", http.StatusBadRequest)
	s.answer("DELETE /hotel/n1", http.StatusConflict)
	op := s.call("trip_book", `{}`).Want(t, "error.code", "partly_done", "error.retry", "no",
		"error.details.done", `["row","hotel"]`, "error.details.undone", `["car"]`, "error.details.undo_failed", "hotel").Get("error.operation_id")
	s.call("trip_book", `{}`).Want(t, "error.code", "partly_done", "error.operation_id", op)
	s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "busy")

	must(t, s.undo(op))
	s.await(op, "undone")
	s.want(0, "POST /hotel", "POST /car", "POST /flight", "DELETE /car", "DELETE /hotel/n1", "DELETE /hotel/n1")
	s.call("trip_pay_then_fly", `{}`).Want(t, "status", "succeeded")
}

func TestAnUnknownEffectStopsATaskUntilItIsSettled(t *testing.T) {
	for settled, c := range map[string]struct {
		status string
		rows   int
		then   []string
	}{"succeeded": {"succeeded", 1, []string{"POST /flight"}}, "failed": {"undone", 0, []string{"DELETE /hotel/n1"}}} {
		t.Run(settled, func(t *testing.T) {
			s := newTrip(t)
			s.answer("POST /car", http.StatusBadGateway)
			op := s.call("trip_book", `{}`).Want(t, "error.code", "outcome_unknown", "error.details.unknown", "car").Get("error.operation_id")
			s.call("trip_book", `{}`).Want(t, "error.code", "outcome_unknown")
			wantRefusal(t, s.undo(op), "it is unknown")
			s.want(1, "POST /hotel", "POST /car")
			s.resolve(op, settled)
			s.await(op, c.status)
			s.want(c.rows, append([]string{"POST /hotel", "POST /car"}, c.then...)...)
		})
	}
}

func TestEachEffectHasItsOwnWayToSettle(t *testing.T) {
	s := newTrip(t)
	s.answer("POST /hotel", http.StatusBadGateway)
	op := s.call("keyed_book", `{}`).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	s.await(op, "succeeded").Want(t, "result.id", "n4")
	s.want(0, "POST /pay", "POST /hotel", "POST /hotel", "POST /flight")
	keys := slices.Compact(slices.Clone(s.bodies))
	for i := range keys {
		keys[i], _, _ = strings.Cut(keys[i], " ")
	}
	if len(slices.Compact(keys)) != 3 || s.bodies[1] != s.bodies[2] || !strings.HasSuffix(s.bodies[3], `{"hotel":"n3"}`) {
		t.Errorf("the API got %q; want a key for each effect, which only the resend reuses", s.bodies)
	}

	s.answer("POST /flight", http.StatusBadGateway)
	s.await(s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "outcome_unknown").Get("error.operation_id"), "succeeded")
}

func TestATaskStopsForAnOperator(t *testing.T) {
	t.Run("if a step needs a lost reply", func(t *testing.T) {
		s := newTrip(t)
		s.answer("POST /pay", http.StatusBadGateway)
		op := s.call("trip_pay_then_fly", `{}`).Get("error.operation_id")
		s.resolve(op, "succeeded")
		s.await(op, "partly_done")
		s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "partly_done", "error.retry", "no")
		// It takes back what it can, and the payment still stands.
		must(t, s.undo(op))
		testbed.Eventually(t, "the undo", func() bool { return s.await(op, "partly_done").Get("steps.1.status") == "undone" })
		s.resolve(op, "undone")
		s.await(op, "undone")
		s.want(0, "POST /pay", "POST /hotel", "DELETE /hotel/n2")
	})
	t.Run("if an undo does", func(t *testing.T) {
		s := newTrip(t)
		s.answer("POST /hotel", http.StatusBadGateway)
		s.answer("POST /car", http.StatusBadRequest)
		op := s.call("trip_book", `{}`).Get("error.operation_id")
		s.resolve(op, "succeeded")
		s.await(op, "partly_done")
		wantRefusal(t, s.undo(op), "reply that was lost")
		s.want(1, "POST /hotel", "POST /car")
	})
	for name, edit := range map[string][2]string{"if its tool is edited": {"path: /flight, json: {trip", "path: /train, json: {trip"}, "or removed": {"      book:\n        locks", "      reserve:\n        locks"}} {
		t.Run(name, func(t *testing.T) {
			s := newTrip(t)
			s.answer("POST /car", http.StatusBadGateway)
			op := s.call("trip_book", `{}`).Get("error.operation_id")
			s.edit(t, edit[0], edit[1])
			must(t, s.server.Reload(t.Context()))
			s.resolve(op, "succeeded")
			s.await(op, "partly_done")
			wantRefusal(t, s.undo(op), "edited or removed")
			s.want(1, "POST /hotel", "POST /car")
		})
	}
}

func TestAnOperatorUndoesAFinishedWriteOnce(t *testing.T) {
	s := newTrip(t)
	op := s.call("trip_stay", `{"idempotency_key":"k"}`).Want(t, "result.id", "n1").Get("operation_id")
	var racing sync.WaitGroup
	var accepted atomic.Int32
	for range 3 {
		racing.Go(func() {
			if s.undo(op) == nil {
				accepted.Add(1)
			}
		})
	}
	racing.Wait()
	s.await(op, "undone")
	s.call("trip_stay", `{"idempotency_key":"k"}`).Want(t, "error.code", "undone", "error.details.status", "undone")
	if s.want(0, "POST /hotel", "DELETE /hotel/n1"); accepted.Load() != 1 {
		t.Errorf("%d undos were accepted, want 1", accepted.Load())
	}
	s.wantTrail(op, "intent step 1: running", "outcome step 1: succeeded", "undo : running", "intent undo step 1: running", "outcome undo step 1: undone")
	wantRefusal(t, s.undo(s.call("trip_maybe", `{}`).Get("operation_id")), "has an `undo`")

	booked := s.call("trip_book", `{}`).Get("operation_id")
	s.answer("POST /pay", http.StatusBadGateway)
	s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "outcome_unknown")
	wantRefusal(t, s.undo(booked), "holds one of its locks")
}

func TestATaskThatWasFinishedByHandIsNotUndone(t *testing.T) {
	s := newTrip(t)
	s.answer("POST /flight", http.StatusBadRequest)
	s.answer("DELETE /hotel/n1", http.StatusConflict)
	op := s.call("trip_book", `{"car":false}`).Want(t, "error.code", "partly_done").Get("error.operation_id")
	s.resolve(op, "succeeded")
	// The undos would leave the flight that the operator booked, and call the task undone.
	wantRefusal(t, s.undo(op), "finished it by hand")
	s.want(1, "POST /hotel", "POST /flight", "DELETE /hotel/n1")
}

var fixedBodies = map[string]string{
	"/text": "done", "/page": `{"items":[{"n":1}],"total":50}`, "/login": "<!DOCTYPE html><html>Please sign in</html>", "/refusal": `{"ok":false}`,
}

func TestATaskJudgesAndShowsItsRepliesAsOneEffectWould(t *testing.T) {
	s := newTrip(t)
	s.call("trip_prove_twins", `{}`).Want(t, "status", "succeeded", "result.proof", "")
	s.call("trip_prove_nobody", `{}`).Want(t, "result.proof", "")
	s.call("trip_say", `{}`).Want(t, "result.text", "done")
	s.call("trip_one_page", `{}`).Want(t, "status", "succeeded", "result.total", "", "result.items.0.n", "1")
	s.call("trip_behind_a_login", `{}`).Want(t, "error.code", "outcome_unknown")
	s.answer("GET /view", http.StatusInternalServerError)
	s.call("trip_then_look", `{}`).Want(t, "status", "succeeded")
	s.call("trip_look_first", `{}`).Want(t, "error.code", "rejected")
	s.want(0, "POST /pay", "POST /car", "POST /text", "POST /page", "POST /car", "POST /login", "POST /hotel")
}
