// Package outcomes_test runs one table of the ways in which a write can end, on every kind of backend.
package outcomes_test

import (
	"crypto/rand"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// cell is what comes of one fault on one backend.
type cell struct {
	answer, recorded string
	effects          int
	// retry is the answer to the same call under the same key, once the fault is gone.
	retry string
	// shown is a text by which the reply or the server's log shows that the fault fired.
	shown string
	// never says why the fault cannot happen on this backend.
	never string
}

const unknown = "outcome_unknown"

var (
	done      = cell{answer: succeeded, recorded: succeeded, effects: 1, retry: replayed}
	inProcess = cell{never: "SQLite runs in the server's own process, so no message lies between them"}
)

func failed(shown string) cell {
	return cell{answer: "rejected", recorded: "failed", retry: succeeded, shown: shown}
}

func inDoubt(answer string, effects int, shown string) cell {
	return cell{answer: answer, recorded: "unknown", effects: effects, retry: unknown, shown: shown}
}

// table gives each fault's cell, and those of the backends that differ. No service has
// receipts or a look-up, so what is in doubt stays so; faults/ tests how that settles.
var table = []struct {
	name   string
	fault  fault
	want   cell
	except map[faults.Backend]cell
}{
	{"no fault", behaving(""), done, nil},
	{"skipped", behaving("skip"), failed("nothing for this call to do"), nil},
	{"refused", behaving("refuse"), failed("The backend refused."), nil},
	{"request lost", losing(false), inDoubt(unknown, 0, ""), map[faults.Backend]cell{faults.SQLite: inProcess}},
	{"reply lost", losing(true), inDoubt(unknown, 1, ""), map[faults.Backend]cell{faults.SQLite: inProcess}},
	{
		"malformed after the effect", behaving("garble"),
		cell{answer: withoutResult, recorded: succeeded, effects: 1, retry: replayed, shown: "its result cannot be shown"},
		// A proxy's page would look the same as the API's. The SDK answers as it would to bad arguments.
		map[faults.Backend]cell{faults.HTTP: inDoubt(unknown, 1, ""), faults.MCP: inDoubt(unknown, 1, "error -32602")},
	},
	{"SIGTERM, which drains", terminating(false), done, nil},
	{
		"a second SIGTERM, which cuts", terminating(true), inDoubt(noAnswer, 0, ""),
		// A transaction dies with its server. A request that has arrived does not.
		map[faults.Backend]cell{faults.HTTP: inDoubt(noAnswer, 1, ""), faults.MCP: inDoubt(noAnswer, 1, "")},
	},
}

func TestOutcomes(t *testing.T) {
	for _, kind := range faults.AllBackends {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			b := start(t, kind)
			for _, row := range table {
				want, differs := row.except[kind]
				if !differs {
					want = row.want
				}
				if want.never != "" {
					t.Logf("%s: %s", row.name, want.never)
				} else if got := try(t, b, row.fault, want); got != want {
					t.Errorf("%s:\n got %+v\nwant %+v", row.name, got, want)
				}
			}
			b.Verify(t).Succeeded(t)
		})
	}
}

// try sends a call under the fault, and then again without it.
func try(t *testing.T, b *backend, f fault, want cell) (got cell) {
	item := rand.Text()
	b.serve(t)
	reply := f(t, b, item)
	got.answer = answerOf(reply)
	if want.shown != "" && !strings.Contains(string(reply.Body), want.shown) {
		b.server.AwaitLog(t, want.shown)
	}
	got.shown = want.shown

	b.behave(t, "")
	b.serve(t)
	testbed.Eventually(t, "the operation to end", func() bool {
		got.recorded = b.recorded(t)
		return got.recorded != "running"
	})
	got.effects = b.effects(t, item)
	got.retry = answerOf(b.send(item)())
	wantAdded := map[bool]int{true: 1}[got.retry == succeeded]
	if added := b.effects(t, item) - got.effects; added != wantAdded {
		t.Errorf("a retry that was answered %q had %d effects", got.retry, added)
	}
	return got
}

// fault sends a call, and has something go wrong with it.
type fault func(t *testing.T, b *backend, item string) harness.Reply

func behaving(how string) fault {
	return func(t *testing.T, b *backend, item string) harness.Reply {
		b.behave(t, how)
		return b.send(item)()
	}
}

// losing aims at the message that makes the effect: the request, or on a database the COMMIT.
func losing(reply bool) fault {
	return func(t *testing.T, b *backend, item string) harness.Reply {
		loss := faults.Loss{Holds: []string{item}, Reply: reply}
		if b.IsSQL() {
			loss.Then = "commit"
		}
		fired := b.link.Lose(loss)
		defer testbed.Eventually(t, "the message to be lost", fired)
		return b.send(item)()
	}
}

// terminating signals the server while the backend holds the effect.
func terminating(twice bool) fault {
	return func(t *testing.T, b *backend, item string) harness.Reply {
		b.behave(t, "hold")
		reply := b.send(item)
		b.node.AwaitOutput(t, "holding "+item)
		b.server.Signal(syscall.SIGTERM)
		b.server.AwaitLog(t, "draining")
		if twice {
			b.server.Stop(t, syscall.SIGTERM)
		}
		b.tellNode(t, "")
		if status := b.server.Wait(t); (status == 0) == twice {
			t.Errorf("the server exited with %d", status)
		}
		return reply()
	}
}
