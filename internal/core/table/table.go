package table

import (
	"maps"
	"time"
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

// Head is what changes under a table's head row.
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
	// Stopped is set when Backlog reaches stopFiles, and stays until it is a tenth lower.
	Stopped bool `json:"stopped"`
	// Compacted counts the small files that jobs have done away with. Its growth is the compaction rate.
	Compacted int64 `json:"compacted"`
	// QueuedJobs counts by group and kind, so that idle pollers need no queries.
	QueuedJobs map[string]KindCounts `json:"queuedJobs"`
	ParkedJobs int64                 `json:"parkedJobs"`
	// LastJob is the number in the newest job's id.
	LastJob int64 `json:"lastJob"`
	// Removals counts the files ever removed.
	Removals int64 `json:"removals"`
	// OldestVersion is the oldest whose files are all kept. Raising it condemns the files removed up to it.
	OldestVersion int64 `json:"oldestVersion"`
	// TrimmedVersion is the newest version whose log entry is gone.
	TrimmedVersion int64 `json:"trimmedVersion"`
	// Fence refuses batches that were read before it: clean-up may have deleted their objects or verdicts.
	Fence time.Time `json:"fence,omitzero"`
	// PublishedVersion is the newest version that the Delta log shows.
	PublishedVersion int64     `json:"publishedVersion"`
	Snapshots        Snapshots `json:"snapshots"`
	// Stages holds the base version of each stage that needs its files kept, by the stage's id.
	Stages map[string]int64 `json:"stageBases,omitempty"`
	// Troubles holds the present error of each kind of background work.
	Troubles map[string]string `json:"troubles,omitempty"`
}

// NewID mints an id for a table or a stage.
func NewID() string { return RandomHex(IDLength) }

// OwnPrefix is where Weir keeps a table's records in the server's bucket.
func OwnPrefix(tableID string) string { return ownFolder + tableID + "/" }

// TransactionPrefix is where the table's transaction objects lie in the server's bucket.
func (t *Table) TransactionPrefix() string { return OwnPrefix(t.ID) + "transactions/" }

// Throttled reports whether the files already committed are enough to hold writers back.
func (t *Table) Throttled() bool {
	return t.Throttles() && (t.Stopped || t.Backlog >= t.Throttle.SlowFiles)
}

// Failing reports whether a kind of background work last failed on the table. It must then run again even if it has
// nothing left to do, as after a change that was saved but not confirmed, since only a success clears the error.
func (t *Table) Failing(work string) bool {
	_, failing := t.Troubles[work]
	return failing
}

// CheckListable refuses a version that does not exist or is beyond retention. superseded is the age of the next one.
// A pinned version is held only to what is still kept.
func (t *Table) CheckListable(version int64, superseded time.Duration, pinned bool) error {
	if version < 0 || version > t.Version {
		return Invalidf("version %d does not exist; the newest is %d", version, t.Version)
	}
	aged := version < t.Version && !pinned && superseded > t.Retention.RemovedFileSeconds.Duration()
	if aged || version < t.OldestVersion {
		return Errorf(VersionExpired, "version %d is beyond retention.removedFileSeconds; the newest is %d", version, t.Version)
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
	clone.Troubles = map[string]string{}
	maps.Copy(clone.Troubles, t.Troubles)
	return &clone
}

// Unpublished counts the versions that the table's Delta log, if it has one, does not show yet.
func (t *Table) Unpublished() int64 {
	if t.Schema == nil {
		return 0
	}
	return t.Version - t.PublishedVersion
}

// Horizon is the newest version behind which clean-up may work: it passes neither the publisher nor a stage.
func (t *Table) Horizon() int64 {
	horizon := t.Version - t.Unpublished()
	for _, base := range t.Stages {
		horizon = min(horizon, base)
	}
	return horizon
}
