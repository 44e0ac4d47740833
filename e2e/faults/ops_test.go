package faults_test

import (
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
)

func resolve(t *testing.T, c *faults.Cluster, operation, as string) harness.Exit {
	t.Helper()
	return c.Postern(t, "ops", "resolve", operation, "--as", as, "--reason", "I read the ledger", "--by", "on-call")
}

// strand makes a call whose request never arrives, and returns its answer.
func strand(t *testing.T, c *faults.Cluster) faults.Answer {
	t.Helper()
	call := faults.NewCall(faults.HTTP)
	c.Links["http"].Lose(faults.Loss{Holds: []string{call.Item}})
	return wantCode(t, c.Replicas()[0].Insist(t, call), "outcome_unknown")
}

func TestAnOperatorSettlesUnknownOutcomes(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Backends: []faults.Backend{faults.HTTP}, Links: []string{"http"}, Timeout: 5 * time.Second})
	wantText(t, c.Postern(t, "ops", "list").Succeeded(t), "No operation")
	harness.JSON(c.Postern(t, "ops", "list", "--json").Succeeded(t)).Want(t, "operations", "[]")

	first, second := strand(t, c), strand(t, c)
	wantText(t, c.Postern(t, "ops", "list").Succeeded(t), first.Operation, second.Operation, "unknown", "http_record", first.Call.Caller)
	wantText(t, c.Postern(t, "ops", "show", first.Operation).Succeeded(t), first.Call.Item, "deadline", "postern ops resolve "+first.Operation)
	time.Sleep(time.Until(c.Open(t)[1].Deadline))

	wantText(t, resolve(t, c, first.Operation, "failed").Succeeded(t), "settled as failed")
	wantText(t, resolve(t, c, first.Operation, "succeeded").Failed(t), "already settled as failed")
	wantText(t, c.Postern(t, "ops", "show", first.Operation).Succeeded(t), "decided by on-call: I read the ledger")
	wantRetry(t, c.Replicas()[0], first.Call, false)

	resolve(t, c, second.Operation, "succeeded").Succeeded(t)
	shown := harness.JSON(c.Postern(t, "ops", "show", second.Operation, "--json").Succeeded(t))
	shown.Want(t, "operator", `{"issuer":"cli","subject":"on-call"}`)
	if got := strings.Join(shown.Get("history").Column("status"), " "); got != foundSucceeded {
		t.Errorf("got the history %q, want %q", got, foundSucceeded)
	}
	wantRetry(t, c.Replicas()[0], second.Call, true)
	neighbour := faults.NewCall(faults.HTTP)
	neighbour.Account = second.Call.Account
	wantCode(t, c.Replicas()[0].Insist(t, neighbour), faults.Succeeded)

	if got := effectsByItem(c.History(t).Effects); got[first.Call.Item] != 1 || got[second.Call.Item] != 0 || len(c.Open(t)) != 0 {
		t.Errorf("got the effects %v and the open operations %v", got, c.Open(t))
	}
	c.Verify(t).Succeeded(t)
}

func TestOpsRefusals(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Backends: []faults.Backend{faults.HTTP}, Links: []string{"http"}, Lease: time.Hour, Timeout: time.Hour})
	stranded := strand(t, c).Operation
	resume := pause(t, c.Replicas()[0], faults.EffectBegins, faults.NewCall(faults.HTTP))
	running := c.Open(t)[1].ID

	wantText(t, resolve(t, c, stranded, "failed").Failed(t), "may still be sent until")
	wantText(t, resolve(t, c, running, "failed").Failed(t), "still running")
	wantCode(t, resume(), faults.Succeeded)
	wantText(t, resolve(t, c, running, "failed").Failed(t), "already settled as succeeded")
	wantText(t, resolve(t, c, "op_none", "failed").Failed(t), "no operation")
	wantText(t, c.Postern(t, "ops", "show", "op_none").Failed(t), "no operation")

	for want, args := range map[string][]string{
		"--as succeeded": {stranded, "--as", "unknown", "--reason", "x"},
		"with --reason":  {stranded, "--as", "failed", "--reason", " "},
		"with --by":      {stranded, "--as", "failed", "--reason", "x", "--by", ""},
		"arg":            {"--as", "failed", "--reason", "x"},
	} {
		exit := c.Postern(t, append([]string{"ops", "resolve"}, args...)...)
		if wantText(t, exit.Stderr, want); exit.Status != 2 {
			t.Errorf("%q: got status %d, want 2", args, exit.Status)
		}
	}
	if open := c.Open(t); len(open) != 1 || open[0].ID != stranded {
		t.Errorf("after the refusals, got the open operations %+v", open)
	}
}
