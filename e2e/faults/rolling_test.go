package faults_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestARollingRestartUnderLoadLosesNoCall(t *testing.T) {
	t.Parallel()
	const clients, restarts = 8, 4
	c := faults.New(t, faults.Options{Replicas: 2, Lease: time.Minute, Timeout: time.Minute})
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for range clients {
		load.Go(func() {
			for ctx.Err() == nil {
				call := faults.NewCall(faults.AllBackends[rand.IntN(len(faults.AllBackends))])
				call.Millis = rand.IntN(10)
				if a := retry(c, call); a.Code != faults.Succeeded {
					t.Errorf("after the client's retries: %s", a)
				}
			}
		})
	}
	for range restarts {
		old := c.Replicas()[0]
		c.Start(t)
		stopMidWrite(t, c, old)
	}
	stop()
	load.Wait()

	// Settle would hide an unknown outcome, so look first.
	for _, operation := range c.Chain(t).Operations {
		if operation.Statuses() != succeeded {
			t.Errorf("want an intent and a success, got %+v", operation)
		}
	}
	history := c.Check(t)
	if effects, answers := len(history.Effects), history.Codes()[faults.Succeeded]; effects != answers {
		t.Errorf("%d calls succeeded, with %d effects", answers, effects)
	}
	wantCount(t, "calls that met a closed listener", history.Codes()[faults.NoAnswer], restarts)
}

// retry is a client behind a load balancer that learns late of a replica's end.
func retry(c *faults.Cluster, call faults.Call) (a faults.Answer) {
	for range 100 {
		replicas := c.Replicas()
		a = replicas[rand.IntN(len(replicas))].Send(call)
		if a.Code != faults.NoAnswer && !a.MayRetry() {
			break
		}
	}
	return a
}

// stopMidWrite sends SIGTERM while the replica has a write in flight, which it must finish.
func stopMidWrite(t *testing.T, c *faults.Cluster, r *faults.Replica) {
	t.Helper()
	call := faults.NewCall(faults.HTTP)
	reached, release := c.Hold(call)
	defer release()
	answer := make(chan faults.Answer, 1)
	go func() { answer <- r.Send(call) }()
	testbed.Eventually(t, "the write to reach its backend", reached)

	r.Signal(syscall.SIGTERM)
	seen := c.Answered()
	testbed.Eventually(t, "a client to meet the closed listener", func() bool {
		return faults.History{Answers: c.Answers(seen)}.Codes()[faults.NoAnswer] > 0
	})
	release()
	wantCode(t, <-answer, faults.Succeeded)
	if status := r.Wait(t); status != 0 {
		t.Errorf("got exit status %d, want 0", status)
	}
}
