package chain

import (
	"context"
	"crypto/ed25519"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestTheChainFollowsAFailover(t *testing.T) {
	t.Parallel()
	pair := testbed.PostgresWithStandby(t)
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	chain, err := Open(t.Context(), Options{Store: pair.DSN("postgres", "postgres"), SigningKey: private})
	must(t, err)
	defer chain.Close()
	for want := range int64(3) {
		if want > 0 {
			pair.Failover(t)
		}
		record, err := chain.Append(t.Context(), Entry{Record: Record{Event: Heartbeat}})
		if err != nil || record.Seq != want+1 {
			t.Fatalf("after %d failovers: got record %d and %v", want, record.Seq, err)
		}
		_, err = chain.Verify(t.Context(), VerifyOptions{Keys: []ed25519.PublicKey{public}})
		must(t, err)
	}
}

// One that lags would look like a store that has lost records, which stops a replica for good.
func TestAStandbyIsNotTakenForTheChain(t *testing.T) {
	t.Parallel()
	pair := testbed.PostgresWithStandby(t)
	primary, standby := pair.Primary(t), pair.Standby(t)
	direct := primary.DSN("postgres", "postgres")
	add(t, openChain(t, direct), marked())
	testbed.Eventually(t, "the standby to have the chain", func() bool {
		return standby.Query(t, "postgres", "SELECT count(*) FROM pg_class WHERE relname = 'postern_audit'") == "1"
	})
	standby.Exec(t, "postgres", "SELECT pg_wal_replay_pause()")
	testbed.Eventually(t, "the standby to pause", func() bool {
		return standby.Query(t, "postgres", "SELECT pg_get_wal_replay_pause_state()") == "paused"
	})

	name := testbed.NewRelay(t, primary.Addr(), nil)
	named := strings.Replace(direct, primary.Addr(), name.Addr(), 1)
	// The pooler makes a new connection for each transaction, and keeps its clients'.
	pooled := testbed.PgBouncer(t, primary, "server_lifetime = 0", "[databases]", "postgres = host="+strings.Replace(name.Addr(), ":", " port=", 1)).Route(direct)
	for _, store := range []string{named, pooled} {
		c := openChain(t, store)
		add(t, c, marked())
		name.PointAt(standby.Addr())
		if store == named {
			c.store.writer.dropIdle()
		}
		wantError(t, <-start(t.Context(), c, marked()), errNotStored.Error())
		name.PointAt(primary.Addr())
		add(t, c, marked())
	}
}

// A machine that is gone refuses no connection. Callers allow a read half a step.
func TestASilentHostLeavesTimeForTheNext(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	server := testbed.Postgres(t)
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	store := strings.Replace(server.DSN("postgres", "postgres"), "@", "@"+silent.Addr().String()+",", 1)
	chain, err := Open(t.Context(), Options{Store: store, SigningKey: private})
	must(t, err)
	defer chain.Close()
	testbed.Eventually(t, "a read to get past the silent host", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		return chain.Ping(ctx) == nil
	})
}
