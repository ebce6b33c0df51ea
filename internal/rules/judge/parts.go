package judge

import (
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/tablestate"
)

// emptyPartitions removes every file of the partitions. It returns the paths of those that were loaded.
func emptyPartitions(s *tablestate.State, partitions []datafile.Partition, position int) (loaded []string) {
	emptied := tablestate.Emptied{Position: position}
	for _, partition := range partitions {
		key := partition.Key()
		for _, path := range s.TakeContents(key) {
			file := s.Live[path]
			if file != nil {
				removeForUser(s, file)
				loaded = append(loaded, path)
			}
		}
		counts := s.Counts[key]
		if counts != nil && counts.Files > 0 {
			emptied.Partitions = append(emptied.Partitions, key)
			emptied.Files += counts.Files
			s.RemoveUnloaded(s.CountsOf(key))
		}
	}
	if emptied.Files > 0 {
		s.Changes.Emptied = append(s.Changes.Emptied, emptied)
	}
	return loaded
}

// ApplyPart adds a part to the version that Batch has just made of one commit, and returns the part's number. After a
// rejection the state must not be saved.
func ApplyPart(s *tablestate.State, of *txlog.Change, part txlog.Part) (number int, rejection *fault.Error) {
	commit, backlog := part.AsCommit(), s.Backlog
	commit.Undo, commit.Stage = of.Undo, of.Stage
	_, rejection = judgeChange(s, &commit, 0)
	if rejection != nil {
		return 0, rejection
	}
	for i := range part.Added {
		s.Add(&part.Added[i], s.Version)
	}
	if s.Changes.Undo != nil {
		s.Revived += s.Backlog - backlog
	}
	s.UserVersion = s.Version
	if len(part.Removed) > 0 || s.Changes.Undo != nil {
		s.CheckedVersion = s.Version
	}
	overflow := &s.Changes.Entry.Outcomes.Effect(0).Overflow
	overflow.Parts++
	overflow.Added += int64(len(part.Added))
	overflow.Removed += int64(len(part.Removed))
	overflow.Deletions += int64(len(part.Deletions))
	return overflow.Parts - 1, nil
}
