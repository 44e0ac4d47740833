package writeserver_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

// newTripWith adds tools to the API that honours idempotency keys, which is the catalog's last service.
func newTripWith(t *testing.T, tools string) *trip {
	t.Helper()
	s := newTrip(t)
	catalog, err := os.ReadFile(s.Catalog)
	must(t, err)
	s.WriteFile(t, "postern.yaml", string(catalog)+tools)
	must(t, s.server.Reload(t.Context()))
	s.agent = s.client(t, s.server, login.Grant{Subject: "agent"})
	return s
}

// An API would answer an undo under its effect's key with that effect's reply, and undo nothing.
func TestOnlyAResendCarriesAnEarlierAttemptsKey(t *testing.T) {
	t.Parallel()
	s := newTripWith(t, `
      tour:
        does: Test.
        credential: open
        timeout: 1s
        steps:
          - {id: pay, http: {method: POST, path: /pay}, undo: {http: {method: POST, path: /refund}}}
          - {id: hotel, http: {method: POST, path: /hotel}, undo: {http: {method: DELETE, path: /hotel}}}
          - {id: flight, http: {method: POST, path: /flight}}
`)
	s.answer("POST /pay", http.StatusBadGateway)
	s.answer("POST /flight", http.StatusBadRequest)
	s.answer("DELETE /hotel", http.StatusBadGateway)
	s.answer("POST /refund", http.StatusConflict, http.StatusBadGateway)
	op := s.call("keyed_tour", `{}`).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	s.await(op, "partly_done")
	must(t, s.undo(op))
	s.await(op, "undone")
	s.want(0, "POST /pay", "POST /pay", "POST /hotel", "POST /flight", "DELETE /hotel", "DELETE /hotel", "POST /refund", "POST /refund", "POST /refund")

	// Each request is named by the first that had its key. The refused refund is tried again under a new one.
	var firsts []int
	for _, key := range s.bodies {
		firsts = append(firsts, slices.Index(s.bodies, key))
	}
	if want := []int{0, 0, 2, 3, 4, 4, 6, 7, 7}; !slices.Equal(firsts, want) {
		t.Errorf("the keys %q repeat as %v, want %v", s.bodies, firsts, want)
	}
}

func TestATaskLeavesNoSecretInTheChainOrTheLog(t *testing.T) {
	t.Parallel()
	s := newTripWith(t, `
      charge:
        does: Test.
        credential: open
        timeout: 1s
        args: {card: {type: string, sensitive: true}}
        errors: [{if: steps.last.status == 409, code: rejected, message: "The card ${args.card} is refused."}]
        steps:
          - {id: row, service: db, credential: clerk, sql: "INSERT INTO trips (who) VALUES (:card) RETURNING who", undo: {sql: DELETE FROM trips WHERE who = :card}}
          - id: pay
            http: {method: POST, path: "/pay/${args.card}"}
            undo: {http: {method: DELETE, path: "/pay/${args.card}", query: {id: "${steps.pay.body.id}"}}}
          - {id: flight, http: {method: POST, path: "/flight/${args.card}"}}
        returns: {fields: {card: steps.row.row.who, payment: steps.pay.body.id}}
`)
	const card = "card-4111-1111"
	s.answer("POST /pay/"+card, http.StatusBadGateway)
	s.answer("POST /flight/"+card, http.StatusConflict, http.StatusBadGateway)
	s.answer("DELETE /pay/"+card, http.StatusConflict)
	op := s.call("keyed_charge", `{"card":"`+card+`"}`).Want(t, "error.code", "outcome_unknown").Get("error.operation_id")
	s.await(op, "partly_done")
	must(t, s.undo(op))
	s.await(op, "undone")
	s.await(s.call("keyed_charge", `{"card":"`+card+`"}`).Want(t, "error.code", "outcome_unknown").Get("error.operation_id"), "succeeded")

	records, export := s.chain(t)
	for _, secret := range []string{card, "private"} {
		stored, err := os.ReadFile(filepath.Join(s.Dir, "audit.db"))
		must(t, err)
		journal, _ := os.ReadFile(filepath.Join(s.Dir, "audit.db-wal")) // It may have been folded in.
		for place, text := range map[string]string{"export": export, "store": string(stored) + string(journal), "log": s.Logs(), "Redis": s.redis.Dump()} {
			if strings.Contains(text, secret) {
				t.Errorf("the %s holds %q", place, secret)
			}
		}
	}
	if result := string(records[len(records)-1].Result); !strings.Contains(result, `"payment":"n`) {
		t.Errorf("the last record has the result %s, want the payment in it", result)
	}
}

func TestAGoStepOnMySQLIsAnEffectWithItsOwnReceipt(t *testing.T) {
	t.Parallel()
	mysql := testbed.MariaDB(t)
	name := mysql.NewDatabase(t)
	receipts, err := writeserver.ReceiptsDDL("mysql", "postern_receipts")
	must(t, err)
	mysql.Exec(t, name, receipts+fmt.Sprintf("CREATE TABLE seats (who varchar(20)); CREATE USER clerk IDENTIFIED BY 'the-password'; GRANT ALL ON %s.* TO clerk;", name))
	s := newTrip(t)
	must(t, s.server.Close())
	catalog, err := os.ReadFile(s.Catalog)
	must(t, err)
	s.WriteFile(t, "postern.yaml", string(catalog)+fmt.Sprintf(`
  seats:
    type: mysql
    receipts: postern_receipts
    credentials: {clerk: {dsn: %q}}
    write:
      book:
        does: Test.
        credential: clerk
        timeout: 60s
        args: {who: {type: string}}
        steps:
          - {id: hotel, service: trip, credential: open, http: {method: POST, path: /hotel}, undo: {http: {method: DELETE, path: /hotel}}}
          - {id: seat, go: take, undo: {bind: {taken: steps.seat.body}, go: free}}
          - {id: flight, service: trip, credential: open, http: {method: POST, path: /flight}}
`, mysql.DSN("clerk", "the-password", name)))
	type seat struct {
		Who string `json:"who"`
	}
	type takenSeat struct {
		Taken string `json:"taken"`
	}
	options := s.options()
	options.Funcs = map[string]tool.Func{
		"take": tool.SQLFunc(func(_ context.Context, db tool.DB, in seat) (string, error) {
			_, err := db.Exec("INSERT INTO seats VALUES (:who)", map[string]any{"who": in.Who})
			if in.Who == "nobody" {
				err = tool.Errorf(tool.Rejected, "Nobody needs no seat.")
			}
			return in.Who, err
		}),
		"free": tool.SQLFunc(func(_ context.Context, db tool.DB, in takenSeat) (int64, error) {
			return db.Exec("DELETE FROM seats WHERE who = :who", map[string]any{"who": in.Taken})
		}),
	}
	server, err := writeserver.New(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	s.agent = s.client(t, server, login.Grant{Subject: "agent"})

	s.call("seats_book", `{"who":"ann"}`).Want(t, "status", "succeeded")
	s.call("seats_book", `{"who":"nobody"}`).Want(t, "error.code", "rejected", "error.details.undone", `["hotel"]`)
	s.answer("POST /flight", http.StatusBadRequest)
	s.call("seats_book", `{"who":"bo"}`).Want(t, "error.details.undone", `["hotel","seat"]`)
	s.want(0, "POST /hotel", "POST /flight", "POST /hotel", "DELETE /hotel", "POST /hotel", "POST /flight", "DELETE /hotel")
	// Two seats were taken and one freed.
	if got := mysql.Query(t, name, "SELECT who FROM seats; SELECT count(*) FROM postern_receipts"); got != "ann\n3" {
		t.Errorf("MySQL has the seats and the count of receipts %q, want ann and 3", got)
	}
}

// No replica could carry it out, and the task would hold a retired secret in use, which stops every write.
func TestAnUndoIsRefusedIfItsCallCannotBeOpened(t *testing.T) {
	t.Parallel()
	s := newTrip(t)
	op := s.call("trip_stay", `{"idempotency_key":"k"}`).Want(t, "status", "succeeded").Get("operation_id")
	secret, err := os.ReadFile(filepath.Join(s.Dir, "secret"))
	must(t, err)
	s.WriteFile(t, "secret", strings.Repeat("n", 32))
	wantRefusal(t, s.undo(op), "write.previous_secrets")
	s.wantTrail(op, "intent step 1: running", "outcome step 1: succeeded")

	s.WriteFile(t, "secret", string(secret))
	must(t, s.undo(op))
	s.await(op, "undone")
	// What was undone is no duplicate, and nothing can follow from it.
	s.call("trip_maybe", `{"after":"k"}`).Want(t, "error.code", "dependency_failed")
	s.call("trip_stay", `{"idempotency_key":"new"}`).Want(t, "status", "succeeded", "deduplicated", "false")
	s.want(0, "POST /hotel", "DELETE /hotel/n1", "POST /hotel")
}
