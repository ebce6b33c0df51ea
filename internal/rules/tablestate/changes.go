package tablestate

import (
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// Changes are what storage must save, besides the head.
type Changes struct {
	// Added may hold files that Removed names too. Relocked holds stored files whose job or quarantine changed.
	Added    []*datafile.Live
	Removed  []string
	Relocked map[string]*datafile.Live
	// Vectors holds the files whose deletion vectors changed, some perhaps removed since.
	Vectors     []*datafile.Live
	DeletedKeys []txlog.DeletedKey
	Verdicts    []string
	Offsets     map[string]txlog.Offset
	NewJobs     map[string]table.JobKind
	Jobs        map[string]*compaction.Job
	Counts      map[datafile.PartitionKey]*compaction.PartitionCounts
	Entry       *txlog.Entry
	// Undo is set if the entry is that of an undo.
	Undo *txlog.UndoRecord
	// Write is set if the entry has turned rows into files.
	Write *txlog.Write
	// Emptied and ToCancel are left to storage, since their rows may be too many to load. ToCancel gives the reason for
	// each job that has lost an input, by the job's id.
	Emptied  []Emptied
	ToCancel map[string]string
	// DeadPrefixes are the output prefixes of attempts that will never commit.
	DeadPrefixes []string
	// Orphans are the paths of objects that nothing needs.
	Orphans []string
	// Ended are the attempts that ended.
	Ended []compaction.Attempt
	// Settings is set if they changed, and ReplanAll if every partition needs the planner.
	Settings, ReplanAll bool
	// FreeFilesChanged is set once the stored rows may no longer tell which files are free.
	FreeFilesChanged bool
	// Transaction names the record that the new verdicts expire with. Without an ID it gets a fresh one.
	Transaction txlog.Transaction
	DeadLetters []txlog.DeadLetter
	// RescuedValues and EventLetters count what did not fit of the events that have applied, and their dead letters.
	RescuedValues, EventLetters int64
	// Published holds the versions that a cursor has passed.
	Published table.VersionRange
}
