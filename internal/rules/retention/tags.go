package retention

import (
	"slices"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
)

// MaxTags bounds a table's tags, which are in its head row.
const MaxTags = 256

// SetTags replaces the tags of these names, and removes those given without a snapshot. A new tag's files must not have been
// condemned, so they are either within retention, or kept by another tag.
func SetTags(s *tablestate.State, tags []table.Tag) error {
	next := slices.Clone(s.Tags)
	for _, tag := range tags {
		next = slices.DeleteFunc(next, func(old table.Tag) bool { return old.Name == tag.Name })
		other := s.TagOn(tag.SnapshotID)
		switch {
		case tag.SnapshotID == 0:
			continue
		case other.Name != "":
			other.Name = tag.Name
			tag = other
		case tag.First < s.OldestVersion:
			return fault.Errorf(fault.VersionExpired, "the snapshot %d is beyond retention.removedFileSeconds", tag.SnapshotID)
		}
		next = append(next, tag)
	}
	if len(next) > MaxTags {
		return fault.Invalidf("a table may have %d tags at most: remove some", MaxTags)
	}
	s.Tags = next
	return nil
}
