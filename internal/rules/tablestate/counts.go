package tablestate

import (
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
)

// CountsOf returns a partition's counts for changing.
func (s *State) CountsOf(key datafile.PartitionKey) *compaction.PartitionCounts {
	counts := s.Counts[key]
	if counts == nil {
		counts = &compaction.PartitionCounts{Key: key}
		s.Counts[key] = counts
	}
	s.Changes.Counts[key] = counts
	return counts
}

// count adds a file to all counts, or with a sign of -1 takes it out.
func (s *State) count(file *datafile.Live, sign int64) {
	counts := s.CountsOf(file.Partition)
	s.Files += sign
	s.Rows += sign * file.LiveRows()
	s.Bytes += sign * file.Size
	counts.Files += sign
	counts.Rows += sign * file.LiveRows()
	counts.Bytes += sign * file.Size
	if !s.awaitsCompaction(file, counts) {
		return
	}
	s.Backlog -= counts.Backlog(&s.Compaction)
	counts.Small += sign
	s.Backlog += counts.Backlog(&s.Compaction)
	if file.Job == "" {
		counts.Free += sign
		s.MarkForPlanning(counts)
	}
}

// awaitsCompaction reports whether a file counts in PartitionCounts.Small. Storage has the same rule in SQL, and a test checks
// that the two agree.
func (s *State) awaitsCompaction(file *datafile.Live, counts *compaction.PartitionCounts) bool {
	return file.Size < s.Compaction.SmallBytes() && file.Quarantine == "" && file.AddedVersion > counts.HeldThrough
}

// Hold keeps all of a partition's present files from compaction. No job may lock any of them.
func (s *State) Hold(counts *compaction.PartitionCounts) {
	s.Backlog -= s.CountsOf(counts.Key).Backlog(&s.Compaction)
	counts.HeldThrough = s.Version
	counts.Small = 0
	counts.Free = 0
	counts.PlanAt = time.Time{}
}

// CanPlan reports whether a partition could take another job, and so whether its files are worth reading.
func (s *State) CanPlan(counts *compaction.PartitionCounts) bool {
	return s.Compaction.Enabled && counts.Free >= 2 && counts.Waiting < compaction.MaxWaitingJobs
}

// MarkForPlanning makes a partition due for the planner, if a job might now be planned in it.
func (s *State) MarkForPlanning(counts *compaction.PartitionCounts) {
	if s.CanPlan(counts) && !s.due(counts) {
		counts.PlanAt = s.Now
	}
}

func (s *State) due(counts *compaction.PartitionCounts) bool {
	return !counts.PlanAt.IsZero() && !counts.PlanAt.After(s.Now)
}

// Marked returns the changed partitions whose PlanAt time has come, in no order.
func (s *State) Marked() (marked []*compaction.PartitionCounts) {
	for _, counts := range s.Changes.Counts {
		if s.due(counts) {
			marked = append(marked, counts)
		}
	}
	return marked
}

// NeedsPlanner reports whether the change left work for the planner.
func (s *State) NeedsPlanner() bool { return s.Changes.ReplanAll || len(s.Marked()) > 0 }
