package table

import (
	"slices"

	"github.com/weir/weir/internal/core/fault"
)

// MaxInlineFiles is how many files a log entry names by itself, besides those that its commits list. A version that
// touches more keeps them in parts, so that nothing has to hold them all at once.
const MaxInlineFiles = 20_000

// Part is some of the files of a large commit. Each list is in order of path, and follows the lists of the part before.
type Part struct {
	Added   []File
	Removed []string
}

// Overflow counts what a commit keeps in parts.
type Overflow struct {
	Parts   int   `json:"parts"`
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
}

// Files counts the added and the removed.
func (o Overflow) Files() int64 { return o.Added + o.Removed }

// Emptied says that a commit removes the files of some partitions that were never loaded. Storage finds them, and
// names them in the commit's effect.
type Emptied struct {
	// Position is the commit's in its batch.
	Position   int
	Partitions []PartitionKey
	Files      int64
}

// emptyPartitions removes every file of the partitions. It returns the paths of those that were loaded.
func (s *State) emptyPartitions(partitions []Partition, position int) (loaded []string) {
	emptied := Emptied{Position: position}
	for _, partition := range partitions {
		key := partition.Key()
		for _, path := range s.takeContents(key) {
			file := s.Live[path]
			if file != nil {
				s.removeForUser(file)
				loaded = append(loaded, path)
			}
		}
		tally := s.Tallies[key]
		if tally != nil && tally.Files > 0 {
			emptied.Partitions = append(emptied.Partitions, key)
			emptied.Files += tally.Files
			s.removeUnloaded(s.Tally(key))
		}
	}
	if emptied.Files > 0 {
		s.Changes.Emptied = append(s.Changes.Emptied, emptied)
	}
	return loaded
}

// removeUnloaded takes all that a partition still counts out of the table's counts.
func (s *State) removeUnloaded(tally *Tally) {
	s.Changes.FreeFilesChanged = true
	s.Files -= tally.Files
	s.Rows -= tally.Rows
	s.Bytes -= tally.Bytes
	s.Backlog -= tally.Backlog(&s.Compaction)
	s.Removals += tally.Files
	// Its jobs are counted until they have been cancelled.
	*tally = Tally{Key: tally.Key, Waiting: tally.Waiting, Running: tally.Running, HeldThrough: tally.HeldThrough}
}

// takeContents returns, in order, the loaded paths that a partition has held since it was last emptied.
func (s *State) takeContents(key PartitionKey) []string {
	if s.contents == nil {
		s.contents = map[PartitionKey][]string{}
		for path, file := range s.Live {
			s.contents[file.Partition] = append(s.contents[file.Partition], path)
		}
	}
	paths := s.contents[key]
	delete(s.contents, key)
	slices.Sort(paths)
	return paths
}

// AsCommit returns what NeedOf must be given before ApplyPart.
func (p Part) AsCommit() Commit { return Commit{Change: Change{Add: p.Added, Remove: p.Removed}} }

// ApplyPart adds a part to the version that Judge has just made of one commit, and returns the part's number. After a
// rejection the state must not be saved.
func (s *State) ApplyPart(part Part) (number int, rejection *fault.Error) {
	commit, backlog := part.AsCommit(), s.Backlog
	_, rejection = s.judgeChange(&commit, 0)
	if rejection != nil {
		return 0, rejection
	}
	for i := range part.Added {
		s.add(&part.Added[i], s.Version)
	}
	if s.Changes.Undo != nil {
		s.Revived += s.Backlog - backlog
	}
	s.UserVersion = s.Version
	overflow := &s.Changes.Entry.Outcomes.Effect(0).Overflow
	overflow.Parts++
	overflow.Added += int64(len(part.Added))
	overflow.Removed += int64(len(part.Removed))
	return overflow.Parts - 1, nil
}

// ForgetSaved drops the files and jobs from the state, once storage has written what was done to them.
func (s *State) ForgetSaved() {
	clear(s.Live)
	clear(s.Removed)
	clear(s.Jobs)
	s.contents = nil
	s.Changes.Added = nil
	s.Changes.Removed = nil
	s.Changes.DeadPrefixes = nil
	clear(s.Changes.Relocked)
	clear(s.Changes.Jobs)
}
