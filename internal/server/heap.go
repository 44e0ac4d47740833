package server

import (
	"os"
	"runtime"
)

// The floor is garbage that may gather beyond Go's usual share. Each collection
// marks the whole catalog, so the floor grows with it, and a call's part in
// that work stays the same.
const (
	leastFloor       = 16 << 20
	greatestFloor    = 80 << 20
	floorPerLiveByte = 4
)

// ballast counts as heap, but holds nothing for the collector to mark.
var ballast []byte

// raiseHeapFloor runs once the catalog is loaded. It leaves the collector to an operator who has tuned it.
func raiseHeapFloor() {
	if os.Getenv("GOGC") != "" || ballast != nil {
		return
	}
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	ballast = make([]byte, min(max(floorPerLiveByte*heap.HeapAlloc, leastFloor), greatestFloor))
}
