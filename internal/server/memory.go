package server

import (
	"os"
	"runtime/debug"
)

// softLimit leaves room, inside 512 MiB, for what the runtime does not count.
const softLimit = 352 << 20

// limitMemory makes the collector work harder near the limit. It would else let
// garbage grow as large as all that the calls in flight hold.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softLimit)
	}
}
