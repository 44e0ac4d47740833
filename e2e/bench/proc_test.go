//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

func proc(pid int, file string) string { return fmt.Sprintf("/proc/%d/%s", pid, file) }

// cpuTime is what a process and its children, living or ended, have used in user and kernel mode.
func cpuTime(t *testing.T, pid int) (total time.Duration) {
	files, err := filepath.Glob("/proc/[0-9]*/stat")
	harness.Must(t, err)
	for _, file := range files {
		stat, _ := os.ReadFile(file) // It may have ended since.
		afterName := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		switch {
		case len(afterName) == 0:
		case file == proc(pid, "stat"):
			for _, field := range afterName[11:15] {
				ticks, err := strconv.Atoi(field)
				harness.Must(t, err)
				total += time.Duration(ticks) * tick
			}
		case afterName[1] == strconv.Itoa(pid):
			// Ticks are too coarse for PostgreSQL's many children. Each has one thread, whose time is here in nanoseconds.
			var ran time.Duration
			times, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "schedstat"))
			if _, err := fmt.Sscan(string(times), &ran); err == nil {
				total += ran
			}
		}
	}
	return total
}

// resetPeak makes the peak of resident memory, VmHWM, start again from the present size.
func resetPeak(t *testing.T, pid int) {
	harness.Must(t, os.WriteFile(proc(pid, "clear_refs"), []byte("5"), 0))
}

// mebibytes reads one of a process's sizes. It reports false if the process has ended.
func mebibytes(pid int, name string) (float64, bool) {
	kibibytes, err := strconv.ParseFloat(strings.TrimSuffix(procField(proc(pid, "status"), name), " kB"), 64)
	return kibibytes / 1024, err == nil
}

// procField returns the first value of that name, or "" if there is none.
func procField(file, name string) string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
