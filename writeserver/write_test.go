package writeserver_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

func TestRetries(t *testing.T) {
	for _, flush := range []bool{false, true} {
		t.Run(fmt.Sprint("redis emptied: ", flush), func(t *testing.T) {
			b := newBank(t, "")
			pay := func(arguments string) rig.Answer {
				if flush {
					b.redis.FlushAll()
				}
				return b.clerk.Call(t.Context(), "bank_pay", arguments)
			}
			first := pay(`{"cents":5,"idempotency_key":"a"}`).Want(t, "status", "succeeded", "deduplicated", "false", "result", `{"id":1}`)
			id := first.Get("operation_id")
			b.wantPayments(t, "op = '"+id+"'", 1)

			// The same call, spelled another way.
			pay(`{"memo":"none","idempotency_key":"a","cents":"5.0"}`).Want(t, "operation_id", id, "deduplicated", "true", "result", `{"id":1}`)
			pay(`{"cents":6,"idempotency_key":"a"}`).Want(t, "error.code", "key_conflict", "error.operation_id", id, "error.details.status", "succeeded")
			for _, arguments := range []string{`{"cents":5}`, `{"cents":5,"idempotency_key":"b"}`, `{"cents":5,"repeat_of":"op_other"}`} {
				pay(arguments).Want(t, "error.code", "duplicate_suspected", "error.operation_id", id, "error.details.result", `{"id":1}`)
			}
			pay(fmt.Sprintf(`{"cents":7,"repeat_of":%q}`, id)).Want(t, "error.code", "invalid_arguments")
			b.wantPayments(t, "true", 1)

			second := pay(fmt.Sprintf(`{"cents":5,"repeat_of":%q}`, id)).Want(t, "deduplicated", "false", "result.id", "2").Get("operation_id")
			pay(fmt.Sprintf(`{"cents":5,"repeat_of":%q}`, second)).Want(t, "deduplicated", "false", "result.id", "3")
			pay(fmt.Sprintf(`{"cents":5,"repeat_of":%q,"idempotency_key":"c"}`, id)).Want(t, "operation_id", second, "deduplicated", "true")
			// That replay bound its key.
			pay(`{"cents":8,"idempotency_key":"c"}`).Want(t, "error.code", "key_conflict", "error.operation_id", second)
			b.wantPayments(t, "true", 3)
		})
	}
}

func TestWhatMakesTwoCallsDifferent(t *testing.T) {
	b := newBank(t, "")
	for _, grant := range []login.Grant{{Subject: "x", Client: "tenant-1"}, {Subject: "y", Client: "tenant-1"}, {Subject: "y", Client: "tenant-2"}} {
		b.client(t, b.server, grant).Call(t.Context(), "bank_pay", `{"cents":9007199254740992}`).Want(t, "deduplicated", "false")
	}
	// The tool reads neither the email nor the groups.
	y := b.client(t, b.server, login.Grant{Subject: "y", Client: "tenant-1", Email: "y@example.com", Groups: []string{"new"}})
	y.Call(t.Context(), "bank_pay", `{"cents":9007199254740992}`).Want(t, "error.code", "duplicate_suspected")
	y.Call(t.Context(), "bank_pay", `{"cents":9007199254740993}`).Want(t, "deduplicated", "false")
	b.wantPayments(t, "true", 4)
	b.wantPayments(t, "cents = 9007199254740993", 1)
}

func TestRacingTwinsTakeEffectOnce(t *testing.T) {
	b := newBank(t, "wait: 1m")
	for round, key := range []func(int) string{func(int) string { return "k" }, func(int) string { return "" }, func(i int) string { return fmt.Sprint(i) }} {
		answers := make([]rig.Answer, 16)
		var racing sync.WaitGroup
		for i := range answers {
			racing.Go(func() {
				answers[i] = b.clerk.Call(t.Context(), "bank_pay", fmt.Sprintf(`{"cents":%d,"idempotency_key":%q}`, round+1, key(i)))
			})
		}
		racing.Wait()
		fresh := 0
		for _, answer := range answers {
			switch {
			case answer.Get("deduplicated") == "false":
				fresh++
			case round == 0 || answer.Get("error.code") != "duplicate_suspected":
				answer.Want(t, "deduplicated", "true")
			}
		}
		if fresh != 1 {
			t.Errorf("%d calls were told that they ran, want 1", fresh)
		}
		b.wantPayments(t, fmt.Sprint("cents = ", round+1), 1)
	}
}

func TestAFailureHasNoEffectAndFreesItsKey(t *testing.T) {
	b := newBank(t, "")
	call := func(tool, arguments string) rig.Answer { return b.clerk.Call(t.Context(), tool, arguments) }
	call("bank_relabel_all", `{}`).Want(t, "error.code", "not_found")
	call("bank_pay_then_refuse", `{"idempotency_key":"k"}`).Want(t, "error.code", "rejected", "error.message", "Changed my mind.")
	call("bank_pay_orphan", `{"idempotency_key":"k"}`).Want(t, "error.code", "not_found", "error.message", "No such parent.")
	id := call("bank_pay", `{"cents":0,"idempotency_key":"k"}`).Want(t, "error.code", "invalid_arguments").Get("error.operation_id")
	call("postern_get_operation", fmt.Sprintf(`{"operation_id":%q}`, id)).Want(t, "status", "failed")
	b.wantPayments(t, "true", 0)

	call("bank_pay", `{"cents":1,"idempotency_key":"k"}`).Want(t, "deduplicated", "false")
	call("bank_pay_count", `{}`).Want(t, "result.cents", "2")
	call("bank_relabel_all", `{}`).Want(t, "error.code", "rejected")
	call("bank_relabel", `{"ids":[1,2,3]}`).Want(t, "error.code", "rejected")
	b.wantPayments(t, "memo IN ('all', 'new')", 0)
	call("bank_relabel", `{"ids":[1,2]}`).Want(t, "result", `{"rows_changed":2}`)
}

func TestAResultThatCannotBeShapedIsStillASuccess(t *testing.T) {
	b := newBank(t, "")
	if got := b.clerk.Call(t.Context(), "bank_pay_unshaped", `{}`).Want(t, "status", "succeeded"); got.Get("result.hint") == "" {
		t.Errorf("got %s, want a hint", got.Text)
	}
	b.wantPayments(t, "true", 1)
}

func TestSensitiveValuesStayOutOfTheStoresAndTheLog(t *testing.T) {
	const card = "4111-1111-1111-1111"
	b := newBank(t, "")
	pay := func(arguments string) rig.Answer { return b.clerk.Call(t.Context(), "bank_pay", arguments) }
	for range 2 {
		pay(`{"cents":1,"idempotency_key":"key-of-mine","card":"`+card+`"}`).Want(t, "result.receipt", "charged to "+card)
	}
	pay(`{"cents":0,"card":"`+card+`"}`).Want(t, "error.message", "Cents on "+card+" must be above zero.")
	pay(`{"cents":"x","card":"`+card+`","crad":"`+card+`"}`).Want(t, "error.code", "invalid_arguments")
	_, export := b.chain(t)
	for place, text := range map[string]string{"the chain": export, "Redis": b.redis.Dump(), "the log": b.Logs()} {
		if strings.Contains(text, card) || strings.Contains(text, "key-of-mine") {
			t.Errorf("%s holds the card or the key: %s", place, text)
		}
	}
	b.redis.FlushAll()
	got := pay(`{"cents":1,"idempotency_key":"key-of-mine","card":"`+card+`"}`).Want(t, "deduplicated", "true")
	if !strings.HasPrefix(got.Get("result.receipt"), "charged to masked:") {
		t.Errorf("without Redis, got %s, want the chain's masked result", got.Text)
	}
}

func TestASensitiveValueIsMaskedInsideAnotherArgument(t *testing.T) {
	const card = "4111-1111-1111-1111"
	b := newBank(t, "")
	pay := func(arguments string) rig.Answer { return b.clerk.Call(t.Context(), "bank_pay", arguments) }
	paid := `{"cents":1,"idempotency_key":"a","card":"` + card + `","memo":"by ` + card + `"}`
	pay(paid).Want(t, "status", "succeeded")
	pay(paid).Want(t, "deduplicated", "true")
	b.wantPayments(t, "memo = 'by "+card+"'", 1)
	// The refusal quotes the start of cents, and for some of these ends inside the card.
	for padding := 0; padding < 100; padding += 8 {
		pay(`{"cents":"`+strings.Repeat("x", padding)+card+strings.Repeat("x", 100)+`","card":"`+card+`"}`).Want(t, "error.code", "invalid_arguments")
	}
	_, export := b.chain(t)
	if all := export + b.redis.Dump() + b.Logs(); strings.Contains(all, card[:5]+"1") || !strings.Contains(export, `"memo":"by masked:`) {
		t.Errorf("want the card masked, and the rest of the memo, in %s", all)
	}
}

func TestEveryCallLeavesARecord(t *testing.T) {
	b := newBank(t, "")
	for _, arguments := range []string{`{"cents":1,"idempotency_key":"a"}`, `{"cents":1,"idempotency_key":"a"}`, `{"cents":1}`, `{"cents":0}`, `{}`} {
		b.clerk.Call(t.Context(), "bank_pay", arguments)
	}
	stranger := b.client(t, b.server, login.Grant{Subject: "stranger", Scopes: []string{"bank:relabel"}})
	for range 130 {
		if got := stranger.Call(t.Context(), "bank_pay", `{"cents":1}`); got.HTTPStatus != http.StatusForbidden {
			t.Fatalf("got %d %s, want 403", got.HTTPStatus, got.Text)
		}
	}
	must(t, b.server.Close())

	records, _ := b.chain(t)
	var got []string
	strangers := 0
	for _, r := range records {
		if r.Caller.Subject == "stranger" {
			strangers += max(r.Count, 1)
		} else {
			got = append(got, strings.TrimSpace(fmt.Sprint(r.Event, " ", r.Status, " ", r.Credential, " ", r.Code)))
		}
	}
	want := []string{
		"catalog started", "intent running clerk", "outcome succeeded clerk", "replayed succeeded clerk", "refused refused clerk duplicate_suspected",
		"intent running clerk", "outcome failed clerk invalid_arguments", "refused refused clerk invalid_arguments",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if strangers != 130 || len(records) != len(want)+101 {
		t.Errorf("%d records count %d of the stranger's refusals, want 101 that count 130", len(records)-len(want), strangers)
	}
}

func TestGetOperationShowsOnlyTheCallersOwn(t *testing.T) {
	b := newBank(t, "")
	id := b.clerk.Call(t.Context(), "bank_pay", `{"cents":1,"idempotency_key":"a"}`).Get("operation_id")
	other := b.client(t, b.server, login.Grant{Subject: "clerk-2"})
	demoted := b.client(t, b.server, login.Grant{Subject: "clerk-1", Scopes: []string{}})
	for _, arguments := range []string{fmt.Sprintf(`{"operation_id":%q}`, id), `{"idempotency_key":"a"}`} {
		b.clerk.Call(t.Context(), "postern_get_operation", arguments).Want(t, "operation_id", id, "status", "succeeded", "tool", "bank_pay", "result.id", "1")
		other.Call(t.Context(), "postern_get_operation", arguments).Want(t, "error.code", "not_found")
		demoted.Call(t.Context(), "postern_get_operation", arguments).Want(t, "error.code", "forbidden")
	}
	b.clerk.Call(t.Context(), "postern_get_operation", `{}`).Want(t, "error.code", "invalid_arguments")
}

func TestWithoutRedisAWriteIsRefused(t *testing.T) {
	b := newBank(t, "")
	b.redis.Close()
	b.clerk.Call(t.Context(), "bank_pay", `{"cents":1}`).Want(t, "error.code", "unavailable", "error.retry", "same_call")
	b.wantPayments(t, "true", 0)
}

// Each replica has a Redis of its own, as if a failover had lost every claim.
func TestTheChainAloneStopsTwins(t *testing.T) {
	b := newBank(t, "wait: 1m")
	var clerks []*rig.Client
	for range 4 {
		b.redis = miniredis.RunT(t)
		clerks = append(clerks, b.client(t, b.start(t), login.Grant{Subject: "clerk-1"}))
	}
	for cents := 1; cents <= 10; cents++ {
		var racing sync.WaitGroup
		for _, clerk := range clerks {
			racing.Go(func() { clerk.Call(t.Context(), "bank_pay", fmt.Sprintf(`{"cents":%d}`, cents)) })
		}
		racing.Wait()
		b.wantPayments(t, fmt.Sprint("cents = ", cents), 1)
	}
}

func TestAKeyIsForgottenAfterItsTime(t *testing.T) {
	b := newBank(t, "key_ttl: 1s")
	b.clerk.Call(t.Context(), "bank_pay", `{"cents":1,"idempotency_key":"k"}`).Want(t, "status", "succeeded")
	testbed.Eventually(t, "the key to be free", func() bool {
		return b.clerk.Call(t.Context(), "bank_pay", `{"cents":2,"idempotency_key":"k"}`).Get("status") == "succeeded"
	})
	b.wantPayments(t, "true", 2)
}
