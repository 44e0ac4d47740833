//go:build soak

// Package soak_test holds the write server to its guarantees through many
// failovers and a long run of random faults, and both servers to a flat use of
// memory, goroutines and connections. `make soak` runs it.
package soak_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

var (
	failovers = flag.Int("failovers", 20, "how many failovers of each kind")
	calls     = flag.Int("calls", 50_000, "how many calls under random faults")
	steady    = flag.Duration("steady", 10*time.Minute, "how long mixed calls must leave the servers flat")
	seed      = flag.Uint64("seed", 1, "chooses the calls and the faults")
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

// awaitWrites waits until the load has had n more writes take effect.
func awaitWrites(t *testing.T, c *faults.Cluster, n int) {
	t.Helper()
	seen := c.Answered()
	testbed.Eventually(t, fmt.Sprintf("%d more writes", n), func() bool {
		for _, a := range c.Answers(seen) {
			if seen++; a.Code == faults.Succeeded && !a.Deduplicated {
				n--
			}
		}
		return n <= 0
	})
}
