package faults_test

import (
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// stores is a cluster under load, with servers that are its own to stop.
type stores struct {
	*faults.Cluster
	redis *testbed.RedisServer
	audit *testbed.PostgresServer
}

func TestStoreOutagesUnderLoad(t *testing.T) {
	t.Parallel()
	s := stores{redis: testbed.Redis(t), audit: testbed.Postgres(t)}
	s.Cluster = faults.New(t, faults.Options{
		Redis: s.redis.URL(), Audit: faults.AuditStore(t, s.audit), Replicas: 2,
		Backends: append([]faults.Backend{faults.Keyed}, faults.AllBackends...),
	})
	load := s.Load(1, 8)
	defer load.Stop()
	outages := 0
	for range 3 {
		for _, outage := range []func(*testing.T){s.stopRedis, s.emptyRedis, s.rewindRedis, s.restartAudit, s.stopAuditPastTheLease} {
			s.Await(t, 30, faults.Succeeded)
			outage(t)
			outages++
		}
	}
	s.Await(t, 30, faults.Succeeded)
	load.Stop()

	codes := s.Check(t).Codes()
	for _, code := range []string{"rejected", "duplicate_suspected", "key_conflict"} {
		wantCount(t, "answers of "+code, codes[code], 1)
	}
	if len(s.Replicas()) != 2 || codes[faults.NoAnswer] > 0 {
		t.Errorf("%d replicas are left, and %d calls had no answer", len(s.Replicas()), codes[faults.NoAnswer])
	}
	wantCount(t, "outages", outages, 12)
}

// wantRefusals sees that the load is hit, and that no replica takes a new write.
func (s stores) wantRefusals(t *testing.T) {
	t.Helper()
	s.Await(t, 10, "unavailable")
	for _, replica := range s.Replicas() {
		wantCode(t, replica.Send(faults.NewCall(faults.HTTP)), "unavailable")
	}
}

func (s stores) stopRedis(t *testing.T) {
	s.redis.Stop(t)
	s.wantRefusals(t)
	s.redis.Start(t)
}

func (s stores) emptyRedis(t *testing.T) {
	const flush = `local claims = redis.call('ZCARD', KEYS[1]); redis.call('FLUSHALL'); return claims`
	testbed.Eventually(t, "a flush to drop a live claim", func() bool {
		return s.redis.Do(t, "EVAL", flush, "1", "{postern}:1:leases") != "0"
	})
}

// rewindRedis restarts it from an old snapshot, which brings back claims that were released.
func (s stores) rewindRedis(t *testing.T) {
	s.redis.Do(t, "SET", "epoch", "saved")
	s.redis.Do(t, "SAVE")
	s.redis.Do(t, "SET", "epoch", "lost")
	s.Await(t, 10, faults.Succeeded)
	s.stopRedis(t)
	if got := s.redis.Do(t, "GETDEL", "epoch"); got != "saved" {
		t.Errorf("Redis came back at the epoch %q", got)
	}
}

func (s stores) restartAudit(t *testing.T) {
	s.audit.Stop(t)
	s.wantRefusals(t)
	s.audit.Start(t)
}

// stopAuditPastTheLease also empties Redis, so that nothing speaks for the writes in flight.
func (s stores) stopAuditPastTheLease(t *testing.T) {
	s.audit.Stop(t)
	s.redis.Do(t, "FLUSHALL")
	for stopped := time.Now(); time.Since(stopped) < faults.DefaultLease; {
		s.wantRefusals(t)
	}
	s.audit.Start(t)
}
