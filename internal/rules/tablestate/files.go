package tablestate

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
)

// RemoveUnloaded takes all that a partition still counts out of the table's counts.
func (s *State) RemoveUnloaded(counts *compaction.PartitionCounts) {
	s.Changes.FreeFilesChanged = true
	s.Files -= counts.Files
	s.Rows -= counts.Rows
	s.Bytes -= counts.Bytes
	s.Backlog -= counts.Backlog(&s.Compaction)
	s.Removals += counts.Files
	// Its jobs are counted until they have been cancelled.
	*counts = compaction.PartitionCounts{Key: counts.Key, Waiting: counts.Waiting, Running: counts.Running, HeldThrough: counts.HeldThrough}
}

// TakeContents returns, in order, the loaded paths that a partition has held since it was last emptied.
func (s *State) TakeContents(key datafile.PartitionKey) []string {
	if s.contents == nil {
		s.contents = map[datafile.PartitionKey][]string{}
		for path, file := range s.Live {
			s.contents[file.Partition] = append(s.contents[file.Partition], path)
		}
	}
	paths := s.contents[key]
	delete(s.contents, key)
	slices.Sort(paths)
	return paths
}

// IsFree reports whether a job may take a file, which is nil if it is not live.
func (s *State) IsFree(file *datafile.Live) bool {
	return file != nil && file.Job == "" && file.Quarantine == "" && file.AddedVersion > s.CountsOf(file.Partition).HeldThrough
}

// WasRemoved reports whether a loaded path is remembered as removed.
func (s *State) WasRemoved(path string) bool { return s.Removed[path] != 0 }

// AddedFree returns, by partition, the free files that the change has added.
func (s *State) AddedFree() map[datafile.PartitionKey][]*datafile.Live {
	free := map[datafile.PartitionKey][]*datafile.Live{}
	for _, file := range s.Changes.Added {
		if file.Job == "" && !s.WasRemoved(file.Path) && s.awaitsCompaction(file, s.Counts[file.Partition]) {
			free[file.Partition] = append(free[file.Partition], file)
		}
	}
	return free
}

// Add makes a file live from a version on.
func (s *State) Add(file *datafile.File, version int64) {
	live := &datafile.Live{File: *file, AddedVersion: version, AddedAt: s.Now}
	s.Live[file.Path] = live
	s.Changes.Added = append(s.Changes.Added, live)
	if s.contents != nil {
		s.contents[live.Partition] = append(s.contents[live.Partition], live.Path)
	}
	s.Rewriting.NoteAdded(file.Traits, version)
	s.count(live, 1)
	if file.Vector.ID != "" {
		s.noteVector(live, version)
	}
}

// SetVector gives a live file another deletion vector, or none, from a version on.
func (s *State) SetVector(file *datafile.Live, vector datafile.Vector, version int64) {
	deleted := vector.Rows - file.Vector.Rows
	s.Rows -= deleted
	s.CountsOf(file.Partition).Rows -= deleted
	file.Vector = vector
	s.noteVector(file, version)
}

func (s *State) noteVector(file *datafile.Live, version int64) {
	file.VectorVersion, s.VectorsFrom = version, cmp.Or(s.VectorsFrom, version)
	s.Changes.Vectors = append(s.Changes.Vectors, file)
}

// Remove takes a live file out, and remembers why.
func (s *State) Remove(file *datafile.Live, why Removal) {
	s.count(file, -1)
	delete(s.Live, file.Path)
	delete(s.Changes.Relocked, file.Path)
	s.Removed[file.Path] = why
	s.Changes.Removed = append(s.Changes.Removed, file.Path)
	s.Removals++
}

// Relock sets which job locks a file, and why it is quarantined.
func (s *State) Relock(file *datafile.Live, jobID, quarantine string) {
	s.count(file, -1)
	file.Job = jobID
	file.Quarantine = quarantine
	s.Changes.FreeFilesChanged = true
	s.count(file, 1)
	entry := s.Changes.Entry
	if entry == nil || file.AddedVersion != entry.Version {
		s.Changes.Relocked[file.Path] = file
	}
}
