package faults_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
)

// paused is a write whose owner is stopped, and the replica that carries on.
type paused struct {
	*faults.Cluster
	other  *faults.Replica
	call   faults.Call
	resume func() faults.Answer
}

// await returns the cluster's first operation once it has the status.
func (p paused) await(t *testing.T, status string) (found faults.Trail) {
	t.Helper()
	p.other.Await(t, "the paused write to be "+status, func() bool {
		for _, found = range p.Chain(t).Operations {
			if found.Status() == status {
				return true
			}
		}
		return false
	})
	return found
}

func TestPausesPastTheLease(t *testing.T) {
	t.Parallel()
	databases, requests := []faults.Backend{faults.Postgres, faults.MySQL, faults.SQLite}, []faults.Backend{faults.HTTP, faults.MCP}
	subtests := map[string]func(*testing.T){}
	// With the deadline far off, it is not what stops a resumed owner. A look-up has to wait for it.
	const farOff, near = 5 * time.Minute, 10 * time.Second
	for _, c := range []struct {
		point    faults.Point
		backends []faults.Backend
		timeout  time.Duration
		then     func(*testing.T, paused)
	}{
		{faults.Claimed, requests, farOff, closedBeforeItsIntent},
		{faults.EffectBegins, databases, farOff, shutOutByAVoidReceipt},
		{faults.EffectBegins, requests, farOff, settledByItsLateResult},
		{faults.StepsRun, databases, farOff, holdingItsReceipt},
		{faults.Dispatched, databases, farOff, foundToHaveSucceeded},
		{faults.Dispatched, requests, near, foundToHaveSucceeded},
	} {
		for _, backend := range c.backends {
			subtests[fmt.Sprint(backend, " at ", c.point)] = func(t *testing.T) {
				cluster := faults.New(t, faults.Options{Backends: []faults.Backend{backend}, Replicas: 2, Timeout: c.timeout})
				replicas, call := cluster.Replicas(), faults.NewCall(backend)
				c.then(t, paused{cluster, replicas[1], call, pause(t, replicas[0], c.point, call)})
				if got := effectsByItem(cluster.Check(t).Effects)[call.Item]; got != 1 {
					t.Errorf("got %d effects, want 1", got)
				}
			}
		}
	}
	together(t, subtests)
	wantCount(t, "pauses", len(subtests), 10)
}

func closedBeforeItsIntent(t *testing.T, p paused) {
	p.await(t, "not_executed")
	wantRetry(t, p.other, p.call, false)
	a := wantCode(t, p.resume(), faults.Succeeded)
	awaitTrails(t, p.Cluster, expectation{"the paused write", a, closedUnsent})
}

func shutOutByAVoidReceipt(t *testing.T, p paused) {
	o := p.await(t, "failed")
	p.Databases[p.call.Backend].Want(t, "SELECT voided FROM postern_receipts WHERE operation_id = '"+o[0].Operation+"'", "1")
	wantRetry(t, p.other, p.call, false)
	a := wantCode(t, p.resume(), "timeout")
	wantText(t, string(a.Text), "called off")
	awaitTrails(t, p.Cluster, expectation{"the paused write", a, foundFailed})
}

func settledByItsLateResult(t *testing.T, p paused) {
	p.await(t, "unknown")
	wantCode(t, p.other.Insist(t, p.call), "outcome_unknown")
	a := wantCode(t, p.resume(), faults.Succeeded)
	awaitTrails(t, p.Cluster, expectation{"the paused write", a, foundSucceeded})
}

// An open transaction may yet commit, so recovery's wait for its receipt proves nothing.
func holdingItsReceipt(t *testing.T, p paused) {
	p.other.AwaitLog(t, "could not be settled yet")
	settledByItsLateResult(t, p)
}

func foundToHaveSucceeded(t *testing.T, p paused) {
	p.await(t, "succeeded")
	wantRetry(t, p.other, p.call, true)
	a := wantCode(t, p.resume(), faults.Succeeded)
	awaitTrails(t, p.Cluster, expectation{"the paused write", a, foundSucceeded})
}
