package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
)

const (
	// maxPauses bounds what the head row keeps.
	maxPauses = 100
	// pauseLength gives a writer that lost its files to compaction time for another try.
	pauseLength = 30 * time.Second
	// allPartitions stands for more partitions than maxPauses.
	allPartitions datafile.PartitionKey = "*"
)

// MayPause is false well before the throttle would hold writers back, so that pauses in a row cannot starve compaction.
func MayPause(t *table.Table) bool { return t.Backlog < t.Throttle.SlowFiles/2 }

// Pause keeps new jobs out of some partitions for a while, or with nil out of all.
func Pause(s *tablestate.State, partitions []datafile.PartitionKey) {
	until := map[datafile.PartitionKey]time.Time{}
	for _, pause := range s.Pauses {
		if pause.Until.After(s.Now) {
			until[pause.Partition] = pause.Until
		}
	}
	for _, key := range partitions {
		until[key] = s.Now.Add(pauseLength)
	}
	if len(until) > maxPauses || partitions == nil {
		until = map[datafile.PartitionKey]time.Time{allPartitions: s.Now.Add(pauseLength)}
	}
	s.Pauses = nil
	for _, key := range slices.Sorted(maps.Keys(until)) {
		s.Pauses = append(s.Pauses, table.Pause{Partition: key, Until: until[key]})
	}
}

// PausedUntil tells whether the planner must leave a partition alone, and for how long.
func PausedUntil(s *tablestate.State, key datafile.PartitionKey) (time.Time, bool) {
	if !MayPause(s.Table) {
		return time.Time{}, false
	}
	for _, pause := range s.Pauses {
		left := pause.Until.Sub(s.Now)
		// More than the whole length is left only after a step of the clock.
		if (pause.Partition == key || pause.Partition == allPartitions) && left > 0 && left <= pauseLength {
			return pause.Until, true
		}
	}
	return time.Time{}, false
}
