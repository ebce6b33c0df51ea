package txlog

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
)

// Entry is one version in a table's log: a pointer to the batch, and what came of it.
type Entry struct {
	Version     int64
	ID          string
	Object      string
	Digest      string
	CommittedAt time.Time
	Outcomes    Outcomes
}

// Outcomes hold what the transaction object alone does not tell, so that a batch is never judged twice.
type Outcomes struct {
	// NotApplied lists the positions in the batch of commits that changed nothing, in order.
	NotApplied []int `json:"notApplied,omitempty"`
	// Effects are in order of position.
	Effects []Effect `json:"effects,omitempty"`
	// Shared says where the batch lies in an object that has those of other tables too.
	Shared *ByteRange `json:"shared,omitzero"`
	Rows   StoredRows `json:"rows,omitzero"`
	// RowsAt is set for a write, to its At.
	RowsAt time.Time `json:"rowsAt,omitzero"`
	// UnwrittenFrom is the table's Unwritten.From after this version.
	UnwrittenFrom int64 `json:"unwrittenFrom,omitzero"`
}

// WrittenThrough is the last version whose rows are all in the files of this one.
func (e *Entry) WrittenThrough() int64 { return cmp.Or(e.Outcomes.UnwrittenFrom, e.Version+1) - 1 }

// ShownAt is the time from which readers may expect what the version shows. A write shows rows that were committed before it.
func (e *Entry) ShownAt() time.Time { return cmp.Or(e.Outcomes.RowsAt, e.CommittedAt) }

// ByteRange is a part of an object.
type ByteRange struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

// Effect returns the effect of the commit at a position for changing, after adding it if it has none.
func (o *Outcomes) Effect(position int) *Effect {
	at, found := slices.BinarySearchFunc(o.Effects, position, func(e Effect, position int) int { return e.Position - position })
	if !found {
		o.Effects = slices.Insert(o.Effects, at, Effect{Position: position})
	}
	return &o.Effects[at]
}

// Effect is what an applied commit did beyond the changes that it lists.
type Effect struct {
	Position int `json:"position"`
	// Removed are the files of removed partitions, a job's inputs, or files whose last rows were deleted.
	Removed []string `json:"removed,omitempty"`
	// Overflow counts the files that are in parts instead.
	Overflow Overflow `json:"overflow,omitzero"`
	// Attempt is the one that made a job's result.
	Attempt *compaction.Attempt `json:"attempt,omitzero"`
	// Erases is set if that job was an erasure's.
	Erases bool `json:"erases,omitzero"`
}

// Applied is a commit as the log shows it.
type Applied struct {
	ID, By string
	// Job and Attempt are set for a job's result, and Erases if that has taken rows out.
	Job     string
	Erases  bool
	Attempt *compaction.Attempt
	Added   []datafile.File
	Removed []string
	// Deletions come before the removals, which may take the same files.
	Deletions []datafile.Deletion
	Offsets   []OffsetMove
	Base      *Base
	Undo      *Undo
	Schema    *SchemaChange
	Spec      *SpecChange
	Write     *Write
	// Rows is set for a commit that was sent as rows. Packed says that a later Write has its files.
	Rows   int64
	Packed bool
	// Emptied are the partitions that it has removed.
	Emptied []datafile.Partition
	// SharesFiles is set for rows of version 2 of batches. Their files have no Lineage, and may hold the rows of other commits of
	// the version with the same By.
	SharesFiles bool
	// Overflow counts the files that are not in Added and Removed. Their parts go by Position, the commit's in its batch.
	Overflow Overflow
	Position int
}

// CommitKind tells a follower of the log what a commit means for the rows.
type CommitKind string

// An Appending commit only adds rows, and a Compacting or Altering one changes none.
const (
	Appending  CommitKind = "append"
	Changing   CommitKind = "change"
	Compacting CommitKind = "compaction"
	Altering   CommitKind = "schema"
)

// Reshapes reports whether the commit has changed the schema or the spec.
func (a *Applied) Reshapes() bool { return a.Schema != nil || a.Spec != nil }

// Listed returns what the commit does outside its parts.
func (a *Applied) Listed() Part {
	return Part{Added: a.Added, Removed: a.Removed, Deletions: a.Deletions}
}

// Kind sorts the commit.
func (a *Applied) Kind() CommitKind {
	switch {
	case a.Job != "" && !a.Erases:
		return Compacting
	case a.Undo != nil || len(a.Removed)+len(a.Emptied)+len(a.Deletions) > 0 || a.Overflow.Removed > 0:
		return Changing
	case a.Reshapes() && len(a.Added) == 0:
		return Altering
	}
	return Appending
}

// Transaction is the record of one run of the commit operation. The verdicts of the run expire with it.
type Transaction struct {
	ID string
	// Digest and Reply are set for a run that came over HTTP, so that a repeat is recognised and gets the same answer.
	Digest string
	Reply  []byte
}

// DeadLetter is something from a table's queue that could not be applied, or an object that had to be set aside.
type DeadLetter struct {
	ID     string
	Reason string
	At     time.Time
	Body   string
}
