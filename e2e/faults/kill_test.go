package faults_test

import (
	"fmt"
	"testing"

	"github.com/postern-mcp/postern/e2e/faults"
)

// afterKill is what becomes of an operation, with no operator, when its owner dies at a point.
var afterKill = map[faults.Point]struct{ sql, request string }{
	faults.LookedUp:        {noOperation, noOperation},
	faults.Claimed:         {closedUnsent, closedUnsent},
	faults.IntentRecorded:  {foundFailed, unknown},
	faults.EffectBegins:    {foundFailed, unknown},
	faults.StepsRun:        {foundFailed, foundSucceeded},
	faults.Dispatched:      {foundSucceeded, foundSucceeded},
	faults.OutcomeRecorded: {succeeded, succeeded},
	faults.Released:        {succeeded, succeeded},
}

// kill sends a call to a new replica that dies at the point.
func kill(t *testing.T, c *faults.Cluster, point faults.Point, call faults.Call) faults.Answer {
	t.Helper()
	victim := c.Start(t)
	fired := victim.KillAt(t, point)
	a := victim.Send(call)
	// A success is answered while its claim is being released, so that answer may get out.
	answered := a.Code != faults.NoAnswer && (point != faults.Released || a.Code != faults.Succeeded)
	if answered || victim.Wait(t) != -1 || !fired() {
		t.Fatalf("the replica did not die at %s: %s", point, a)
	}
	return a
}

func TestKillsAtEachBoundary(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Lease: 2 * faults.DefaultLease})
	survivor := c.Replicas()[0]
	var kills []expectation
	for _, point := range faults.Points {
		for _, backend := range faults.AllBackends {
			keyless := faults.NewCall(backend)
			keyless.Key = ""
			for _, call := range []faults.Call{faults.NewCall(backend), keyless} {
				e := expectation{fmt.Sprint(backend, " killed at ", point), kill(t, c, point, call), afterKill[point].request}
				if backend.IsSQL() {
					e.trail = afterKill[point].sql
				}
				kills = append(kills, e)
			}
		}
	}
	awaitTrails(t, c, kills...)

	for _, e := range kills {
		if e.trail == unknown {
			wantCode(t, survivor.Insist(t, e.answer.Call), "outcome_unknown")
			neighbour := faults.NewCall(e.answer.Call.Backend)
			if neighbour.Account = e.answer.Call.Account; e.answer.Call.Key != "" {
				wantCode(t, survivor.Send(neighbour), "busy")
			}
		}
	}
	c.Settle(t)
	for _, e := range kills {
		wantRetry(t, survivor, e.answer.Call, e.trail == succeeded || e.trail == foundSucceeded)
	}
	c.Check(t)
	wantCount(t, "kills", len(kills), 72)
}

// wantRetry sees that a retry runs if, and only if, the call has had no effect.
func wantRetry(t *testing.T, r *faults.Replica, call faults.Call, tookEffect bool) {
	t.Helper()
	a := r.Insist(t, call)
	if tookEffect && call.Key == "" {
		wantCode(t, a, "duplicate_suspected")
	} else if a.Code != faults.Succeeded || a.Deduplicated != tookEffect {
		t.Errorf("want a success with deduplicated %t: %s", tookEffect, a)
	}
}

func TestAResendFinishesAKilledWrite(t *testing.T) {
	t.Parallel()
	subtests := map[string]func(*testing.T){}
	// A cluster each, since one victim's resend would bring the next to its point.
	for _, point := range []faults.Point{faults.IntentRecorded, faults.Dispatched} {
		subtests[string(point)] = func(t *testing.T) {
			c := faults.New(t, faults.Options{Backends: []faults.Backend{faults.Keyed}})
			a := kill(t, c, point, faults.NewCall(faults.Keyed))
			awaitTrails(t, c, expectation{"the killed write", a, "running unknown unknown succeeded"})
			wantRetry(t, c.Replicas()[0], a.Call, true)
			c.Check(t)
		}
	}
	together(t, subtests)
}
