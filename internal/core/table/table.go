package table

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/page"
)

// IDLength is the length of a table's id. Stores build keys by appending to an id, so all have one length.
const IDLength = 12

// Table is a table at one moment. A Table that has been shared is never changed.
type Table struct {
	// ID is never used again, unlike Name.
	ID       string
	Name     string
	Location Location
	Settings
	Head
}

// Head is the part of a table that changes only while its row in Postgres, the head row, is locked.
type Head struct {
	// Revision grows with every change, so that of two copies the newer is known.
	Revision int64 `json:"-"`
	Version  int64 `json:"-"`
	// Commits counts those that have applied.
	Commits int64 `json:"commits"`
	Files   int64 `json:"files"`
	Rows    int64 `json:"rows"`
	Bytes   int64 `json:"bytes"`
	// Backlog counts the small files of partitions that have enough of them for a job.
	Backlog int64 `json:"backlog"`
	// Revived is the part of Backlog that undos have brought back. It shrinks only once the rest is gone, so that compaction
	// first makes room for the writers.
	Revived int64 `json:"revived,omitzero"`
	// Stopped is set when WritersBacklog reaches stopFiles, and stays until it is a tenth lower.
	Stopped bool `json:"stopped"`
	// Compacted counts the files that jobs have merged away: inputs minus outputs. Its growth is the compaction rate.
	Compacted int64 `json:"compacted"`
	// QueuedJobs counts by group and kind, so that idle pollers need no queries.
	QueuedJobs map[string]KindCounts `json:"queuedJobs"`
	ParkedJobs int64                 `json:"parkedJobs"`
	// LastJob is the number in the newest job's id.
	LastJob int64 `json:"lastJob"`
	// Removals counts the files ever removed.
	Removals int64 `json:"removals"`
	// OldestVersion is the oldest whose files are all kept. Clean-up may delete the files that were removed up to it.
	OldestVersion int64 `json:"oldestVersion"`
	// TrimmedVersion is the newest version whose log entry is gone.
	TrimmedVersion int64 `json:"trimmedVersion"`
	// Fence is the time before which a batch must not have been read; see CheckFence.
	Fence time.Time `json:"fence,omitzero"`
	// FenceEpoch counts the times that the fence was taken down after a step of the clock.
	FenceEpoch uint16 `json:"fenceEpoch"`
	// UserVersion is the last in which anything but compaction has changed the files.
	UserVersion int64 `json:"userVersion"`
	// Sinks and Pauses are for the catalog's writers. They are replaced whole, never changed in place.
	Sinks  []SinkMark `json:"sinks"`
	Pauses []Pause    `json:"pauses"`
	// RowsAt is when the last flush of rows began.
	RowsAt time.Time `json:"rowsAt"`
	// FailedInARow counts the commits that have failed inside Weir since one last applied.
	FailedInARow int `json:"failedInARow"`
	// PublishedVersion is the cursor of the Delta log. It is not in Cursors because the first release reads and moves
	// it here.
	PublishedVersion int64 `json:"publishedVersion"`
	// Cursors are those of the other publishers, by name.
	Cursors   map[string]int64 `json:"cursors"`
	Snapshots Snapshots        `json:"snapshots"`
	// Stages holds the base version of each stage that needs its files kept, by the stage's id.
	Stages map[string]int64 `json:"stageBases,omitempty"`
	// WorkErrors holds the present error of each kind of background work. Its stored name is that of earlier releases.
	WorkErrors map[string]string `json:"troubles,omitempty"`
}

// NewID mints an id for a table or a stage.
func NewID() string { return RandomHex(IDLength) }

// WritersBacklog is the part of the backlog that the throttle holds against writers.
func (h *Head) WritersBacklog() int64 { return max(0, h.Backlog-h.Revived) }

// Throttled reports whether the files already committed are enough to hold writers back.
func (t *Table) Throttled() bool {
	return t.Throttles() && (t.Stopped || t.WritersBacklog() >= t.Throttle.SlowFiles)
}

// FlushWork names flushing in a table's last error.
const FlushWork = "flushing"

// Failing reports whether a kind of background work last failed on the table. It must then run again even if it has
// nothing left to do, as after a change that was saved but not confirmed, since only a success clears the error.
func (t *Table) Failing(work string) bool {
	_, failing := t.WorkErrors[work]
	return failing
}

// LastError says what keeps the table's background work from going on, or is empty.
func (t *Table) LastError() string {
	var messages []string
	for _, work := range slices.Sorted(maps.Keys(t.WorkErrors)) {
		messages = append(messages, work+": "+t.WorkErrors[work])
	}
	return strings.Join(messages, "; ")
}

// RejectCommand is how LastError names the commit at which flushing has stopped.
func (t *Table) RejectCommand(commitID string) string {
	return "`weir reject " + t.Name + " " + commitID + "`"
}

// CheckListable refuses a version that does not exist or is beyond retention. superseded is the age of the next
// version. A pinned version may be of any age, as long as its files are kept.
func (t *Table) CheckListable(version int64, superseded time.Duration, pinned bool) error {
	if version < 0 || version > t.Version {
		return fault.Invalidf("version %d does not exist; the newest is %d", version, t.Version)
	}
	aged := version < t.Version && !pinned && superseded > t.Retention.RemovedFileSeconds.Duration()
	if aged || version < t.OldestVersion {
		return fault.Errorf(fault.VersionExpired, "version %d is beyond retention.removedFileSeconds; the newest is %d", version, t.Version)
	}
	return nil
}

// Clone returns a copy whose Head may be changed.
func (t *Table) Clone() *Table {
	clone := *t
	clone.QueuedJobs = map[string]KindCounts{}
	maps.Copy(clone.QueuedJobs, t.QueuedJobs)
	clone.Stages = map[string]int64{}
	maps.Copy(clone.Stages, t.Stages)
	clone.Cursors = map[string]int64{}
	maps.Copy(clone.Cursors, t.Cursors)
	clone.WorkErrors = map[string]string{}
	maps.Copy(clone.WorkErrors, t.WorkErrors)
	return &clone
}

// NoTable says that no table has this name.
func NoTable(name string) *fault.Error {
	return fault.Errorf(fault.TableNotFound, "there is no table %.80q", name)
}

// ErrDeleted answers a request whose table was deleted while it ran.
var ErrDeleted = fault.Errorf(fault.TableNotFound, "the table has been deleted")

// Update tells that a replica's view of a table has changed. Old is nil for a new table, and New for a deleted one.
type Update struct {
	Old, New *Table
	// Foreign is set if another replica may have made some of the change.
	Foreign bool
}

// FileQuery asks for a page of the files of one version.
type FileQuery struct {
	page.Range
	Prefix  string
	Version int64
	// Pinned lists a version beyond removedFileSeconds too, for as long as its files are kept.
	Pinned bool
}
