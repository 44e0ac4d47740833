package harness

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Metric returns the value of one series of /metrics, named with its labels as it is there.
func (s *Server) Metric(t testing.TB, series string) float64 {
	t.Helper()
	return numberAfter(t, string(Get(nil, s.Admin+"/metrics").WantStatus(t, http.StatusOK).Body), series+" ")
}

// Memory returns a size in /proc/PID/status, such as VmRSS or its peak VmHWM, in bytes.
func (s *Server) Memory(t testing.TB, name string) float64 {
	t.Helper()
	status, err := os.ReadFile(s.proc(t, "status"))
	Must(t, err)
	return numberAfter(t, string(status), name+":") * 1024
}

// Sockets counts the process's listeners and connections.
func (s *Server) Sockets(t testing.TB) (count int) {
	t.Helper()
	files, err := filepath.Glob(s.proc(t, "fd/*"))
	Must(t, err)
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

func (s *Server) proc(t testing.TB, name string) string {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		testbed.LeaveOut(t, "/proc", "run the tests on Linux")
	}
	return fmt.Sprintf("/proc/%d/%s", s.PID(), name)
}

func numberAfter(t testing.TB, text, prefix string) float64 {
	t.Helper()
	_, rest, found := strings.Cut(text, "\n"+prefix)
	if !found {
		t.Fatalf("no line starts with %q", prefix)
	}
	line, _, _ := strings.Cut(rest, "\n")
	number, err := strconv.ParseFloat(strings.Trim(line, " \tkB"), 64)
	Must(t, err)
	return number
}
