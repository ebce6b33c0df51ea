// Package retention decides what of a table's past may be deleted, and keeps out the batches that could still need it.
package retention

import (
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
	"github.com/weir/weir/internal/rules/tablestate"
)

// Horizon is the newest version up to which clean-up may work. It is never past a cursor or a stage's base version.
func Horizon(t *table.Table) int64 {
	horizon := t.Version
	for _, version := range t.Cursors {
		horizon = min(horizon, version)
	}
	for _, base := range t.Stages {
		horizon = min(horizon, base)
	}
	return horizon
}

// MoveCursor records that a publisher has published a version. A cursor never moves back.
func MoveCursor(s *tablestate.State, name string, through int64) {
	after := s.Cursors[name]
	s.Cursors[name] = max(after, through)
	s.Changes.Published = table.VersionRange{After: after, Through: s.Cursors[name]}
}

// Expired reports whether a partition is due to be removed. One whose value is null never is.
func Expired(s *table.Settings, p datafile.Partition, now time.Time) bool {
	field, isDate, found := s.ExpiryField(s.FieldsOf(p))
	value, after := p[field.Name], s.Retention.Expire.AfterSeconds
	if !found || value == nil || after == 0 {
		return false
	}
	end, err := time.Parse(time.DateTime, *value)
	known := err == nil
	if field.Kind == transform.Identity && isDate {
		field.Kind = transform.Day
	}
	if field.Temporal() {
		var start time.Time
		start, known = field.Start(*value)
		end = field.StartOf(field.Ordinal(start) + 1)
	}
	return known && !now.Before(end.Add(after.Duration()))
}

// CheckListable refuses a version that does not exist or is beyond retention. superseded is the age of the next
// version. A pinned version may be of any age, as long as its files are kept.
func CheckListable(t *table.Table, version int64, superseded time.Duration, pinned bool) error {
	if version < 0 || version > t.Version {
		return fault.Invalidf("version %d does not exist; the newest is %d", version, t.Version)
	}
	aged := version < t.Version && !pinned && superseded > t.Retention.RemovedFileSeconds.Duration()
	if (aged || version < t.OldestVersion) && !t.IsTagged(version) {
		return fault.Errorf(fault.VersionExpired, "version %d is beyond retention.removedFileSeconds; the newest is %d", version, t.Version)
	}
	return nil
}
