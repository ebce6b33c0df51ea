package table

import (
	"math"
	"slices"
	"time"
)

// MaxWaitingJobs bounds a partition's queued jobs, so that a backlog makes a few large jobs instead of many small ones.
const MaxWaitingJobs = 2

// Live is a file in the table, with what compaction knows of it.
type Live struct {
	Input
	Partition    PartitionKey
	Stats        []byte
	ETag         string
	AddedVersion int64
	AddedAt      time.Time
	// Job is the id of the job that locks the file, if any.
	Job string
	// Quarantine is why no job may take the file, if so.
	Quarantine string
}

// File returns the file as a commit would add it.
func (f *Live) File() File {
	return File{Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: f.Partition.Values(), Stats: f.Stats, ETag: f.ETag}
}

// Live returns the file as a version holds it.
func (f *File) Live(version int64) *Live {
	return &Live{
		Input: Input{Path: f.Path, Size: f.Size, Rows: f.Rows}, Partition: f.PartitionKey(), Stats: f.Stats, ETag: f.ETag, AddedVersion: version,
	}
}

// Removal says why a path cannot be added.
type Removal int

// An Abandoned file was uploaded and never committed, and clean-up has taken it.
const (
	RemovedByUser Removal = iota + 1
	RemovedByJob
	Abandoned
)

// WasRemoved reports whether a loaded path is remembered as removed.
func (s *State) WasRemoved(path string) bool { return s.Removed[path] != 0 }

// Tally is the running count of one partition.
type Tally struct {
	Key                PartitionKey
	Files, Rows, Bytes int64
	// Small counts the files that await compaction: under half of targetBytes, and neither quarantined nor held.
	Small int64
	// Free counts those of the small files that are in no job.
	Free int64
	// Waiting and Running count queued and leased jobs.
	Waiting, Running int64
	// HeldThrough is the newest version whose files a stage holds back from compaction.
	HeldThrough int64
	// PlanAt is when the planner must next look at the partition, or zero for never.
	PlanAt time.Time
}

// Backlog is the partition's share of the table's backlog.
func (p *Tally) Backlog(c *Compaction) int64 {
	if p.Small < c.MinFiles {
		return 0
	}
	return p.Small
}

// Need names the part of a table that must be loaded. A loaded file or job brings its tally.
type Need struct {
	Paths     []string
	CommitIDs []string
	Sources   []string
	JobIDs    []string
	Tallies   []PartitionKey
}

// GroupMember is one table's part in a group commit, whose transaction it sees as a Tx.
type GroupMember[Tx any] struct {
	// Table saves reading the head row again, for as long as that has its revision.
	Table *Table
	Need  Need
	// Decide may change nothing but the state. An error leaves this table out, and so does a change that needs statements of
	// its own.
	Decide func(Tx) error
	// Saved is set if the change has been saved.
	Saved *State
}

// State is the loaded part of one table, and the record of what has been done to it.
type State struct {
	*Table
	// Now is Postgres's clock, read while holding the head row.
	Now time.Time

	Live map[string]*Live
	// Removed holds the paths that are remembered as removed.
	Removed  map[string]Removal
	Verdicts map[string]Verdict
	Offsets  map[string]Offset
	Jobs     map[string]*Job
	Tallies  map[PartitionKey]*Tally

	Changes Changes

	wasThrottled bool
	// contents lists the loaded paths of each partition, some perhaps removed since. It is made on first use.
	contents map[PartitionKey][]string
}

// Changes are what storage must save, besides the head.
type Changes struct {
	// Added may hold files that Removed names too. Relocked holds stored files whose job or quarantine changed.
	Added    []*Live
	Removed  []string
	Relocked map[string]*Live
	Verdicts []string
	Offsets  map[string]Offset
	NewJobs  map[string]Kind
	Jobs     map[string]*Job
	Tallies  map[PartitionKey]*Tally
	Entry    *Entry
	// Undo is set if the entry is that of an undo.
	Undo *UndoRecord
	// Emptied and ToCancel are left to storage, since their rows may be too many to load. ToCancel gives the reason for
	// each job that has lost an input, by the job's id.
	Emptied  []Emptied
	ToCancel map[string]string
	// DeadPrefixes are the output prefixes of attempts that will never commit.
	DeadPrefixes []string
	// Leftovers are the paths of objects that nothing needs.
	Leftovers []string
	// Ended are the attempts that ended.
	Ended []Attempt
	// Settings is set if they changed, and ReplanAll if every partition needs the planner.
	Settings, ReplanAll bool
	// FreeFilesChanged is set once the stored rows may no longer tell which files are free.
	FreeFilesChanged bool
	// Transaction names the record that the new verdicts expire with. Without an ID it gets a fresh one.
	Transaction Transaction
	DeadLetters []DeadLetter
	// Published holds the versions that a cursor has passed.
	Published VersionRange
}

// NewState starts a change to a copy of t.
func NewState(t *Table, now time.Time) *State {
	return &State{
		Table: t.Clone(), Now: now, wasThrottled: t.Throttled(),
		Live: map[string]*Live{}, Removed: map[string]Removal{}, Verdicts: map[string]Verdict{},
		Offsets: map[string]Offset{}, Jobs: map[string]*Job{}, Tallies: map[PartitionKey]*Tally{},
		Changes: Changes{
			Relocked: map[string]*Live{}, Offsets: map[string]Offset{}, NewJobs: map[string]Kind{},
			Jobs: map[string]*Job{}, Tallies: map[PartitionKey]*Tally{}, ToCancel: map[string]string{},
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

// MakeRoom preallocates a new state's maps and lists, so that a large batch does not have to grow them.
func (s *State) MakeRoom(need Need) {
	s.Live = make(map[string]*Live, len(need.Paths))
	s.Changes.Added = make([]*Live, 0, len(need.Paths))
	s.Verdicts = make(map[string]Verdict, len(need.CommitIDs))
	s.Changes.Verdicts = make([]string, 0, len(need.CommitIDs))
}

// The Load methods add a stored row to the state, and return the state's copy. A copy that the state already has
// is newer than the row, and is kept; so rows may be loaded at any point of a change, and more than once.

// LoadFile adds a live file. It returns nil for one that the change has removed.
func (s *State) LoadFile(file *Live) *Live {
	if s.Live[file.Path] == nil && !s.WasRemoved(file.Path) {
		s.Live[file.Path] = file
	}
	return s.Live[file.Path]
}

// LoadTally adds a partition's counts.
func (s *State) LoadTally(tally *Tally) *Tally {
	if s.Tallies[tally.Key] == nil {
		s.Tallies[tally.Key] = tally
	}
	return s.Tallies[tally.Key]
}

// LoadJobAlone adds a job without its inputs.
func (s *State) LoadJobAlone(job *Job) *Job {
	if s.Jobs[job.ID] == nil {
		s.Jobs[job.ID] = job
	}
	return s.Jobs[job.ID]
}

// LoadJob adds a job and, unless it has ended, its inputs. Those are known to be live, so their rows need not be read.
func (s *State) LoadJob(job *Job) *Job {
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
			s.Live[input.Path] = &Live{Input: input, Partition: job.Partition, Job: job.ID, AddedVersion: math.MaxInt64}
		}
	}
	return job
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
func (s *State) Configure(next Settings) (recount, regroup bool) {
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

// Tally returns a partition's tally for changing.
func (s *State) Tally(key PartitionKey) *Tally {
	tally := s.Tallies[key]
	if tally == nil {
		tally = &Tally{Key: key}
		s.Tallies[key] = tally
	}
	s.Changes.Tallies[key] = tally
	return tally
}

// count adds a file to all counts, or with a sign of -1 takes it out.
func (s *State) count(file *Live, sign int64) {
	tally := s.Tally(file.Partition)
	s.Files += sign
	s.Rows += sign * file.Rows
	s.Bytes += sign * file.Size
	tally.Files += sign
	tally.Rows += sign * file.Rows
	tally.Bytes += sign * file.Size
	if !s.awaitsCompaction(file, tally) {
		return
	}
	s.Backlog -= tally.Backlog(&s.Compaction)
	tally.Small += sign
	s.Backlog += tally.Backlog(&s.Compaction)
	if file.Job == "" {
		tally.Free += sign
		s.markForPlanning(tally)
	}
}

// awaitsCompaction reports whether a file counts in Tally.Small. Storage has the same rule in SQL, and a test checks
// that the two agree.
func (s *State) awaitsCompaction(file *Live, tally *Tally) bool {
	return file.Size < s.Compaction.SmallBytes() && file.Quarantine == "" && file.AddedVersion > tally.HeldThrough
}

// AddedFree returns, by partition, the free files that the change has added.
func (s *State) AddedFree() map[PartitionKey][]*Live {
	free := map[PartitionKey][]*Live{}
	for _, file := range s.Changes.Added {
		if file.Job == "" && !s.WasRemoved(file.Path) && s.awaitsCompaction(file, s.Tallies[file.Partition]) {
			free[file.Partition] = append(free[file.Partition], file)
		}
	}
	return free
}

// Hold keeps all of a partition's present files from compaction. No job may lock any of them.
func (s *State) Hold(tally *Tally) {
	s.Backlog -= s.Tally(tally.Key).Backlog(&s.Compaction)
	tally.HeldThrough = s.Version
	tally.Small = 0
	tally.Free = 0
	tally.PlanAt = time.Time{}
}

// CanPlan reports whether a partition could take another job, and so whether its files are worth reading.
func (s *State) CanPlan(tally *Tally) bool {
	return s.Compaction.Enabled && tally.Free >= 2 && tally.Waiting < MaxWaitingJobs
}

// markForPlanning makes a partition due for the planner, if a job might now be planned in it.
func (s *State) markForPlanning(tally *Tally) {
	if s.CanPlan(tally) && !s.due(tally) {
		tally.PlanAt = s.Now
	}
}

func (s *State) due(tally *Tally) bool { return !tally.PlanAt.IsZero() && !tally.PlanAt.After(s.Now) }

// Marked returns the changed partitions whose PlanAt time has come, in no order.
func (s *State) Marked() (marked []*Tally) {
	for _, tally := range s.Changes.Tallies {
		if s.due(tally) {
			marked = append(marked, tally)
		}
	}
	return marked
}

// NeedsPlanner reports whether the change left work for the planner.
func (s *State) NeedsPlanner() bool { return s.Changes.ReplanAll || len(s.Marked()) > 0 }

func (s *State) add(file *File, version int64) {
	live := file.Live(version)
	live.AddedAt = s.Now
	s.Live[file.Path] = live
	s.Changes.Added = append(s.Changes.Added, live)
	if s.contents != nil {
		s.contents[live.Partition] = append(s.contents[live.Partition], live.Path)
	}
	s.count(live, 1)
}

func (s *State) remove(file *Live, why Removal) {
	s.count(file, -1)
	delete(s.Live, file.Path)
	delete(s.Changes.Relocked, file.Path)
	s.Removed[file.Path] = why
	s.Changes.Removed = append(s.Changes.Removed, file.Path)
	s.Removals++
}

// Relock sets which job locks a file, and why it is quarantined.
func (s *State) Relock(file *Live, jobID, quarantine string) {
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
