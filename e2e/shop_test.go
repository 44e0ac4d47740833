package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

var (
	shopScopes     = []string{"shop:read", "shop:books", "shop:pay", "shop:cancel_order"}
	shopReadTools  = []string{"shop_find_orders", "shop_get_order", "shop_list_payments"}
	shopWriteTools = []string{"postern_get_operation", "shop_cancel_order", "shop_pay"}

	// clerk may call every tool of the shop.
	clerk = harness.Identity{Subject: "clerk", Scopes: shopScopes}
)

const (
	payment      = harness.JSON(`{"order_id":1,"cents":500}`)
	keyedPayment = harness.JSON(`{"order_id":1,"cents":500,"idempotency_key":"first"}`)
)

// shop is a deployment of testdata/shop.yaml.
type shop struct{ *harness.Deployment }

func newShop(t *testing.T, dialect harness.Dialect, options harness.Options) shop {
	t.Helper()
	if options.Database == nil {
		options.Database = harness.NewDatabase(t, dialect, shopSchema(t, dialect))
	}
	if options.Services = fixture(t, "shop.yaml"); options.Database.OnMySQL() {
		const readBack = "\n          - sql: SELECT order_id, cents FROM payments WHERE order_id = :order_id AND cents = :cents LIMIT 1"
		options.Services = strings.Replace(options.Services, " RETURNING order_id, cents", readBack, 1)
	}
	return shop{harness.Deploy(t, options)}
}

func shopSchema(t *testing.T, dialect harness.Dialect) string {
	if dialect == harness.PostgreSQL {
		return fixture(t, "shop.sql") + fixture(t, "gate.sql")
	}
	return fixture(t, "shop.sql")
}

func (s shop) wantPayments(t *testing.T, want int) {
	t.Helper()
	s.Database.Want(t, "SELECT count(*) FROM payments", strconv.Itoa(want))
}

// wantAttempts counts inserts whether or not they committed. It needs PostgreSQL.
func (s shop) wantAttempts(t *testing.T, want int) {
	t.Helper()
	s.Database.Want(t, "SELECT last_value FROM attempts", strconv.Itoa(want))
}

// holdPayment sends the shop's first payment, and returns once it is inside
// PostgreSQL, where it stays until release.
func (s shop) holdPayment(t *testing.T, client harness.Client) (reply func() harness.Reply) {
	t.Helper()
	s.Database.Query(t, "SELECT setval('gate_closed', 1)")
	t.Cleanup(func() { s.release(t) })
	reply = client.Go("shop_pay", keyedPayment)
	testbed.Eventually(t, "the payment to reach the database", func() bool {
		return s.Database.Query(t, "SELECT last_value FROM attempts") == "1"
	})
	return reply
}

func (s shop) release(t *testing.T) {
	t.Helper()
	s.Database.Query(t, "SELECT setval('gate_closed', 0)")
}

// events returns the records of one kind.
func (s shop) events(t *testing.T, event string) (records []harness.JSON) {
	t.Helper()
	for _, record := range s.Records(t) {
		if record.Get("event").Text() == event {
			records = append(records, record)
		}
	}
	return records
}
