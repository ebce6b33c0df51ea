package deltalog

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/objects"
)

var (
	errTrimmed = errors.New("its Delta log has been trimmed past the backup: bring the deleted objects of _delta_log back " +
		"from a versioned bucket, and run this again")
	errReleased = errors.New("it has been released since the backup, and others may have written to it: copy its folder elsewhere " +
		"for them, delete its versions from the DROP FEATURE on, and run this again")
)

// ReadingObjects is what rewinding and closing a log ask of the tables' locations.
type ReadingObjects interface {
	Objects
	Reader(ctx context.Context, at objectkey.Location) *objects.Reader
}

// Surplus is the part of a Delta log that a stored state does not know, as after Postgres has been restored from a backup.
type Surplus struct {
	Keys []string
	// Ahead is the first version among them that no publisher of this state has written, if that is certain.
	Ahead string

	folder     objectkey.Location
	checkpoint checkpoint
	// newest names the last of the versions. hasBase says that the log would be whole without them.
	newest  string
	hasBase bool
}

// FindSurplus lists the versions and checkpoints that are newer than a stored state.
func FindSurplus(ctx context.Context, store Objects, t *table.Table, stored []byte) (Surplus, error) {
	s, err := decodeState(stored, time.Time{})
	if err != nil {
		return Surplus{}, err
	}
	base := delta.VersionName(0)
	if s.Checkpoint.Version > 0 {
		base = delta.CheckpointName(s.Checkpoint.Version)
	}
	surplus := Surplus{folder: t.Location.Join(delta.Folder), checkpoint: s.Checkpoint, hasBase: s.Versions == 0}
	for object, err := range store.List(ctx, surplus.folder, surplus.folder.Key+delta.VersionPrefix(s.Checkpoint.Version)) {
		if err != nil {
			return Surplus{}, err
		}
		name := strings.TrimPrefix(object.Key, surplus.folder.Key)
		switch {
		case !delta.IsLogName(name):
		case name == base && s.Versions > 0:
			surplus.hasBase = true
		case !strings.HasSuffix(name, ".json"):
			surplus.Keys = append(surplus.Keys, object.Key)
		case name >= delta.VersionPrefix(s.Versions):
			surplus.Keys = append(surplus.Keys, object.Key)
			surplus.newest = name
			if s.Pending == nil {
				surplus.Ahead = cmp.Or(surplus.Ahead, name)
			}
		}
	}
	return surplus, nil
}

// Delete takes the log back to the state, unless that would break it or lose others' commits. No publisher may work on the
// table meanwhile.
func (s Surplus) Delete(ctx context.Context, store ReadingObjects) error {
	if !s.hasBase {
		return errTrimmed
	}
	if err := s.checkStillOurs(ctx, store); err != nil {
		return err
	}
	// The hint goes back first, so that it never names a checkpoint that is gone.
	if err := s.restoreHint(ctx, store); err != nil {
		return err
	}
	return store.Delete(ctx, s.folder.Bucket, s.Keys)
}

func (s Surplus) checkStillOurs(ctx context.Context, store ReadingObjects) error {
	if s.newest == "" {
		return nil
	}
	start, err := readStart(ctx, store, s.folder.Join(s.newest))
	if err != nil {
		return err
	}
	if !delta.IsManaged(start) {
		return errReleased
	}
	return nil
}

func (s Surplus) restoreHint(ctx context.Context, store Objects) error {
	hint := s.folder.Join(delta.HintName)
	if s.checkpoint.Version == 0 {
		return store.Delete(ctx, hint.Bucket, []string{hint.Key})
	}
	return store.Put(ctx, hint, s.checkpoint.hint())
}
