// Package limits_test tries each limit just under, just over and far over, and
// overloads the servers, whose memory the kernel caps at 512 MiB.
package limits_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	mebibyte  = 1 << 20
	memoryCap = 512 * mebibyte
)

var clerk = harness.Identity{Subject: "clerk", Scopes: []string{"api:read", "big:read", "docs:read", "slow:read", "quick:read", "write"}}

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

func fixture(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	harness.Must(t, err)
	return string(text)
}

// prlimit caps a process's writable memory, so that it dies if it asks for more.
func prlimit(t *testing.T, bytes int, args ...string) harness.Exit {
	program := testbed.Program(t, "prlimit", "run the tests on Linux, with util-linux")
	return harness.Run(t, exec.Command(program, append([]string{"--core=0", "--data=" + strconv.Itoa(bytes)}, args...)...))
}

// postern runs the CLI under the cap.
func postern(t *testing.T, args ...string) harness.Exit {
	return prlimit(t, memoryCap, append([]string{harness.Binary(t, "postern")}, args...)...)
}

// capped starts a server under the cap. It must last the test, with its peak below that.
func capped(t *testing.T, role *harness.Role) *harness.Server {
	s := role.Start(t)
	prlimit(t, memoryCap, "--pid", strconv.Itoa(s.PID())).Succeeded(t)
	t.Cleanup(func() {
		if s.Exited() {
			t.Fatal("the server died")
		}
		peak := s.Memory(t, "VmHWM")
		if t.Logf("peak: %.0f MiB", peak/mebibyte); peak > memoryCap {
			t.Error("the peak is over the cap")
		}
	})
	return s
}

// allocated is how many bytes the server allocates while f runs.
func allocated(t *testing.T, s *harness.Server, f func()) float64 {
	const total = "go_memstats_alloc_bytes_total"
	before := s.Metric(t, total)
	f()
	return s.Metric(t, total) - before
}

// wantLinear runs f at an eighth of the size and at all of it. Work that grew
// with the square would allocate 64 times as much.
func wantLinear(t *testing.T, s *harness.Server, size int, f func(size int)) {
	t.Helper()
	small, large := allocated(t, s, func() { f(size / 8) }), allocated(t, s, func() { f(size) })
	if large > 16*small {
		t.Errorf("eight times the input allocated %.0f bytes against %.0f", large, small)
	}
}

// fill returns exactly size bytes of JSON: as many items as fit between the brackets, and spaces.
func fill(size int, brackets string, item func(i int) string) string {
	var text strings.Builder
	text.WriteString(brackets[:1] + item(0))
	for i := 1; text.Len()+len(item(i))+len(",]") <= size; i++ {
		text.WriteString("," + item(i))
	}
	return text.String() + strings.Repeat(" ", size-text.Len()-1) + brackets[1:]
}

func same(item string) func(int) string { return func(int) string { return item } }

func key(i int) string { return `"` + strconv.FormatInt(int64(i), 36) + `":0` }

// outcome is "ok", a tool's error code, or an HTTP status.
func outcome(r harness.Reply) string {
	switch {
	case r.Err != nil:
		return r.Err.Error()
	case r.Status == 200 && strings.Contains(string(r.Body), `"structuredContent"`):
		return "ok"
	case r.Code() != "":
		return r.Code()
	default:
		return strconv.Itoa(r.Status)
	}
}

func want(t *testing.T, r harness.Reply, wanted string, says ...string) {
	t.Helper()
	if got := outcome(r); got != wanted {
		t.Errorf("got %s, want %s: %.300s", got, wanted, r.Body)
	}
	for _, text := range says {
		if !strings.Contains(string(r.Body), text) {
			t.Errorf("%q is not in %.500s", text, r.Body)
		}
	}
}

// wantCrowdServed makes a call as many callers at once. Some must get the usual
// outcome, and the rest be told to come back.
func wantCrowdServed(t *testing.T, s *harness.Server, usual string, call func(harness.Client) harness.Reply) {
	t.Helper()
	const callers, each = 8, 4
	var clients [callers]harness.Client
	for i := range clients {
		clients[i] = s.As(t, harness.Identity{Subject: fmt.Sprint("caller-", i), Scopes: clerk.Scopes})
	}
	var replies [callers * each]harness.Reply
	var calls sync.WaitGroup
	for i := range replies {
		calls.Go(func() { replies[i] = call(clients[i%callers]) })
	}
	calls.Wait()
	counts := map[string]int{}
	for _, r := range replies {
		counts[outcome(r)]++
	}
	if counts[usual] == 0 || counts[usual]+counts["busy"]+counts["503"] != len(replies) {
		t.Errorf("got %v, want some %s and the rest busy", counts, usual)
	}
}
