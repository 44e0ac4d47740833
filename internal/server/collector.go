package server

import (
	"os"
	"runtime/debug"
)

const (
	// A server holds little, so at Go's 100 it would collect every few hundred calls.
	gcPercent = 400
	// Under large calls the heap stays at memoryLimit. The other half of 512 MiB is
	// for what the runtime does not count, such as SQLite, and for a burst.
	memoryLimit = 256 << 20
)

// tuneCollector gives GOGC and GOMEMLIMIT their defaults, where the operator has set none.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
}
