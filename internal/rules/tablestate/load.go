package tablestate

import (
	"math"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/txlog"
)

// Need names the part of a table that must be loaded. A loaded file or job brings its counts.
type Need struct {
	Paths      []string
	CommitIDs  []string
	Sources    []string
	JobIDs     []string
	Partitions []datafile.PartitionKey
	// OtherSpecs asks for all partitions, if the table has had several specs.
	OtherSpecs bool
}

// MakeRoom preallocates a new state's maps and lists, so that a large batch does not have to grow them.
func (s *State) MakeRoom(need Need) {
	s.Live = make(map[string]*datafile.Live, len(need.Paths))
	s.Changes.Added = make([]*datafile.Live, 0, len(need.Paths))
	s.Verdicts = make(map[string]txlog.Verdict, len(need.CommitIDs))
	s.Changes.Verdicts = make([]string, 0, len(need.CommitIDs))
}

// The Load methods add a stored row to the state, and return the state's copy. A copy that the state already has
// is newer than the row, and is kept; so rows may be loaded at any point of a change, and more than once.

// LoadFile adds a live file. It returns nil for one that the change has removed.
func (s *State) LoadFile(file *datafile.Live) *datafile.Live {
	if s.Live[file.Path] == nil && !s.WasRemoved(file.Path) {
		s.Live[file.Path] = file
	}
	return s.Live[file.Path]
}

// LoadCounts adds a partition's counts.
func (s *State) LoadCounts(counts *compaction.PartitionCounts) *compaction.PartitionCounts {
	if s.Counts[counts.Key] == nil {
		s.Counts[counts.Key] = counts
	}
	return s.Counts[counts.Key]
}

// LoadJobAlone adds a job without its inputs.
func (s *State) LoadJobAlone(job *compaction.Job) *compaction.Job {
	if s.Jobs[job.ID] == nil {
		s.Jobs[job.ID] = job
	}
	return s.Jobs[job.ID]
}

// LoadJob adds a job and, unless it has ended, its inputs. Those are known to be live, so their rows need not be read.
func (s *State) LoadJob(job *compaction.Job) *compaction.Job {
	if s.Jobs[job.ID] != nil {
		return s.Jobs[job.ID]
	}
	s.Jobs[job.ID] = job
	if job.Ended() {
		return job
	}
	for _, input := range job.Inputs {
		if s.Live[input.Path] == nil && !s.WasRemoved(input.Path) {
			// No stage holds a job's input, which is all that AddedVersion decides here.
			s.Live[input.Path] = &datafile.Live{File: input, Job: job.ID, AddedVersion: math.MaxInt64}
		}
	}
	return job
}
