package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/objectkey"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
)

var errNotLeading = errors.New("another replica cleans up now")

// purgeObjects deletes a deleted table's objects, and then frees its location. The Delta log goes first, so that no reader gets
// a part of the rows.
func (s *Service) purgeObjects(ctx context.Context, t postgres.DeletedTable) (err error) {
	for _, prefix := range []string{delta.Folder, ""} {
		for after, more := "", true; more && err == nil; more = after != "" {
			after, err = s.purgePage(ctx, t, prefix, after)
		}
	}
	if errors.Is(err, errNotLeading) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("deleting the objects at %s: %w", t.Location, err)
	}
	return s.DB.MarkPurged(ctx, t.ID, objectkey.DefaultOf(t.Location, s.BucketName))
}

// purgePage returns the key after which to go on, or "" at the end.
func (s *Service) purgePage(ctx context.Context, t postgres.DeletedTable, prefix, after string) (next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	listed, next, err := firstOf(s.Objects.List(ctx, t.Location.Join(prefix), after), stepObjects)
	if err != nil || len(listed) == 0 {
		return "", err
	}
	keys, err := s.ownKeys(ctx, t, listed)
	if err != nil {
		return "", err
	}
	// Once another replica has finished, the listing may be that of a new table.
	purging, err := s.DB.Purging(ctx, t.ID)
	if err != nil || !purging || !s.leading.Load() {
		return "", cmp.Or(err, errNotLeading)
	}
	return next, s.Objects.Delete(ctx, t.Location.Bucket, keys)
}

// ownKeys picks the table's objects. A location that the user gave may hold others too.
func (s *Service) ownKeys(ctx context.Context, t postgres.DeletedTable, listed []objects.Info) (keys []string, err error) {
	managed := objectkey.InManagedFolder(t.Location, s.BucketName)
	var unsure []string
	var modified []time.Time
	for _, object := range listed {
		path := strings.TrimPrefix(object.Key, t.Location.Key)
		// The names of files of rows and of jobs' outputs have the table's id.
		if managed || strings.Contains(path, t.ID) || t.Published && (strings.HasPrefix(path, delta.Folder) || strings.HasPrefix(path, iceberg.Folder)) {
			keys = append(keys, object.Key)
		} else if table.CheckText("", path, table.MaxKeyBytes) == nil {
			unsure = append(unsure, path)
			modified = append(modified, object.ModifiedAt)
		}
	}
	recorded, err := s.DB.OwnObjects(ctx, t.ID, unsure, modified)
	for _, path := range recorded {
		keys = append(keys, t.Location.Join(path).Key)
	}
	return keys, err
}
