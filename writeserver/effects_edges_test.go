package writeserver_test

import (
	"net/http"
	"testing"

	"github.com/postern-mcp/postern/writeserver"
)

func TestAFindingThatIsSentTwiceClosesNoTask(t *testing.T) {
	s := newTrip(t)
	s.answer("POST /flight", http.StatusBadRequest)
	s.answer("DELETE /hotel/n2", http.StatusBadGateway)
	op := s.call("trip_pay_then_fly", `{}`).Want(t, "error.code", "partly_done").Get("error.operation_id")
	must(t, s.undo(op))
	s.await(op, "unknown")
	s.resolve(op, "succeeded")
	wantRefusal(t, writeserver.Resolve(t.Context(), s.options(), writeserver.Decision{OperationID: op, Status: "succeeded", Reason: "I looked."}), "--seen")
	s.await(op, "partly_done")
}

func TestAKeyThatTookUpATaskIsUsedUpOnceItIsUndone(t *testing.T) {
	const flight, train = "path: /flight, json: {trip", "path: /train, json: {trip"
	s := newTrip(t)
	s.answer("POST /car", http.StatusBadGateway)
	s.answer("POST /flight", http.StatusTooManyRequests)
	op := s.call("trip_book", `{}`).Get("error.operation_id")
	s.edit(t, flight, train)
	must(t, s.server.Reload(t.Context()))
	s.resolve(op, "succeeded")
	s.await(op, "partly_done")
	s.edit(t, train, flight)
	must(t, s.server.Reload(t.Context()))

	const call = `{"idempotency_key":"k"}`
	s.call("trip_book", call).Want(t, "error.code", "rate_limited", "error.details.status", "undone", "error.retry", "fix_call")
	s.call("trip_book", call).Want(t, "error.code", "undone")
}
