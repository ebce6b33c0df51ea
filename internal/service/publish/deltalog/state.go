package deltalog

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/service/publish"
)

// formatVersion is that of the stored state. A release that would write other bytes for the same record must add delta.Rules.
const formatVersion = 3

const (
	// A checkpoint is due after one version for every filesPerVersion files of the table, within these bounds. That
	// keeps the cost of checkpoints per version about the same for any size of table.
	filesPerVersion                    = 100
	minCheckpointGap, maxCheckpointGap = 20, 1000
	// A checkpoint is also due once the versions since the last one hold this many more actions than the table has
	// files.
	spareActions = 10_000
	// cooldownPerFile sets the least time between checkpoints, which is some tens of times what one takes to write.
	cooldownPerFile = 200 * time.Microsecond

	// However short the retention, a reader has this long to load the log that it has listed.
	readerGrace  = 5 * time.Second
	gracePerFile = 20 * time.Microsecond
	// stopsPerPeriod is how many checkpoints are remembered for each period of retention.
	stopsPerPeriod = 16
)

// state is how far a table's Delta log has come. Times are on Postgres's clock.
type state struct {
	FormatVersion int       `json:"formatVersion"`
	CreatedAt     time.Time `json:"createdAt"`
	// Versions counts the Delta versions of finished steps, and so is the number of the next.
	Versions int64 `json:"versions"`
	// Published is the last finished step, which readers see. Pending is the one being written.
	Published step  `json:"shown"`
	Pending   *step `json:"pending,omitzero"`
	// ColumnsAfter has, for each column that has ever been published, the last log version that was published without it.
	ColumnsAfter []int64 `json:"columnsAfter"`

	// Checkpoint is the newest, and Tail what a reader must replay after it.
	Checkpoint checkpoint `json:"checkpoint,omitzero"`
	Tail       tail       `json:"tail,omitzero"`
	// Stops are the checkpoints up to which the Delta log has yet to be trimmed, oldest first. Floor is the version of
	// the last one that it was trimmed to.
	Stops     []checkpoint `json:"stops,omitempty"`
	Floor     int64        `json:"floor"`
	HintCheck hintCheck    `json:"hintCheck,omitzero"`
}

// step is the record of a publish step. It covers the table's log from the end of the step before it through the version
// Through.
type step struct {
	Through  int64       `json:"through"`
	At       time.Time   `json:"at"`
	SchemaID int         `json:"schemaId"`
	Rules    delta.Rules `json:"rules,omitzero"`
	Codec    table.Codec `json:"codec,omitzero"`
	Zoned    bool        `json:"zoned,omitzero"`
	// Releases ends the step with a version that lets other writers in.
	Releases bool `json:"releases,omitzero"`
}

// checkpoint is the record of a Delta checkpoint.
type checkpoint struct {
	Version int64     `json:"version"`
	At      time.Time `json:"at"`
	Actions int64     `json:"actions"`
	Bytes   int64     `json:"bytes"`
}

func (c checkpoint) hint() []byte { return delta.Hint(c.Version, c.Actions, c.Bytes) }

// tail describes the Delta versions after the newest checkpoint: when the first was published, and their actions in
// all.
type tail struct {
	Since   time.Time `json:"since"`
	Actions int64     `json:"actions"`
}

func decodeState(stored []byte, now time.Time) (state, error) {
	s := state{FormatVersion: formatVersion, CreatedAt: now}
	if stored == nil {
		return s, nil
	}
	err := json.Unmarshal(stored, &s)
	if s.FormatVersion > formatVersion {
		return s, fmt.Errorf("the state of the Delta log was %w", fault.ErrNewerFormat)
	}
	return s, err
}

// pullBack keeps times from before a jump of the clock from putting off checkpoints and trimming. A checkpoint may
// come early, but readers keep their time before a trim.
func (s *state) pullBack(now time.Time) {
	if s.Checkpoint.At.After(now) {
		s.Checkpoint.At = time.Time{}
	}
	if s.Tail.Since.After(now) {
		s.Tail.Since = time.Unix(0, 0).UTC() // zero would mean that there is no tail
	}
	if s.HintCheck.At.After(now) {
		s.HintCheck.At = time.Time{}
	}
	for i := range s.Stops {
		if s.Stops[i].At.After(now) {
			s.Stops[i].At = now
		}
	}
}

// finish records that the pending step is done, and how many versions and actions it wrote.
func (s *state) finish(t *table.Table, versions, actions int64) {
	s.ColumnsAfter = s.columnsAfter(t, s.Pending.SchemaID)
	s.Published = *s.Pending
	s.Pending = nil
	s.Versions += versions
	s.Tail.Actions += actions
	if s.Tail.Since.IsZero() && versions > 0 && s.Versions > 1 {
		s.Tail.Since = s.Published.At
	}
}

// columnsAfter extends ColumnsAfter to the columns of a schema.
func (s *state) columnsAfter(t *table.Table, schemaID int) []int64 {
	columns := len(t.Schemas.Until(schemaID).AllFields(t.SchemaAt(schemaID)))
	return slices.Concat(s.ColumnsAfter, slices.Repeat([]int64{s.Published.Through}, columns-len(s.ColumnsAfter)))
}

// checkpointed records a new checkpoint. Of checkpoints that come close together, only the last stays in Stops.
func (s *state) checkpointed(t *table.Table, made checkpoint) {
	n := len(s.Stops)
	if n >= 4*stopsPerPeriod || n >= 2 && s.Stops[n-1].At.Sub(s.Stops[n-2].At) < keepFor(t)/stopsPerPeriod {
		s.Stops = s.Stops[:n-1]
	}
	s.Checkpoint = made
	s.Tail = tail{}
	s.Stops = append(s.Stops, made)
}

// keepFor is how long versions stay once a checkpoint covers them. They are of no use after their files are deleted.
func keepFor(t *table.Table) time.Duration {
	keep := t.Retention.LogSeconds
	if t.Retention.DeleteFiles {
		keep = min(keep, t.Retention.RemovedFileSeconds)
	}
	return max(keep.Duration(), readerGrace+time.Duration(t.Files)*gracePerFile)
}

// currentRules are those of a new step.
const currentRules = delta.ThirdRules

// schemaOperation names the version that a step with this schema and these rules must start with, or is "" if it needs none.
func (s *state) schemaOperation(t *table.Table, id int, rules delta.Rules) string {
	switch {
	case s.Versions == 0:
		return delta.CreateTable
	case t.Schemas.LastExtending(s.Published.SchemaID) < id || s.changesPartitions(t):
		return delta.ChangeColumn
	case s.Published.SchemaID != id:
		return delta.AddColumns
	case s.Published.Rules < rules && s.Published.Rules.HasInvariants(t.SchemaAt(id)) != rules.HasInvariants(t.SchemaAt(id)):
		return delta.UpgradeProtocol
	case s.Pending != nil && s.Published.Through < t.VectorsFrom && t.VectorsFrom <= s.Pending.Through:
		return delta.UpgradeProtocol
	}
	return ""
}

// changesPartitions reports whether the pending step has fewer partition columns.
func (s *state) changesPartitions(t *table.Table) bool {
	return s.Pending != nil && t.Respecified() && len(t.CommonFields(s.Pending.Through)) < len(t.CommonFields(s.Published.Through))
}

// behind reports whether the table has versions or columns that the Delta log does not show yet.
func (s *state) behind(t *table.Table) bool {
	return s.Pending != nil || s.Published.Through < t.FilesVersion() || s.schemaOperation(t, t.Schemas.CurrentID, currentRules) != ""
}

// checkpointAt is when the next checkpoint is due.
func (s *state) checkpointAt(t *table.Table) time.Time {
	if s.Tail.Since.IsZero() {
		return publish.Never
	}
	earliest := s.Checkpoint.At.Add(time.Duration(t.Files) * cooldownPerFile)
	every := min(max(t.Files/filesPerVersion, minCheckpointGap), maxCheckpointGap)
	long := s.Versions-1-s.Checkpoint.Version >= every || s.Tail.Actions >= t.Files+spareActions
	// Even a short tail needs a checkpoint in the end, or it could never be trimmed.
	aged := s.Tail.Since.Add(keepFor(t) / 2)
	if !long && aged.After(earliest) {
		return aged
	}
	return earliest
}

// trimAt is when the versions before the oldest of Stops may be deleted. lead is that of Postgres's clock.
func (s *state) trimAt(t *table.Table, lead time.Duration) time.Time {
	if len(s.Stops) == 0 {
		return publish.Never
	}
	return s.Stops[0].At.Add(keepFor(t) + lead)
}

// dueAt is when there is next work to do, if the table stays as it is.
func (s *state) dueAt(t *table.Table, lead time.Duration) time.Time {
	if s.behind(t) {
		return time.Time{}
	}
	return slices.MinFunc([]time.Time{s.checkpointAt(t), s.trimAt(t, lead), s.hintCheckAt()}, time.Time.Compare)
}
