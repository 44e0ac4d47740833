//go:build soak

package soak_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

type object = map[string]any

func TestSentinelFailovers(t *testing.T) {
	t.Parallel()
	group := testbed.RedisSentinel(t, testbed.RedisOptions{})
	redis := object{"sentinel": object{"master": testbed.SentinelMaster, "addresses": group.Addrs()}}
	failOver(t, "Sentinel: a primary, a replica, three Sentinels", faults.Options{Settings: object{"write.redis": redis}}, group)
}

func TestClusterFailovers(t *testing.T) {
	t.Parallel()
	group := testbed.RedisCluster(t, testbed.RedisOptions{}, "{postern}")
	redis := object{"cluster": object{"addresses": group.Addrs()}}
	failOver(t, "Cluster: three primaries, a replica of Postern's shard", faults.Options{Settings: object{"write.redis": redis}}, group)
}

func TestStandbyFailovers(t *testing.T) {
	t.Parallel()
	pair := testbed.PostgresWithStandby(t)
	store, err := url.Parse(faults.AuditStore(t, pair.Primary(t)))
	harness.Must(t, err)
	failOver(t, "the chain on PostgreSQL with a synchronous standby", faults.Options{Audit: pair.DSN(store.User.Username(), strings.TrimPrefix(store.Path, "/"))}, pair)
}

// replicated is a store whose Failover crashes its primary, and fails the test
// unless the other server is promoted.
type replicated[Server any] interface {
	Primary(testing.TB) Server
	Failover(testing.TB)
}

// failOver crashes the store's primary again and again, under two replicas that are never restarted.
func failOver[Server any](t *testing.T, name string, options faults.Options, store replicated[Server]) {
	const clients, writesBetween = 4, 25
	options.Replicas, options.Backends = 2, []faults.Backend{faults.Postgres, faults.HTTP, faults.MCP}
	c := faults.New(t, options)
	load := c.Load(*seed, clients)
	defer load.Stop()

	var outages []time.Duration
	for range *failovers {
		store.Primary(t) // The wait for a whole store is no part of the outage.
		c.Await(t, writesBetween, faults.Succeeded)
		crashed := time.Now()
		store.Failover(t)
		wantEveryReplicaToWrite(t, c, options.Replicas)
		outages = append(outages, time.Since(crashed))
	}
	load.Stop()

	history := c.Check(t)
	if history.Codes()["unavailable"] == 0 {
		t.Fatal("no call met a failover")
	}
	slices.Sort(outages)
	t.Logf("| %s | %d failovers | %d | %d | %.1f s, %.1f s |",
		name, len(outages), len(history.Answers), len(history.Effects), outages[len(outages)/2].Seconds(), outages[len(outages)-1].Seconds())
}

func wantEveryReplicaToWrite(t *testing.T, c *faults.Cluster, want int) {
	t.Helper()
	replicas := c.Replicas()
	if len(replicas) != want {
		t.Fatalf("%d replicas are left, want %d", len(replicas), want)
	}
	for _, replica := range replicas {
		if a := replica.Insist(t, faults.NewCall(faults.Postgres)); a.Code != faults.Succeeded {
			t.Fatalf("after a failover %s", a)
		}
	}
}
