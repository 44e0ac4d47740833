//go:build bench

package bench

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// figure is one of the things that a round measures.
type figure int

const (
	callsPerSecond figure = iota
	cpuMicroseconds
	p50Milliseconds
	p99Milliseconds
	peakMebibytes
	anonymousMebibytes
	figures
)

type round [figures]float64

// alternate warms both sides up, and then runs their rounds in the order
// AB BA AB, so that a machine that drifts favours neither.
func alternate(t *testing.T, a, b *side) {
	length := time.Duration(*seconds * float64(time.Second))
	order := []*side{a, b}
	for _, s := range order {
		s.load(t, length/2)
	}
	for range *rounds {
		for _, s := range order {
			s.rounds = append(s.rounds, s.measure(t, length))
		}
		slices.Reverse(order)
	}
	for _, s := range order {
		if s.pprof != "" {
			s.profile(t)
		}
		if !s.quiet {
			s.proveCallsAreLogged(t)
		}
	}
}

func (s *side) measure(t *testing.T, length time.Duration) round {
	resetPeak(t, s.pid)
	cpuBefore, began := cpuTime(t, s.pid), time.Now()
	times := s.load(t, length)
	elapsed, cpu := time.Since(began), cpuTime(t, s.pid)-cpuBefore
	peak, alive := mebibytes(s.pid, "VmHWM")
	anonymous, stillAlive := mebibytes(s.pid, "RssAnon")
	if !alive || !stillAlive {
		t.Fatalf("cannot read the memory of %s", s.name)
	}
	slices.Sort(times)
	return round{
		callsPerSecond:     float64(len(times)) / elapsed.Seconds(),
		cpuMicroseconds:    cpu.Seconds() * 1e6 / float64(len(times)),
		p50Milliseconds:    times[len(times)/2].Seconds() * 1e3,
		p99Milliseconds:    times[len(times)*99/100].Seconds() * 1e3,
		peakMebibytes:      peak,
		anonymousMebibytes: anonymous,
	}
}

func (s *side) proveCallsAreLogged(t *testing.T) {
	testbed.Eventually(t, s.name+" to log a line for each call", func() bool {
		log, err := os.ReadFile(s.log)
		harness.Must(t, err)
		lines, calls := bytes.Count(log, []byte("\n")), int(s.sent.Load())
		if lines < calls {
			return false
		}
		t.Logf("%s logged %d lines for %d calls, at %d bytes a call", s.name, lines, calls, len(log)/calls)
		return true
	})
}
