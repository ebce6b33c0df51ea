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

// New makes a table that is not stored yet. Clean-up waits for its Delta log from the start.
func New(name string, location Location, settings Settings) *Table {
	t := &Table{ID: NewID(), Name: name, Location: location, Settings: settings}
	if settings.Schema != nil {
		t.Cursors = map[string]int64{DeltaCursor: 0}
	}
	return t
}

// NewID mints an id for a table or a stage.
func NewID() string { return RandomHex(IDLength) }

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
