package deltalog

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/delta"
)

// Surplus is the part of a Delta log that a stored state does not know, as after Postgres has been restored from a backup.
type Surplus struct {
	Keys []string
	// Ahead is the first version among them that no publisher of this state has written, if that is certain.
	Ahead string

	folder     table.Location
	checkpoint checkpoint
}

// FindSurplus lists the versions and checkpoints that are newer than a stored state.
func FindSurplus(ctx context.Context, objects Objects, t *table.Table, stored []byte) (Surplus, error) {
	s, err := decodeState(stored, time.Time{})
	if err != nil {
		return Surplus{}, err
	}
	surplus := Surplus{folder: t.Location.Join(delta.Folder), checkpoint: s.Checkpoint}
	for object, err := range objects.List(ctx, surplus.folder, surplus.folder.Key+delta.VersionPrefix(s.Checkpoint.Version)) {
		if err != nil {
			return Surplus{}, err
		}
		name := strings.TrimPrefix(object.Key, surplus.folder.Key)
		if !delta.IsLogName(name) {
			continue
		}
		unknownVersion := name >= delta.VersionPrefix(s.Versions)
		unknownCheckpoint := !strings.HasSuffix(name, ".json") && name > delta.CheckpointName(s.Checkpoint.Version)
		if unknownVersion || unknownCheckpoint {
			surplus.Keys = append(surplus.Keys, object.Key)
		}
		if unknownVersion && s.Pending == nil {
			surplus.Ahead = cmp.Or(surplus.Ahead, name)
		}
	}
	return surplus, nil
}

// Delete takes the log back to the state. No publisher may work on the table meanwhile.
func (s Surplus) Delete(ctx context.Context, objects Objects) error {
	// The hint goes back first, so that it never names a checkpoint that is gone.
	if err := s.restoreHint(ctx, objects); err != nil {
		return err
	}
	return objects.Delete(ctx, s.folder.Bucket, s.Keys)
}

func (s Surplus) restoreHint(ctx context.Context, objects Objects) error {
	hint := s.folder.Join(delta.HintName)
	if s.checkpoint.Version == 0 {
		return objects.Delete(ctx, hint.Bucket, []string{hint.Key})
	}
	return objects.Put(ctx, hint, s.checkpoint.hint())
}
