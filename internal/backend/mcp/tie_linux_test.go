package mcp

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
)

// running is false of a zombie, which a container may never reap.
func running(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func wantEnded(t *testing.T, end func(), pids ...string) {
	t.Helper()
	for _, pid := range pids {
		want(t, "running before", running(pid), true)
	}
	end()
	for _, pid := range pids {
		testbed.Eventually(t, "process "+pid+" to end", func() bool { return !running(pid) })
	}
}

func TestClosingStopsAChildAndItsChildren(t *testing.T) {
	t.Parallel()
	client, _ := childAs(t, "as-stubborn-child")
	result := client.read(t, "do", `{"spawn":true}`)
	wantEnded(t, client.Close, field(result, "pid"), field(result, "sleeper"))
	client.refused(t, Call{Tool: "do"}, tool.Unavailable, "closed")
}

func TestAChildThatDiesLeavesNoOrphans(t *testing.T) {
	t.Parallel()
	client, _ := childAs(t, "as-child")
	sleeper := field(client.read(t, "do", `{"spawn":true}`), "sleeper")
	wantEnded(t, func() { client.refused(t, order(t, `{"die":true}`), tool.Unavailable) }, sleeper)
}

func TestAKilledServerTakesItsChildAndItsChildrenWithIt(t *testing.T) {
	t.Parallel()
	command := playing("as-server")
	server := testbed.StartProcess(t, exec.Command(command[0], command[1]))
	server.AwaitOutput(t, "started")
	wantEnded(t, func() { server.Kill(t) }, strings.Fields(server.Output())[:2]...)
}
