package writeserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver"
)

func (s *site) erase(t *testing.T, e writeserver.Erasure) writeserver.ErasureReport {
	t.Helper()
	pem, err := os.ReadFile(filepath.Join(s.Dir, "audit.pem"))
	must(t, err)
	key, err := audit.ParsePrivateKey(pem)
	must(t, err)
	c, err := audit.Open(t.Context(), audit.Options{Store: "sqlite:" + filepath.Join(s.Dir, "audit.db"), SigningKey: key})
	must(t, err)
	defer c.Close()
	e.Reason = "Asked for."
	report, err := writeserver.Erase(t.Context(), s.options(), c, e)
	must(t, err)
	return report
}

func (s *site) replies() []string {
	return slices.DeleteFunc(s.redis.Keys(), func(key string) bool { return !strings.Contains(key, ":reply:") })
}

func wantWords(t *testing.T, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) {
		t.Errorf("got %s, want %q in it", text, words)
	}
}

func TestAnErasureLetsNoWriteRepeat(t *testing.T) {
	s := newSupport(t)
	s.edit(t, "      confirm: {confirm: true}", `      credit:
        budget: [{calls: 1, per: 1h, by: proof.id}]
        sql: INSERT INTO refunds (customer, cents) VALUES (:customer, :cents) RETURNING customer, :memo AS memo`)
	must(t, s.server.Reload(t.Context()))
	s.agent = s.client(t, s.server, login.Grant{Subject: "bot"})
	const ann, credit = "annabel", `"memo":"private","idempotency_key":"k"`
	boss, erasure := s.person("boss", "finance"), writeserver.Erasure{About: audit.About{Name: "customer", Value: ann}}
	ask := func(cents int) string {
		return s.as(ann, "shop_ask", `"cents":%d,"idempotency_key":"ask-%[1]d"`, cents).Get("error.details.approval_id")
	}

	op := s.as(ann, "shop_credit", credit).Want(t, "result.memo", "private").Get("operation_id")
	s.as(ann, "shop_credit", credit).Want(t, "result.memo", "private")
	other := s.as("bogdan", "shop_credit", credit).Get("operation_id")
	approved := ask(1)
	must(t, s.server.Queue().Decide(t.Context(), approved, boss, true, "For annabel."))
	outcome(t, s.agent, approved, "").Want(t, "status", "succeeded")
	denied := ask(2)
	must(t, s.server.Queue().Decide(t.Context(), denied, boss, false, "Not for annabel."))
	s.server.StopRunning()
	due, waiting := ask(3), ask(4)
	must(t, s.server.Queue().Decide(t.Context(), due, boss, true, ""))
	if len(s.replies()) != 2 {
		t.Fatalf("Redis has the replies %q, want two", s.replies())
	}

	want := writeserver.ErasureReport{Records: 11, Operations: 2, WaitingRequests: slices.Sorted(slices.Values([]string{due, waiting}))}
	if got := s.erase(t, erasure); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, id := range want.WaitingRequests {
		s.as(ann, "postern_withdraw_request", `"approval_id":%q`, id).Want(t, "status", "withdrawn")
	}
	if got := s.erase(t, erasure); !reflect.DeepEqual(got, writeserver.ErasureReport{Records: 7}) {
		t.Errorf("got %+v, want the records of the two requests", got)
	}
	records, export := s.chain(t)
	if left := s.replies(); strings.Contains(export+s.redis.Dump(), ann) || len(left) != 1 || !strings.HasSuffix(left[0], other) {
		t.Errorf("the customer is still there, or the replies %q are not the other's alone:\n%s", left, export)
	}
	for _, r := range records {
		if r.Event == audit.Approval {
			if _, err := s.server.MessageOf(t.Context(), r); err != nil {
				t.Errorf("the notice of record %d: %v", r.Seq, err)
			}
		}
	}
	if listed, err := s.server.Queue().Decided(t.Context(), boss, 10); len(listed) > 0 || err != nil {
		t.Errorf("the queue lists %+v and %v, want nothing", listed, err)
	}

	wantWords(t, s.as(ann, "shop_credit", credit).Want(t, "deduplicated", "true", "operation_id", op).Get("result.hint"), "erased")
	wantWords(t, s.as(ann, "shop_credit", `"memo":"private","idempotency_key":"new"`).Want(t, "error.code", "duplicate_suspected").Text, "erased")
	s.as(ann, "shop_credit", `"cents":2,"idempotency_key":"k"`).Want(t, "error.code", "key_conflict")
	s.as(ann, "shop_credit", `"cents":2`).Want(t, "error.code", "over_budget")
	s.as(ann, "shop_ask", `"cents":1,"idempotency_key":"ask-1"`).Want(t, "deduplicated", "true")
	wantWords(t, s.as(ann, "shop_ask", `"cents":2,"idempotency_key":"ask-2"`).Want(t, "error.code", "approval_denied").Text, "erased")
	for _, named := range []string{`"idempotency_key":"k"`, fmt.Sprintf(`"operation_id":%q`, op), fmt.Sprintf(`"approval_id":%q`, approved)} {
		wantWords(t, s.as(ann, "postern_get_operation", "%s", named).Want(t, "error.code", "not_found").Text, "erased")
	}
	s.as("bogdan", "shop_credit", credit).Want(t, "result.memo", "private")
	s.wantRefunds(t, 3)
	s.chain(t)
}

func TestAnErasedTaskIsNotUndone(t *testing.T) {
	s := newTrip(t)
	op := s.call("trip_book", `{"car":false}`).Want(t, "status", "succeeded").Get("operation_id")
	if got := s.erase(t, writeserver.Erasure{Caller: "agent"}); got.Operations != 1 {
		t.Fatalf("got %+v, want the task erased", got)
	}
	wantWords(t, fmt.Sprint(s.undo(op)), "cannot be undone: its arguments have been erased")
	if records, _ := s.chain(t); slices.ContainsFunc(records, func(r audit.Record) bool { return r.Event == audit.Undo }) {
		t.Error("the undo was recorded")
	}
	s.want(1, "POST /hotel", "POST /flight")
}

// With only its caller gone, the task passes the first look and is found erased under the lock.
func TestAnErasureThatOvertakesAnUndoRefusesIt(t *testing.T) {
	s := newTrip(t)
	op := s.call("trip_book", `{"car":false}`).Want(t, "status", "succeeded").Get("operation_id")
	s.SQLite(t, "audit.db", "DELETE FROM postern_audit_parts WHERE name = 'caller'")
	wantWords(t, fmt.Sprint(s.undo(op)), "cannot be undone: its arguments have been erased")
}

func TestARefusalUnderAnExpiredProofIsErasedWithItsCustomer(t *testing.T) {
	s := newSupport(t)
	s.edit(t, "proves: {name: identity,", "proves: {for: 1s, name: identity,")
	must(t, s.read.Reload(t.Context()))
	proof := s.proofOf("annabel")
	testbed.Eventually(t, "the proof to expire", func() bool {
		return s.reader(t, login.Grant{Subject: "bot"}).Call(t.Context(), "shop_refunds", fmt.Sprintf(`{"proof":%q}`, proof)).Get("error.code") != ""
	})
	s.agent.Call(t.Context(), "shop_refund", fmt.Sprintf(`{"cents":42,"proof":%q}`, proof)).Want(t, "error.code", "prerequisite_required")
	s.agent.Call(t.Context(), "shop_refund", fmt.Sprintf(`{"cents":"annabel's","proof":%q}`, proof)).Want(t, "error.code", "invalid_arguments")
	if got := s.erase(t, writeserver.Erasure{About: audit.About{Name: "customer", Value: "annabel"}}); got.Records != 2 {
		t.Errorf("got %+v, want both refusals erased", got)
	}
	s.wantRefunds(t, 0)
}

func TestAUUIDIsOneCustomerInEitherCase(t *testing.T) {
	s := newSupport(t)
	const id = "0a1b2c3d-0000-4000-8000-00000000000f"
	s.as(id, "shop_refund", `"cents":1`).Want(t, "status", "succeeded")
	s.agent.Call(t.Context(), "shop_tag", fmt.Sprintf(`{"name":%q}`, strings.ToUpper(id))).Want(t, "status", "succeeded")
	s.erase(t, writeserver.Erasure{About: audit.About{Name: "customer", Value: "0A1b" + id[4:]}})
	if _, export := s.chain(t); strings.Contains(strings.ToLower(export), id) {
		t.Errorf("the customer is still there:\n%s", export)
	}
}
