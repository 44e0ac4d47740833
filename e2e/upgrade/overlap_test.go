package upgrade_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Callers keep the released replica busy while today's starts. They then send
// each call to both at once, and at last each call once more to today's.
func TestOverlappingReplicasRepeatNoEffect(t *testing.T) {
	t.Parallel()
	const callers, ordersBefore, ordersAfter = 8, 48, 96
	s := newSite(t, harness.ReleasedSource(t), map[string]any{"write.lease": "2s", "write.wait": "200ms", "write.approvals.listen": "127.0.0.1:0"})
	old := s.Write.Released(t).Start(t).As(t, clerk("a", "b"))

	var today atomic.Pointer[harness.Client]
	var orders, overlapping atomic.Int64
	var mu sync.Mutex
	answers := map[string]int{}
	send := func(replica string, client harness.Client, n int64) {
		order, tool, arguments := nthCall(n)
		kind, _ := answer(client.Call(tool, arguments))
		if (kind == "succeeded" || kind == "deduplicated") && s.api.count(order) == 0 {
			t.Errorf("the order %s %s with no effect", order, kind)
		}
		mu.Lock()
		defer mu.Unlock()
		answers[replica+" "+kind]++
	}
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	for range callers {
		load.Go(func() {
			for overlapping.Load() < ordersAfter && t.Context().Err() == nil {
				var both sync.WaitGroup
				n := orders.Add(1)
				if client := today.Load(); client != nil {
					overlapping.Add(1)
					both.Go(func() { send("today's", *client, n) })
					// The released replica may be at work on this one.
					both.Go(func() { send("today's", *client, n-1) })
				}
				send("released", old, n)
				both.Wait()
			}
		})
	}
	testbed.Eventually(t, "the load to begin", func() bool { return orders.Load() > ordersBefore })
	s.runAuditSQL(t, todaysSource)
	today.Store(new(s.Write.Start(t).As(t, clerk("a", "b"))))
	load.Wait()
	for n := range orders.Load() {
		send("retried", *today.Load(), n+1)
	}

	s.api.wantNoRepeat(t)
	t.Log(answers)
	for _, answered := range []string{"released succeeded", "released outcome_unknown", "released unavailable", "today's succeeded", "retried deduplicated"} {
		if answers[answered] == 0 {
			t.Errorf("no call ended as %q", answered)
		}
	}
	s.Verify(t).Succeeded(t)
}

// nthCall goes through calls with a key and without, with a lock and without, answered and lost.
func nthCall(n int64) (order, tool string, arguments harness.JSON) {
	order = fmt.Sprint([]string{"order-", "order-", "order-", "order-", "lost-"}[n%5], n)
	tool, arguments = []string{"api_pay", "api_post", "api_share"}[n%3], harness.JSONf(`{"order":%q}`, order)
	if n%2 == 0 {
		arguments = harness.JSONf(`{"order":%q,"idempotency_key":%[1]q}`, order)
	}
	return order, tool, arguments
}
