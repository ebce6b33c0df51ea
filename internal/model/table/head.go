package table

import (
	"slices"
	"time"
)

// Head is the part of a table that changes only while its row in Postgres, the head row, is locked. Its parts are stored as
// one JSON object.
type Head struct {
	// Revision grows with every change, so that of two copies the newer is known.
	Revision int64 `json:"-"`
	Version  int64 `json:"-"`
	Totals
	Pressure
	JobCounts
	Retained
	Fencing
	Writers
	Flushing
	Unwritten Unwritten `json:"unwritten,omitzero"`
	Rewriting Rewriting `json:"rewriting,omitzero"`
	// VectorsFrom is the first version in which a file had a deletion vector, if any.
	VectorsFrom int64 `json:"vectorsFrom,omitzero"`
	// ErasedAt is when an erasure last had its rows out of the live files.
	ErasedAt time.Time `json:"erasedAt,omitzero"`
	// Rescued counts the values of events that did not fit their fields. The list is replaced whole, never changed in place.
	Rescued []FieldCount `json:"rescued,omitempty"`
	// WorkErrors holds the present error of each kind of background work.
	WorkErrors map[string]string `json:"troubles,omitempty"`
}

// Totals count the live files and rows, the commits that have applied, and the files that have ever been removed.
type Totals struct {
	Files    int64 `json:"files"`
	Rows     int64 `json:"rows"`
	Bytes    int64 `json:"bytes"`
	Commits  int64 `json:"commits"`
	Removals int64 `json:"removals"`
}

// Pressure is what the throttle goes by.
type Pressure struct {
	// Backlog counts the small files of partitions that have enough of them for a job.
	Backlog int64 `json:"backlog"`
	// Revived is the part of Backlog that undos have brought back. It shrinks only once the rest is gone, so that compaction
	// first makes room for the writers.
	Revived int64 `json:"revived,omitzero"`
	// Reclaiming counts the files that are in a job of their own for their deleted rows. It is not part of Backlog.
	Reclaiming int64 `json:"reclaiming,omitzero"`
	// Stopped is set when WritersBacklog reaches stopFiles, and stays until it is a tenth lower.
	Stopped bool `json:"stopped"`
	// Compacted counts the files that jobs have merged away, which is inputs minus outputs, or reclaimed. Its growth is the compaction rate.
	Compacted int64 `json:"compacted"`
}

// WritersBacklog is what the throttle holds against writers.
func (p *Pressure) WritersBacklog() int64 { return max(0, p.Backlog-p.Revived) + p.Reclaiming }

// JobCounts spare idle pollers any query.
type JobCounts struct {
	// QueuedJobs counts by group and kind.
	QueuedJobs map[string]KindCounts `json:"queuedJobs"`
	ParkedJobs int64                 `json:"parkedJobs"`
	// ErasingJobs counts the jobs of erasures that have not ended.
	ErasingJobs int64 `json:"erasingJobs,omitzero"`
	// LastJob is the number in the newest job's id.
	LastJob int64 `json:"lastJob"`
}

// Retained says how much of the past is kept, and who still needs it.
type Retained struct {
	// OldestVersion is the oldest whose files are all kept. Clean-up may delete the files that were removed up to it.
	OldestVersion int64 `json:"oldestVersion"`
	// TrimmedVersion is the newest version whose log entry is gone.
	TrimmedVersion int64       `json:"trimmedVersion"`
	Checkpoints    Checkpoints `json:"snapshots"`
	// Cursors holds the newest version that each publisher has published, by its name.
	Cursors map[string]int64 `json:"cursors"`
	// Stages holds the base version of each stage that needs its files kept, by the stage's id.
	Stages map[string]int64 `json:"stageBases,omitempty"`
	// Tags keep files from before OldestVersion too. The list is replaced whole, never changed in place.
	Tags []Tag `json:"tags,omitempty"`
}

// Fencing keeps a stalled worker from committing a batch whose object or verdicts clean-up has deleted.
type Fencing struct {
	// Fence is the time before which a batch must not have been read.
	Fence time.Time `json:"fence,omitzero"`
	// FenceEpoch counts the times that the fence was reset after a step of the clock.
	FenceEpoch uint16 `json:"fenceEpoch"`
}

// Writers is what the catalog's commits are judged by. Its lists are replaced whole, never changed in place.
type Writers struct {
	// UserVersion is the last in which anything but compaction has changed the files.
	UserVersion int64 `json:"userVersion"`
	// CheckedVersion is the last in which a user has changed the files by anything but a blind append.
	CheckedVersion int64      `json:"checkedVersion"`
	Sinks          []SinkMark `json:"sinks"`
	Pauses         []Pause    `json:"pauses"`
}

// Flushing is what the workers of all replicas must agree on.
type Flushing struct {
	// FailedInARow counts the commits that have failed inside Weir since one last applied.
	FailedInARow int `json:"failedInARow"`
}

// ClockSlack is how far a stored time may lie ahead before Postgres's clock is taken to have stepped back.
const ClockSlack = 5 * time.Second

// JobKind says why a job was planned.
type JobKind string

// The kinds of job.
const (
	Emergency JobKind = "emergency"
	User      JobKind = "user"
	System    JobKind = "system"
)

// JobKinds lists the kinds, most urgent first.
var JobKinds = [...]JobKind{Emergency, User, System}

// Rank is the kind's place in Kinds.
func (k JobKind) Rank() int { return slices.Index(JobKinds[:], k) }

// KindCounts holds a count for each of Kinds.
type KindCounts [len(JobKinds)]int64

// Total sums the counts.
func (c KindCounts) Total() int64 { return c[0] + c[1] + c[2] }
