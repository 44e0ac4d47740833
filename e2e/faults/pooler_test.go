package faults_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// The chain and the backend are both behind the pooler, and each fault must end as it does without one.
func TestFaultsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{
		Backends: []faults.Backend{faults.Postgres}, Links: []string{faults.AuditLink, "postgres"}, Lease: 2 * faults.DefaultLease,
		Pooler: testbed.PgBouncer(t, harness.Postgres(t), "default_pool_size = 4"),
	})
	survivor := c.Replicas()[0]
	wantCode(t, survivor.Insist(t, faults.NewCall(faults.Postgres)), faults.Succeeded)
	var ends []expectation
	for _, m := range slices.Repeat(messages, 2) {
		if c.Links[m.link] == nil {
			continue
		}
		for reply, want := range map[bool]ending{false: m.request, true: m.reply} {
			a, what := lose(t, c, m, faults.Postgres, faults.Loss{Reply: reply})
			ends = append(ends, expectation{what, wantCode(t, a, want.code), want.trail})
		}
	}
	for _, point := range faults.Points {
		ends = append(ends, expectation{fmt.Sprint("killed at ", point), kill(t, c, point, faults.NewCall(faults.Postgres)), afterKill[point].sql})
	}
	awaitTrails(t, c, ends...)
	c.Settle(t)
	for _, e := range ends {
		wantRetry(t, survivor, e.answer.Call, e.trail == succeeded || e.trail == foundSucceeded)
	}

	victim, load := c.Start(t), c.Load(1, 8)
	defer load.Stop()
	for _, then := range []func(testing.TB){victim.Kill, func(testing.TB) { load.Stop() }} {
		enough := c.Answered() + 100
		testbed.Eventually(t, "a hundred more answers", func() bool { return c.Answered() >= enough })
		then(t)
	}
	c.Check(t)
	wantCount(t, "faults", len(ends), 28)
}
