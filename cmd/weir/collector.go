package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapGrowth is how much the heap may grow between collections: a percentage of itself, and some bytes besides.
type heapGrowth struct{ percent, spareBytes int }

var (
	servingGrowth = heapGrowth{percent: 50, spareBytes: 64 << 20}
	// The buffers of a merge hold few pointers, and so cost little to collect.
	mergingGrowth = heapGrowth{percent: 5, spareBytes: 32 << 20}
)

// softLimitBytes keeps garbage from taking a process over 512 MB, while what it really holds is less.
// The limit counts about runtimeBytes beside the heap, but not the program's code.
const softLimitBytes, runtimeBytes = 340 << 20, 24 << 20

// tuneCollector replaces Go's rule of collecting when the heap has doubled. The heap is usually so small that it would
// be collected all the time, and sometimes so large that doubling it costs too much memory.
func tuneCollector(growth heapGrowth) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	scannedBytes := max(4<<20, scanned[0].Value.Uint64()+scanned[1].Value.Uint64())
	debug.SetGCPercent(growth.percent + int(100*uint64(growth.spareBytes)/scannedBytes))
	// A limit that the live heap came close to would have the collector run all the time.
	debug.SetMemoryLimit(int64(max(softLimitBytes, scannedBytes+scannedBytes/8+runtimeBytes)))
	// Nothing refers to the new object, so its cleanup runs after the next collection.
	runtime.AddCleanup(new(*byte), tuneCollector, growth)
}
