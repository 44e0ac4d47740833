package mcp

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func childAs(t *testing.T, role string, env ...Variable) (*subject, *rig.Rig) {
	r := rig.New(t, "")
	return newSubject(t, Options{Child: &Child{Command: playing(role), Dir: r.Dir, Env: env}, Logger: r.Logger}), r
}

func order(t *testing.T, arguments string) Call { return Call{Tool: "do", Args: object(t, arguments)} }

func TestAChildGetsOnlyItsOwnEnvironmentAndFolder(t *testing.T) {
	t.Setenv("THE_SERVERS_SECRET", "not for children")
	bare, _ := childAs(t, "as-child")
	want(t, "no environment", field(bare.read(t, "do", `{}`), "env"), "")

	client, r := childAs(t, "as-child", Variable{"TOKEN", fixed("the-token"), true}, Variable{"DEBUG", fixed("1"), true})
	result := client.read(t, "do", `{"n":9007199254740993}`)
	want(t, "environment", field(result, "env"), "TOKEN=[redacted] DEBUG=1")
	want(t, "arguments", field(result, "arguments"), `{"n":9007199254740993}`)
	dir, err := filepath.EvalSymlinks(r.Dir)
	must(t, err)
	want(t, "folder", field(result, "dir"), dir)
}

func TestAChildStartsOnceForAllWaitingCalls(t *testing.T) {
	for _, role := range []string{"as-child", "as-brittle-child"} {
		client, _ := childAs(t, role)
		pids := make([]string, 20)
		var calls sync.WaitGroup
		for i := range pids {
			calls.Go(func() {
				if result, err := client.Read(t.Context(), Call{Tool: "do"}); err == nil {
					pids[i] = field(result, "pid")
				}
			})
		}
		calls.Wait()
		for _, pid := range pids {
			want(t, "process", pid, field(client.read(t, "do", `{}`), "pid"))
		}
	}
}

func TestADeadChildIsRestartedAndItsLastWordsLogged(t *testing.T) {
	client, r := childAs(t, "as-child", Variable{"TOKEN", fixed("the-token"), true})
	first := field(client.read(t, "do", `{}`), "pid")
	client.refused(t, order(t, `{"die":true}`), tool.Unavailable, "the child exited")
	want(t, "restarted", field(client.read(t, "do", `{}`), "pid") != first, true)
	want(t, "logged", strings.Contains(r.Logs(), `"status":"exit status 3","stderr":["giving up with [redacted]"]`), true)
	want(t, "leaked", strings.Contains(r.Logs(), "the-token"), false)
}

func TestBackoffDoublesUpToItsBound(t *testing.T) {
	for streak, wait := range map[int]time.Duration{0: 0, 1: shortestBackoff, 3: 4 * shortestBackoff, 7: longestBackoff, 1000: longestBackoff} {
		want(t, "backoff", backoff(streak), wait)
	}
}

func TestAMissingProgramIsAnOutage(t *testing.T) {
	client := newSubject(t, Options{Child: &Child{Command: []string{"./missing"}, Dir: t.TempDir()}})
	client.refused(t, Call{Tool: "do"}, tool.Unavailable, "starting the child")
}

// held starts a call that the child answers only after the next one.
func held(t *testing.T, client *subject, r *rig.Rig) <-chan error {
	ended := make(chan error, 1)
	call := order(t, `{"hold":true}`)
	go func() {
		_, err := client.Read(t.Context(), call)
		ended <- err
	}()
	testbed.Eventually(t, "the child to hold the call", func() bool { return strings.Contains(r.Logs(), "holding") })
	return ended
}

func TestAnOverlongLineFailsOnlyItsOwnCall(t *testing.T) {
	client, r := childAs(t, "as-child")
	pid := field(client.read(t, "do", `{}`), "pid")
	other := held(t, client, r)
	client.refused(t, order(t, `{"flood":true}`), tool.TooLarge)
	must(t, <-other)
	want(t, "process", field(client.read(t, "do", `{}`), "pid"), pid)
}

func TestARotatedSecretStartsANewChildAndSparesCallsUnderWay(t *testing.T) {
	var token atomic.Value
	token.Store("old")
	client, r := childAs(t, "as-child", Variable{Name: "TOKEN", Value: func() (string, error) { return token.Load().(string), nil }})
	old, err := client.pool.acquire(t.Context(), tool.Caller{})
	must(t, err)
	underWay := held(t, client, r)
	client.pool.release(old)

	token.Store("new")
	want(t, "environment", field(client.read(t, "do", `{}`), "env"), "TOKEN=new")
	// The old child is still there to be told to answer.
	_, _ = old.connection.ask(t.Context(), request{method: methodCall})
	must(t, <-underWay)
	testbed.Eventually(t, "the old child to stop", old.connection.wire.(*child).hasEnded)
}

func TestAChildThatStopsReadingHoldsNoCallPastItsDeadline(t *testing.T) {
	t.Parallel()
	client, _ := childAs(t, "as-child")
	client.read(t, "do", `{"freeze":true}`)
	large := order(t, `{"text":"`+strings.Repeat("x", 1<<20)+`"}`)
	filling, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := client.Send(filling, large, Once{OnDispatch: cancel})
	want(t, "code", tool.AsError(err).Code, tool.Timeout)

	// The pipe is full now. On a busy machine a try may end before it gets as far as waiting there.
	testbed.Eventually(t, "a call to give up at the pipe", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := client.Send(ctx, large, Once{OnDispatch: func() { t.Error("a call was dispatched into a full pipe") }})
		return tool.AsError(err).Code == tool.Timeout
	})
}

func TestAChildIsToldOfAReadThatWasGivenUp(t *testing.T) {
	client, r := childAs(t, "as-child")
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	call := order(t, `{"hold":true}`)
	go func() { _, _ = client.Read(ctx, call) }()
	testbed.Eventually(t, "the child to hold the call", func() bool { return strings.Contains(r.Logs(), "holding") })
	giveUp()
	testbed.Eventually(t, "the child to cancel it", func() bool { return strings.Contains(r.Logs(), "cancelled") })
}

func TestAChildsHomeIsNoSecret(t *testing.T) {
	r := rig.New(t, fmt.Sprintf(`
services:
  up:
    description: A child.
    type: mcp
    command: [%q, as-child]
    credentials:
      viewer: {env: {HOME: /home/ana, TOKEN: the-token}}
    read:
      do: {does: Do it., use_when: Asked to., credential: viewer, mcp: {tool: do}}
`, playing("")[0]))
	loaded, err := catalog.Load(catalog.Source{File: r.Catalog})
	must(t, err)
	driver, err := NewDriver(loaded.ReadTools()[0].Steps[0].Credential, backend.Options{Limits: value.DefaultLimits(), Logger: r.Logger})
	must(t, err)
	defer driver.Close()
	client := subject{Client: driver.(*Client)}
	want(t, "environment", field(client.read(t, "do", `{}`), "env"), "HOME=/home/ana TOKEN=[redacted]")
}
