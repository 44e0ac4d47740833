package e2e

import (
	"net/http"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestInitializeOnOneReplicaAndCallOnAnother(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		hop := func(role *harness.Role) harness.Client {
			client := role.Start(t).As(t, clerk)
			opened := client.Initialize().WantStatus(t, http.StatusOK)
			opened.Body.Want(t, "result.protocolVersion", harness.JSONf("%q", harness.Revision2025))
			if session := opened.Header.Get("Mcp-Session-Id"); session != "" {
				t.Errorf("got the session %s, want none", session)
			}
			return harness.Client{URL: role.Start(t).URL, Token: client.Token, Revision: harness.Revision2025}
		}
		hop(s.Read).Call("shop_get_order", `{"id":1}`).Result(t).Want(t, "customer", `"Sample Bakery"`)
		hop(s.Write).Call("shop_pay", payment).Result(t)
		s.wantPayments(t, 1)
	})
}

func TestACursorWorksOnAnotherReplica(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{})
	page := s.Read.Start(t).As(t, clerk).Call("shop_find_orders", `{"limit":1}`).Result(t)
	next := harness.JSONf(`{"limit":1,"cursor":%s}`, page.Get("next_cursor"))
	s.Read.Start(t).As(t, clerk).Call("shop_find_orders", next).Result(t).Want(t, "items.0.id", "2")
}

func TestSixteenRacingWritesMakeOneRow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arguments func(racer int) harness.JSON
		// Without the first call's key, a call that comes after it has ended
		// may be a deliberate repeat, and is told so.
		suspected bool
	}{
		"one key": {func(int) harness.JSON { return keyedPayment }, false},
		"no key":  {func(int) harness.JSON { return payment }, true},
		"a key each": {func(racer int) harness.JSON {
			return harness.JSONf(`{"order_id":1,"cents":500,"idempotency_key":"key-%d"}`, racer)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
				s := newShop(t, dialect, harness.Options{Settings: map[string]any{"write.wait": "20s"}})
				replicas := []harness.Client{s.Write.Start(t).As(t, clerk), s.Write.Start(t).As(t, clerk)}
				race := func() (executed int, operations map[harness.JSON]bool) {
					var replies []func() harness.Reply
					for racer := range 16 {
						replies = append(replies, replicas[racer%2].Go("shop_pay", c.arguments(racer)))
					}
					return tally(t, replies, c.suspected)
				}

				if executed, operations := race(); executed != 1 || len(operations) != 1 {
					t.Errorf("%d calls say that they ran, under the operations %v; want one", executed, operations)
				}
				s.wantPayments(t, 1)

				s.Redis.Do(t, "FLUSHALL")
				executed, operations := race()
				intents := s.events(t, "intent")
				if len(intents) != 1 || executed != 0 || len(operations) != 1 || !operations[intents[0].Get("operation_id")] {
					t.Errorf("after FLUSHALL %d calls ran, under the operations %v, with the intents %v", executed, operations, intents)
				}
				s.wantPayments(t, 1)
				s.Verify(t).Succeeded(t)
			})
		})
	}
}

// tally counts the replies that claim the effect, and the operations that all of them name.
func tally(t *testing.T, replies []func() harness.Reply, suspected bool) (executed int, operations map[harness.JSON]bool) {
	t.Helper()
	operations = map[harness.JSON]bool{}
	for _, wait := range replies {
		reply := wait()
		if suspected && reply.Code() != "" {
			operations[reply.Error(t, "duplicate_suspected").Get("operation_id")] = true
			continue
		}
		result := reply.Result(t)
		result.Want(t, "result.cents", "500")
		operations[result.Get("operation_id")] = true
		if result.Get("deduplicated") == "false" {
			executed++
		}
	}
	return executed, operations
}

func TestFLUSHALLDuringAWriteAdmitsNoTwin(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{Settings: map[string]any{"write.wait": "200ms"}})
	owner, other := s.Write.Start(t).As(t, clerk), s.Write.Start(t).As(t, clerk)
	reply := s.holdPayment(t, owner)

	other.Call("shop_pay", keyedPayment).Error(t, "in_progress")
	if s.Redis.Do(t, "DBSIZE") == "0" {
		t.Fatal("Redis holds no claim to lose")
	}
	s.Redis.Do(t, "FLUSHALL")
	other.Call("shop_pay", keyedPayment).Error(t, "in_progress")
	other.Call("shop_pay", payment).Error(t, "in_progress")

	s.release(t)
	operation := reply().Result(t).Get("operation_id")
	other.Call("shop_pay", keyedPayment).Result(t).Want(t, "operation_id", operation)
	s.wantAttempts(t, 1)
	s.wantPayments(t, 1)
}
