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
