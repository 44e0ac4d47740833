package faults_test

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

// The statuses that an operation can go through.
const (
	noOperation    = ""
	closedUnsent   = "not_executed"
	succeeded      = "running succeeded"
	failed         = "running failed"
	unknown        = "running unknown"
	foundSucceeded = "running unknown succeeded"
	foundFailed    = "running unknown failed"
)

// trails returns the statuses of the operations that each request began, by its trace.
func trails(operations map[string]faults.Trail) map[string]string {
	byTrace := map[string]string{}
	for _, o := range operations {
		byTrace[o[0].Trace] = strings.TrimSpace(byTrace[o[0].Trace] + " " + o.Statuses())
	}
	return byTrace
}

// expectation is the trail that a request's operation must come to.
type expectation struct {
	what   string
	answer faults.Answer
	trail  string
}

// awaitTrails waits until each trail is no longer on its way to the one expected.
func awaitTrails(t *testing.T, c *faults.Cluster, expected ...expectation) {
	t.Helper()
	var got map[string]string
	for _, e := range expected {
		arrived := func() bool {
			trail := got[e.answer.Trace]
			return got != nil && (trail == e.trail || !strings.HasPrefix(e.trail, trail))
		}
		testbed.Eventually(t, e.what+" to come to "+e.trail, func() bool {
			if !arrived() {
				got = trails(c.Chain(t).Operations)
			}
			return arrived()
		})
		if trail := got[e.answer.Trace]; trail != e.trail {
			t.Errorf("%s: got the trail %q, want %q; %s", e.what, trail, e.trail, e.answer)
		}
	}
}

func wantCode(t *testing.T, a faults.Answer, want string) faults.Answer {
	t.Helper()
	if a.Code != want {
		t.Errorf("want %s: %s", want, a)
	}
	return a
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func wantCount(t *testing.T, what string, got, least int) {
	t.Helper()
	if t.Logf("%d %s", got, what); got < least {
		t.Errorf("want at least %d %s", least, what)
	}
}

// effectsByItem counts each fingerprint's effects.
func effectsByItem(effects []faults.Effect) map[string]int {
	counts := map[string]int{}
	for _, e := range effects {
		counts[e.Item]++
	}
	return counts
}

// pause sends a call, and returns once the replica has stopped at the point.
func pause(t *testing.T, r *faults.Replica, point faults.Point, call faults.Call) (resume func() faults.Answer) {
	t.Helper()
	fired, answer := r.PauseAt(t, point), make(chan faults.Answer, 1)
	go func() { answer <- r.Send(call) }()
	testbed.Eventually(t, "the replica to reach "+string(point), fired)
	return func() faults.Answer {
		t.Helper()
		if len(answer) > 0 {
			t.Error("the paused replica answered")
		}
		// The first signal may overtake the one that stops it.
		testbed.Eventually(t, "the resumed replica to answer", func() bool {
			r.Signal(syscall.SIGCONT)
			return len(answer) > 0
		})
		return <-answer
	}
}

// together runs subtests that mostly wait, more of them at once than t.Parallel would.
func together(t *testing.T, subtests map[string]func(*testing.T)) {
	const atOnce = 4
	turns := make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			t.Run(name, subtest)
		})
	}
	running.Wait()
}
