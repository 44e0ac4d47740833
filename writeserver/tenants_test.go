package writeserver_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestAfterIsNotMetByAnotherTenantsSuccess(t *testing.T) {
	s, a, b := newTill(t), bot(`"tenant":"a"`), bot(`"tenant":"b"`)
	release := s.hold()
	first := s.begin(a, "till_for_tenant", `"idempotency_key":"k"`)
	s.awaitChanges(1)
	s.call(b, "till_for_tenant", `"idempotency_key":"k"`).Want(t, "error.code", "busy")
	release()
	<-first
	s.call(b, "till_for_tenant", `"thing":"second","after":"k"`).Want(t, "error.code", "dependency_failed")
}

func TestAnEditOfTheTenantsClaimShowsNoOtherTenantsResult(t *testing.T) {
	s, a, b := newTill(t), bot(`"tenant":"a","org":"a"`), bot(`"tenant":"b","org":"b"`)
	s.call(a, "till_for_tenant", `"idempotency_key":"k"`).Want(t, "result.change", "1")
	s.edit("caller.claims.tenant", "caller.claims.org")
	if got := s.call(b, "postern_get_operation", `"idempotency_key":"k"`).Text; strings.Contains(got, `"change":1`) {
		t.Errorf("b looked up a's result: %s", got)
	}
	for _, key := range []string{"other", "k"} {
		if got := s.call(b, "till_for_tenant", `"idempotency_key":%q`, key).Text; strings.Contains(got, `"change":1`) {
			t.Errorf("b, under the key %s, got a's result: %s", key, got)
		}
	}
}

func TestAProofOfAClaimIsNotGivenToAnotherTenant(t *testing.T) {
	s, a, b := newTill(t), bot(`"tenant":"a"`), bot(`"tenant":"b"`)
	s.edit("values: {id: args.thing, level: args.cents}}, duplicates: false", "values: {id: caller.claims.tenant, level: args.cents}}")
	proof := s.call(a, "till_identify", "").Want(t, "status", "succeeded").Get("result.proof")
	if got := s.call(b, "till_identify", "").Text; strings.Contains(got, proof) {
		t.Errorf("b got a's proof: %s\nand uses it: %s", got, s.call(b, "till_for_customer", `"proof":%q`, proof).Text)
	}
}

func mallocs(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func TestACallCostsTheSameHoweverManyTenantsMadeIt(t *testing.T) {
	s, cost := newTill(t), map[int]uint64{}
	for i := range 301 {
		cost[i] = mallocs(func() {
			s.call(bot(fmt.Sprintf(`"tenant":"t%d"`, i)), "till_for_tenant", "").Want(t, "status", "succeeded")
		})
	}
	if cost[300] > 2*cost[5] {
		t.Errorf("allocations: 5th %d, 100th %d, 300th %d", cost[5], cost[100], cost[300])
	}
}

func TestAClaimThatOnlyAboutReadsKeepsCustomersApart(t *testing.T) {
	s, a, b := newTill(t), bot(`"customer":"a"`), bot(`"customer":"b"`)
	s.edit("use_when: Asked.\n", "use_when: Asked.\n        about: {customer: caller.claims.customer}\n")
	op := s.call(a, "till_tip", `"idempotency_key":"k"`).Want(t, "result.change", "1").Get("operation_id")
	s.call(a, "postern_get_operation", `"operation_id":%q`, op).Want(t, "result.change", "1")
	if got := s.call(b, "postern_get_operation", `"operation_id":%q`, op).Text; strings.Contains(got, `"change":1`) {
		t.Errorf("b looked up a's result: %s", got)
	}
	s.call(b, "till_tip", `"idempotency_key":"k"`).Want(t, "result.change", "2")

	confirmation := s.call(a, "till_confirm", "").Get("error.details.confirmation")
	s.call(b, "till_confirm", `"confirmation":%q`, confirmation).Want(t, "error.code", "confirmation_required")
	request := s.call(a, "till_ask", "").Want(t, "error.code", "approval_required").Get("error.details.approval_id")
	if s.call(b, "till_ask", "").Get("error.details.approval_id") == request {
		t.Error("b was given a's request for approval")
	}
	s.call(b, "postern_withdraw_request", `"approval_id":%q`, request).Want(t, "error.code", "forbidden")
}
