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
	postgresMicroseconds
	p50Milliseconds
	p99Milliseconds
	peakMebibytes
	anonymousMebibytes
	figures
)

type round [figures]float64

// alternate warms the sides up, and then runs their rounds in the order
// AB BA AB, so that a machine that drifts favours none.
func alternate(t *testing.T, sides ...*side) {
	length := time.Duration(*seconds * float64(time.Second))
	order := slices.Clone(sides)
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
		for _, part := range s.withTwin() {
			part.proveLogging(t)
		}
	}
}

func (s *side) measure(t *testing.T, length time.Duration) round {
	cpuOfServers := func() (cpu time.Duration) {
		for _, part := range s.withTwin() {
			cpu += cpuTime(t, part.pid)
		}
		return cpu
	}
	for _, part := range s.withTwin() {
		resetPeak(t, part.pid)
	}
	cpuBefore, postgresBefore, began := cpuOfServers(), cpuTime(t, s.postgresPID), time.Now()
	times := s.load(t, length)
	elapsed, cpu, postgres := time.Since(began), cpuOfServers()-cpuBefore, cpuTime(t, s.postgresPID)-postgresBefore
	slices.Sort(times)
	return round{
		callsPerSecond:       float64(len(times)) / elapsed.Seconds(),
		cpuMicroseconds:      cpu.Seconds() * 1e6 / float64(len(times)),
		postgresMicroseconds: postgres.Seconds() * 1e6 / float64(len(times)),
		p50Milliseconds:      times[len(times)/2].Seconds() * 1e3,
		p99Milliseconds:      times[len(times)*99/100].Seconds() * 1e3,
		peakMebibytes:        s.memory(t, "VmHWM"),
		anonymousMebibytes:   s.memory(t, "RssAnon"),
	}
}

func (s *side) memory(t *testing.T, name string) (total float64) {
	for _, part := range s.withTwin() {
		size, alive := mebibytes(part.pid, name)
		if !alive {
			t.Fatalf("cannot read the memory of %s", part.name)
		}
		total += size
	}
	return total
}

func (s *side) proveLogging(t *testing.T) {
	testbed.Eventually(t, s.name+" to log a line for each call, unless it is quiet", func() bool {
		log, err := os.ReadFile(s.log)
		harness.Must(t, err)
		lines, calls := bytes.Count(log, []byte("\n")), int(s.sent.Load())
		if s.quiet != (lines < calls) {
			return false
		}
		t.Logf("%s logged %d lines for %d calls, at %d bytes a call", s.name, lines, calls, len(log)/calls)
		return true
	})
}
