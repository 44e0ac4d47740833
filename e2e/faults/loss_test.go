package faults_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// ending is a call's answer, and the trail that its operation comes to with no operator.
type ending struct{ code, trail string }

var (
	unharmed   = ending{faults.Succeeded, succeeded}
	turnedAway = ending{"unavailable", noOperation}
	rolledBack = ending{"unavailable", failed}
	inDoubt    = ending{"outcome_unknown", unknown}
	lookedUp   = ending{"outcome_unknown", foundSucceeded}
)

// message is one that a write sends, and what comes of losing it or its reply.
type message struct {
	name, link string
	// backend is the link's own, where it has one.
	backend        faults.Backend
	aim            func(faults.Call) faults.Loss
	request, reply ending
}

func holding(texts ...string) func(faults.Call) faults.Loss {
	return func(faults.Call) faults.Loss { return faults.Loss{Holds: texts} }
}

// withItem aims at the request that holds the call's item and the texts, or at what follows it.
func withItem(then string, texts ...string) func(faults.Call) faults.Loss {
	return func(call faults.Call) faults.Loss { return faults.Loss{Holds: append(texts, call.Item), Then: then} }
}

// outcome passes over the call's intent, which may share a batch with an earlier call's outcome.
func outcome(call faults.Call) faults.Loss {
	return faults.Loss{Holds: []string{"outcome", call.Trace}, Lacks: []string{"intent"}}
}

func release(faults.Call) faults.Loss {
	return faults.Loss{Holds: []string{"evalsha", "hold:"}, Lacks: []string{"trace_id"}}
}

var messages = []message{
	{"the claim", faults.RedisLink, "", holding("evalsha", "hold:", "trace_id"), unharmed, unharmed},
	{"the release", faults.RedisLink, "", release, unharmed, unharmed},
	{"the look-up", faults.AuditLink, "", holding("call:", "done:"), unharmed, unharmed},
	// Each goes with its COMMIT.
	{"the intent", faults.AuditLink, "", withItem("", "intent", "commit"), turnedAway, unharmed},
	{"the outcome", faults.AuditLink, "", outcome, unharmed, unharmed},
	{"the INSERT", "postgres", faults.Postgres, withItem(""), rolledBack, rolledBack},
	{"the COMMIT", "postgres", faults.Postgres, withItem("commit"), rolledBack, unharmed},
	{"the INSERT", "mysql", faults.MySQL, withItem(""), rolledBack, rolledBack},
	{"the COMMIT", "mysql", faults.MySQL, withItem("commit"), rolledBack, unharmed},
	{"the POST", "http", faults.HTTP, withItem(""), inDoubt, lookedUp},
	{"the tools/call", "mcp", faults.MCP, withItem(""), inDoubt, lookedUp},
}

var everyLink = []string{faults.RedisLink, faults.AuditLink, "postgres", "mysql", "http", "mcp"}

// lose sends a new call, and loses the message or its reply.
func lose(t *testing.T, c *faults.Cluster, m message, backend faults.Backend, how faults.Loss) (faults.Answer, string) {
	t.Helper()
	call := faults.NewCall(backend)
	call.Trace = faults.NewTrace()
	loss := m.aim(call)
	loss.Reply, loss.Silent = how.Reply, how.Silent
	what := fmt.Sprintf("losing %s on the link to %s (reply: %t)", m.name, m.link, loss.Reply)
	fired := c.Links[m.link].Lose(loss)
	a := c.Replicas()[0].Send(call)
	testbed.Eventually(t, what, fired)
	return a, what
}

func TestLostRequestsAndReplies(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Links: everyLink, Lease: 10 * time.Second})
	// Redis must know the scripts, or the reply that is lost is only NOSCRIPT.
	wantCode(t, c.Replicas()[0].Insist(t, faults.NewCall(faults.HTTP)), faults.Succeeded)
	var losses []expectation
	for round := range 10 {
		for _, m := range messages {
			backend := cmp.Or(m.backend, faults.AllBackends[round%len(faults.AllBackends)])
			for reply, want := range map[bool]ending{false: m.request, true: m.reply} {
				a, what := lose(t, c, m, backend, faults.Loss{Reply: reply})
				if a.Code != want.code {
					t.Errorf("%s: want %s: %s", what, want.code, a)
				}
				losses = append(losses, expectation{what, a, want.trail})
			}
		}
	}
	awaitTrails(t, c, losses...)
	c.Settle(t)
	for _, e := range losses {
		wantRetry(t, c.Replicas()[0], e.answer.Call, e.trail == succeeded || e.trail == foundSucceeded)
	}
	c.Check(t)
	wantCount(t, "lost requests and replies", len(losses), 200)
}

// Here only a timeout tells the replica of the loss, so how a call ends depends on which comes first.
func TestLossesOnASilentLink(t *testing.T) {
	t.Parallel()
	subtests := map[string]func(*testing.T){}
	for _, m := range messages {
		if m.name != "the claim" && m.name != "the intent" && m.name != "the COMMIT" && m.name != "the POST" {
			continue
		}
		subtests[m.link] = func(t *testing.T) {
			backend := cmp.Or(m.backend, faults.HTTP)
			c := faults.New(t, faults.Options{Links: everyLink, Backends: []faults.Backend{backend}, Timeout: 5 * time.Second})
			replica := c.Replicas()[0]
			wantCode(t, replica.Insist(t, faults.NewCall(backend)), faults.Succeeded)
			a, _ := lose(t, c, m, backend, faults.Loss{Reply: true, Silent: true})
			c.Settle(t)
			wantCode(t, replica.Insist(t, a.Call), faults.Succeeded)
			c.Check(t)
		}
	}
	together(t, subtests)
	wantCount(t, "replies lost in silence", len(subtests), 5)
}
