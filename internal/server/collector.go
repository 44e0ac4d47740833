package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
)

const (
	// headroom is how much garbage may gather. A server holds little, so at Go's
	// default of as much again it would collect every few hundred calls.
	headroom = 48 << 20
	// These bound it in relation to what is held.
	leastPercent, mostPercent = 100, 400
	// Under large calls the heap stays at memoryLimit. The other half of 512 MiB is
	// for what the runtime does not count, such as SQLite, and for a burst.
	memoryLimit = 256 << 20
)

// tuneCollector stands in for GOGC and GOMEMLIMIT, where the operator has set none, until ctx ends.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	go func() {
		held, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, leastPercent
		for wait.For(ctx, 250*time.Millisecond) {
			metrics.Read(held)
			// Each change stops the world, so it goes in steps.
			if next := min(max(int(100*headroom/(held[0].Value.Uint64()+1))/50*50, leastPercent), mostPercent); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
}
