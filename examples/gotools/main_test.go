package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// serve runs one side on a free port, and returns the way to it.
func serve(t *testing.T, side string) http.Handler {
	address := testbed.FreeAddr(t)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := run(ctx, side, fmt.Appendf(nil, `%s: {listen: %q, admin: "127.0.0.1:0"}`, side, address)); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { stop(); <-ended })
	testbed.Eventually(t, "the "+side+" server to listen", func() bool {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return t.Failed() || (err == nil && conn.Close() == nil)
	})
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
}

func TestGoTools(t *testing.T) {
	r := rig.New(t, string(must(os.ReadFile("postern.yaml"))))
	db := r.SQLite(t, "billing.db", string(must(os.ReadFile("schema.sql"))))
	t.Chdir(r.Dir)
	for _, key := range []string{"secret", "audit.pem"} {
		r.WriteFile(t, "keys/"+key, string(must(os.ReadFile(key))))
	}
	t.Setenv("ISSUER_URL", r.IssuerURL)
	t.Setenv("REDIS_URL", "redis://"+miniredis.RunT(t).Addr())
	read, write := serve(t, "read"), serve(t, "write")

	reader := r.Client(t, read, login.Grant{Subject: "clerk", Audience: "http://localhost:8080/mcp", Scopes: []string{"billing:read"}})
	reader.Call(t.Context(), "billing_plan_payment", `{"customer_id":7,"amount_cents":5000}`).
		Want(t, "items", `[{"invoice_id":1,"cents":4000},{"invoice_id":2,"cents":1000}]`, "sums.cents", "5000")

	pay := func(scope, arguments string) rig.Answer {
		grant := login.Grant{Subject: "clerk", Audience: "http://localhost:8081/mcp", Scopes: []string{scope}}
		return r.Client(t, write, grant).Call(t.Context(), "billing_apply_payment", arguments)
	}
	const scope, arguments = "billing:apply_payment", `{"customer_id":7,"amount_cents":5000,"idempotency_key":"a"}`
	if answer := pay("billing:read", arguments); answer.HTTPStatus != http.StatusForbidden {
		t.Errorf("without the scope, got %+v", answer)
	}
	pay(scope, `{"customer_id":7,"amount_cents":60000}`).Want(t, "error.code", "forbidden")
	pay(scope, `{"customer_id":8,"amount_cents":1}`).Want(t, "error.message", "The customer owes only 0 cents. Check the amount with the user.")
	first := pay(scope, arguments).Want(t, "deduplicated", "false", "result.items.1.cents", "1000")
	id := first.Get("operation_id")
	pay(scope, arguments).Want(t, "deduplicated", "true", "operation_id", id, "result", first.Get("result"))

	var got string
	err := db.QueryRowContext(t.Context(), `SELECT group_concat(concat_ws(' ', cents, clerk, operation_id), ', ') ||
		'; ' || (SELECT sum(open_cents) FROM invoices) || '; ' || (SELECT group_concat(operation_id) FROM postern_receipts) FROM allocations`).Scan(&got)
	if want := fmt.Sprintf("4000 clerk %s, 1000 clerk %[1]s; 91500; %[1]s", id); got != want {
		t.Errorf("the database has %q (%v), want %q", got, err, want)
	}

	chain := must(audit.Open(t.Context(), audit.Options{Store: "sqlite:audit.db"}))
	defer chain.Close()
	var events []audit.Event
	for record, err := range chain.Search(t.Context(), audit.Filter{OldestFirst: true}) {
		if must(record, err).OperationID == id && record.Tool == "billing_apply_payment" && record.Caller.Subject == "clerk" {
			events = append(events, record.Event)
		}
	}
	if want := []audit.Event{audit.Intent, audit.Outcome, audit.Replayed}; !slices.Equal(events, want) {
		t.Errorf("the chain has %v, want %v", events, want)
	}
}
