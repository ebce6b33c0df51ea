package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// spareHeapBytes is how much the heap may grow between collections, besides half of itself.
const spareHeapBytes = 64 << 20

// tuneCollector replaces Go's rule of doubling the heap: a replica's is mostly so small that it would be collected all
// the time, and now and then so large that doubling hurts. It runs again after each collection.
func tuneCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	debug.SetGCPercent(50 + int(100*spareHeapBytes/max(4<<20, scanned[0].Value.Uint64()+scanned[1].Value.Uint64())))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneCollector() }, struct{}{})
}
