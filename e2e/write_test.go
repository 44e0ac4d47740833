package e2e

import (
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// No answer may depend on what Redis remembers.
func TestRetriesAndRepeats(t *testing.T) {
	t.Parallel()
	for name, flush := range map[string]bool{"Redis intact": false, "Redis flushed": true} {
		t.Run(name, func(t *testing.T) {
			harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
				store := dialect
				if dialect == harness.MySQL {
					store = harness.PostgreSQL
				}
				s := newShop(t, dialect, harness.Options{Audit: harness.NewDatabase(t, store, "")})
				client := s.Write.Start(t).As(t, clerk)
				pay := func(arguments harness.JSON) harness.Reply {
					if flush {
						s.Redis.Do(t, "FLUSHALL")
					}
					return client.Call("shop_pay", arguments)
				}
				first := pay(keyedPayment).Result(t).Get("operation_id")

				retry := pay(`{"idempotency_key":"first","cents":"500","order_id":1.0,"card":null}`).Result(t)
				retry.Want(t, "deduplicated", "true")
				retry.Want(t, "operation_id", first)
				pay(`{"order_id":1,"cents":501,"idempotency_key":"first"}`).Error(t, "key_conflict").Want(t, "operation_id", first)
				pay(`{"order_id":1,"cents":500,"idempotency_key":"new"}`).Error(t, "duplicate_suspected").Want(t, "operation_id", first)
				pay(payment).Error(t, "duplicate_suspected").Want(t, "operation_id", first)
				s.wantPayments(t, 1)

				repeat := harness.JSONf(`{"order_id":1,"cents":500,"repeat_of":%s}`, first)
				pay(repeat).Result(t).Want(t, "deduplicated", "false")
				pay(repeat).Result(t).Want(t, "deduplicated", "true")
				s.wantPayments(t, 2)
			})
		})
	}
}

func TestKeysAndOperationsBelongToTheirCaller(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{})
	write := s.Write.Start(t)
	owner, colleague := write.As(t, clerk), write.As(t, harness.Identity{Subject: "colleague", Scopes: shopScopes})

	byID := harness.JSONf(`{"operation_id":%s}`, owner.Call("shop_pay", keyedPayment).Result(t).Get("operation_id"))
	for _, arguments := range []harness.JSON{byID, `{"idempotency_key":"first"}`} {
		owner.Call("postern_get_operation", arguments).Result(t).Want(t, "result.cents", "500")
		colleague.Call("postern_get_operation", arguments).Error(t, "not_found")
	}
	colleague.Call("shop_pay", keyedPayment).Result(t).Want(t, "deduplicated", "false")
	s.Database.Want(t, "SELECT clerk FROM payments ORDER BY clerk", "clerk\ncolleague")
}
