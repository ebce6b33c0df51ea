package read

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/model/table"
)

// Written returns a table once its files have all rows that t has.
func (s *Service) Written(ctx context.Context, t *table.Table) (*table.Table, error) {
	return s.Writer.Await(ctx, t, t.Version)
}

// VersionWithRows returns the first version whose files have all rows up to a given one.
func (s *Service) VersionWithRows(ctx context.Context, t *table.Table, version int64) (int64, error) {
	if t.Schema == nil || version == t.Version && t.Unwritten.From == 0 {
		return version, nil
	}
	if _, err := s.Writer.Await(ctx, t, version); err != nil {
		return 0, err
	}
	writtenIn, _, err := s.DB.WrittenIn(ctx, t.ID, version)
	return writtenIn, err
}

// VersionToList is VersionWithRows for one that a client names. But a write stands for itself, so that a version which a listing
// has returned always lists the same files. So does a tag's, which has the files of its snapshot.
func (s *Service) VersionToList(ctx context.Context, t *table.Table, version int64) (int64, error) {
	hasTag := slices.ContainsFunc(t.Tags, func(tag table.Tag) bool { return tag.Version == version })
	if t.Schema == nil || version > t.Version || version < t.OldestVersion || hasTag {
		return version, nil
	}
	_, isWrite, err := s.DB.WrittenIn(ctx, t.ID, version)
	if err != nil || isWrite {
		return version, err
	}
	return s.VersionWithRows(ctx, t, version)
}
