package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// spareHeapBytes is how much the heap may grow between collections, besides half of itself.
const spareHeapBytes = 64 << 20

// tuneCollector replaces Go's rule of collecting when the heap has doubled. A replica's heap is usually so small that
// it would be collected all the time, and sometimes so large that doubling it costs too much memory.
func tuneCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	scannedBytes := max(4<<20, scanned[0].Value.Uint64()+scanned[1].Value.Uint64())
	debug.SetGCPercent(50 + int(100*spareHeapBytes/scannedBytes))
	// Nothing refers to the new object, so its cleanup runs after the next collection.
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneCollector() }, struct{}{})
}
