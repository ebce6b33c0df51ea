// Package table describes a table: its settings, its partitioning, and its head, which is what changes with every commit.
package table

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
)

// Table is a table at one moment. A Table that has been shared is never changed.
type Table struct {
	// ID is never used again, unlike Name.
	ID       string
	Name     string
	Location objectkey.Location
	Settings
	Head
}

// New makes a table that is not stored yet. Clean-up waits for its Delta log from the start.
func New(name string, location objectkey.Location, settings Settings) *Table {
	t := &Table{ID: ident.NewID(), Name: name, Location: location, Settings: settings}
	if settings.Schema != nil {
		t.Cursors = map[string]int64{DeltaCursor: 0}
	}
	return t
}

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
	return fault.About(name, fault.TableNotFound, "there is no table %.80q")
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

// JobOutputMark starts the name of every output of a job.
const JobOutputMark = "c-"

// MarkRead marks a batch that is about to be read.
func (t *Table) MarkRead(now time.Time) objectkey.ReadMark {
	return objectkey.ReadMark{At: now, Epoch: t.FenceEpoch}
}

// OutputMark starts the name of every output of the table's jobs.
func (t *Table) OutputMark() string { return JobOutputMark + t.ID }

// CheckUserPath is Location.CheckPath, but also refuses paths under a job's output prefix, so that clean-up may delete
// all that a failed attempt left there.
func (t *Table) CheckUserPath(path string) error {
	for segment := range strings.SplitSeq(path, "/") {
		if strings.HasSuffix(segment, t.ID) && segment == objectkey.VectorFolder(t.ID) {
			return fault.Invalidf("%.200q lies in the folder of the table's deletion vectors", path)
		}
		if strings.HasPrefix(segment, JobOutputMark) && strings.HasPrefix(segment, t.OutputMark()) {
			return fault.Invalidf("%.200q lies under an outputPrefix, which only that job's result may add", path)
		}
	}
	return t.Location.CheckPath(path)
}

// Kept is a deleted table that can be undeleted until a time.
type Kept struct {
	*Table
	Until time.Time
}
