// Package tablestate holds the part of one table that a change needs. Storage loads a State while it holds the table's head
// row, the other rules change it, and storage saves its Changes. These hold after every rule:
//
//   - a live file is locked by at most one job, and an unfinished job's inputs are all live and locked by it;
//   - only a leased job has a token;
//   - the counts of the head and of each partition equal a recount of the files and jobs.
package tablestate

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// Removal says why a path cannot be added.
type Removal int

// An Abandoned file was uploaded and never committed, and clean-up has taken it.
const (
	RemovedByUser Removal = iota + 1
	RemovedByJob
	Abandoned
)

// GroupMember is one table's part in a group commit, whose transaction it sees as a Tx.
type GroupMember[Tx any] struct {
	// Table saves reading the head row again, for as long as that has its revision.
	Table *table.Table
	Need  Need
	// Decide may change nothing but the state. An error leaves this table out, and so does a change that needs statements of
	// its own.
	Decide func(Tx) error
	// Saved is set if the change has been saved.
	Saved *State
}

// State is the loaded part of one table, and the record of what has been done to it.
type State struct {
	*table.Table
	// Now is Postgres's clock, read while holding the head row.
	Now time.Time

	Live map[string]*datafile.Live
	// Removed holds the paths that are remembered as removed.
	Removed  map[string]Removal
	Verdicts map[string]txlog.Verdict
	Offsets  map[string]txlog.Offset
	Jobs     map[string]*compaction.Job
	Counts   map[datafile.PartitionKey]*compaction.PartitionCounts

	Changes Changes

	wasThrottled bool
	// contents lists the loaded paths of each partition, some perhaps removed since. It is made on first use.
	contents map[datafile.PartitionKey][]string
}

// New starts a change to a copy of t.
func New(t *table.Table, now time.Time) *State {
	return &State{
		Table: t.Clone(), Now: now, wasThrottled: t.Throttled(),
		Live: map[string]*datafile.Live{}, Removed: map[string]Removal{}, Verdicts: map[string]txlog.Verdict{},
		Offsets: map[string]txlog.Offset{}, Jobs: map[string]*compaction.Job{}, Counts: map[datafile.PartitionKey]*compaction.PartitionCounts{},
		Changes: Changes{
			Relocked: map[string]*datafile.Live{}, Offsets: map[string]txlog.Offset{}, NewJobs: map[string]table.JobKind{},
			Jobs: map[string]*compaction.Job{}, Counts: map[datafile.PartitionKey]*compaction.PartitionCounts{}, ToCancel: map[string]string{},
		},
	}
}

// StoredVersion is the table's version without this change.
func (s *State) StoredVersion() int64 {
	if s.Changes.Entry != nil {
		return s.Version - 1
	}
	return s.Version
}

// Settle ends a change: it updates Stopped from the backlog and, if the table has just become throttled, has every
// partition planned again for emergency jobs.
func (s *State) Settle() {
	s.Revived = max(0, min(s.Revived, s.Backlog))
	backlog, stop := s.WritersBacklog(), s.Throttle.StopFiles
	s.Stopped = s.Throttles() && (backlog >= stop || s.Stopped && backlog*10 > stop*9)
	if s.Throttled() && !s.wasThrottled {
		s.Changes.ReplanAll = true
	}
}

// Configure replaces the settings, and reports whether files must be counted afresh and queued jobs regrouped.
func (s *State) Configure(next table.Settings) (recount, regroup bool) {
	was := s.Settings
	if next.Throttle.StopFiles != was.Throttle.StopFiles {
		s.Stopped = false
	}
	s.Settings = next
	s.Changes.Settings = true
	s.Changes.ReplanAll = true
	recount = next.Compaction.TargetBytes != was.Compaction.TargetBytes || next.Compaction.MinFiles != was.Compaction.MinFiles
	return recount, !slices.Equal(next.Compaction.Groups, was.Compaction.Groups)
}

// Decide records the verdict on an id that has none.
func (s *State) Decide(id string, verdict txlog.Verdict) {
	s.Verdicts[id] = verdict
	s.Changes.Verdicts = append(s.Changes.Verdicts, id)
}

// Emptied says that a commit removes the files of some partitions that were never loaded. Storage finds them, and
// names them in the commit's effect.
type Emptied struct {
	// Position is the commit's in its batch.
	Position   int
	Partitions []datafile.PartitionKey
	Files      int64
}

// ForgetSaved drops the files and jobs from the state, once storage has written what was done to them.
func (s *State) ForgetSaved() {
	clear(s.Live)
	clear(s.Removed)
	clear(s.Jobs)
	s.contents = nil
	s.Changes.Added = nil
	s.Changes.Removed = nil
	s.Changes.Vectors = nil
	s.Changes.DeadPrefixes = nil
	clear(s.Changes.Relocked)
	clear(s.Changes.Jobs)
}
