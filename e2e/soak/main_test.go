//go:build soak

// Package soak_test holds the write server to its guarantees through many
// failovers and a long run of random faults, and both servers to a flat use of
// memory, goroutines and connections. `make soak` runs it.
package soak_test

import (
	"flag"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

var (
	failovers = flag.Int("failovers", 20, "how many failovers of each kind")
	calls     = flag.Int("calls", 250_000, "how many calls under random faults")
	steady    = flag.Duration("steady", 10*time.Minute, "how long mixed calls must leave the servers flat")
	seed      = flag.Uint64("seed", 1, "chooses the calls and the faults")
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}
