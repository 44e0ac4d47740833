//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func writeToLongChain(t *testing.T, w *world, r *report) {
	services, size := strings.Replace(testdata(t, "postern.yaml"), "  archive:\n", creditTool+"  archive:\n", 1), fmt.Sprint(*records, " records")
	filled, empty := w.deploy(t, services), w.deploy(t, services)
	fillChain(t, filled, *records)
	// A chain that grew at its own pace would have had this from autovacuum.
	filled.Audit.Query(t, "VACUUM ANALYZE")

	long := &side{server: w.startWrite(t, "Postern, "+size, filled)}
	short := &side{server: w.startWrite(t, "Postern, new chain", empty)}
	long.workload, short.workload = guardedPayments(sqlPayment, long.name), guardedPayments(sqlPayment, short.name)
	w.alternateWrites(t, long, short)
	wantRecorded(t, filled, long, *records)
	wantVerified(t, empty, short)
	r.addDetails("write", long, short)
	r.addRatio("a write's time (p50) with "+size+" in the chain, to that with none", p50Milliseconds, long, short, atMost(1.2))
	creditCustomers(t, w, r, long.server, short.server)
	findAndErase(t, w, r, filled)

	for _, c := range exportAndVerify(t, filled, *records+2*int(long.sent.Load())) {
		r.addResult(fmt.Sprintf("peak memory of `%s` on %s", c.name, size), rounded(c.peak)+" MiB", c.peak, underHundredMebibytes)
	}
}

// exportAndVerify verifies the store and, through a pipe, an export of it. The
// three commands run at once, since only their memory counts.
func exportAndVerify(t *testing.T, d *harness.Deployment, atLeast int) []*command {
	exported, exporting, err := os.Pipe()
	harness.Must(t, err)
	export := newCommand(t, d, "audit export", "-c", "postern.yaml")
	ofStore := newCommand(t, d, "audit verify", "--json", "--key", "keys/audit.pub", "-c", "postern.yaml")
	ofExport := newCommand(t, d, "audit verify --file", "-", "--json", "--key", "keys/audit.pub")
	export.cmd.Stdout, ofExport.cmd.Stdin = exporting, exported

	commands := []*command{export, ofStore, ofExport}
	for _, c := range commands {
		c.process = testbed.StartProcess(t, c.cmd)
	}
	exporting.Close()
	exported.Close()
	watchMemory(commands)

	for _, c := range commands {
		if status := c.process.Wait(t); status != 0 || c.peak == 0 {
			t.Fatalf("%s: got status %d and a peak of %g MiB\n%s%s", c.name, status, c.peak, &c.stdout, c.process.Output())
		}
	}
	for _, c := range []*command{ofStore, ofExport} {
		var verified struct{ Records int }
		harness.Must(t, json.Unmarshal([]byte(c.stdout.String()), &verified))
		if verified.Records < atLeast {
			t.Errorf("%s: got %d records, want at least %d", c.name, verified.Records, atLeast)
		}
	}
	return commands
}

// command is one run of the CLI.
type command struct {
	name    string
	cmd     *exec.Cmd
	stdout  strings.Builder
	process *testbed.Process
	// peak is its resident memory, in MiB.
	peak float64
}

func newCommand(t *testing.T, d *harness.Deployment, name string, moreArgs ...string) *command {
	c := &command{name: name, cmd: exec.Command(harness.Binary(t, "postern"), append(strings.Fields(name), moreArgs...)...)}
	c.cmd.Dir, c.cmd.Env, c.cmd.Stdout = d.Dir, d.Write.Env, &c.stdout
	return c
}

// watchMemory returns once all have ended. It polls, because the peak in a
// child's exit status starts from the size of its parent.
func watchMemory(commands []*command) {
	for running := slices.Clone(commands); len(running) > 0; time.Sleep(tick) {
		running = slices.DeleteFunc(running, func(c *command) bool { return c.process.Exited() })
		for _, c := range running {
			if peak, alive := mebibytes(c.cmd.Process.Pid, "VmHWM"); alive {
				c.peak = max(c.peak, peak)
			}
		}
	}
}
