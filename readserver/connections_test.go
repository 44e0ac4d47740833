package readserver_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
)

func TestReloadsDuringLongCallsShareOnePool(t *testing.T) {
	postgres := testbed.Postgres(t)
	postgres.Exec(t, "postgres", "CREATE ROLE reader LOGIN")
	owner, err := pgconn.Connect(t.Context(), postgres.DSN("postgres", "postgres"))
	if err == nil {
		err = owner.Exec(t.Context(), "SELECT pg_advisory_lock(1)").Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	awaitConnections := func(condition string, want int) {
		t.Helper()
		testbed.Eventually(t, fmt.Sprint(want, " connections where ", condition), func() bool {
			return postgres.Query(t, "postgres", "SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader' AND "+condition) == fmt.Sprint(want)
		})
	}

	r := rig.New(t, "")
	// Each edit also moves the credential to another line.
	edit := func(blank string, connections int) {
		r.WriteFile(t, "postern.yaml", fmt.Sprintf(`%s%sservices:
  shop:
    type: postgres
    credentials: {c: {dsn: %q, max_connections: %d}}
    read:
      long: {does: Test., credential: c, timeout: 1m, sql: SELECT 1 AS n FROM pg_advisory_xact_lock_shared(1)}
      pid: {does: Test., credential: c, timeout: 1m, sql: SELECT pg_backend_pid() AS pid}
`, r.ReadSections(), blank, postgres.DSN("reader", "postgres"), connections))
	}
	edit("", 4)
	server := open(t, readserver.Options{Catalog: r.Catalog, Logger: r.Logger})
	client := r.Client(t, server.Handler(), shopper("ana"))
	var calls sync.WaitGroup
	defer calls.Wait()
	defer owner.Close(t.Context())
	for blank := "\n"; len(blank) <= 3; blank += "\n" {
		calls.Go(func() {
			if answer := client.Call(t.Context(), "shop_long", "{}"); answer.Get("items.0.n") != "1" {
				t.Errorf("the long call: %s", answer.Text)
			}
		})
		awaitConnections("wait_event = 'advisory'", len(blank))
		before := client.Call(t.Context(), "shop_pid", "{}").Get("items.0.pid")
		edit(blank, 4)
		mustReload(t, server)
		client.Call(t.Context(), "shop_pid", "{}").Want(t, "items.0.pid", before)
	}
	var burst sync.WaitGroup
	for range 12 {
		burst.Go(func() { client.Call(t.Context(), "shop_pid", "{}") })
	}
	burst.Wait()
	awaitConnections("true", 4)

	// A changed credential gets a new pool, and the old one closes after its last call.
	edit("", 1)
	mustReload(t, server)
	_ = owner.Close(t.Context())
	awaitConnections("true", 0)
}
