package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
)

var errNotLeading = errors.New("another replica cleans up now")

// purgeObjects deletes a deleted table's objects, and then frees its location. The Delta log goes first, so that no reader gets
// a part of the rows.
func (s *Service) purgeObjects(ctx context.Context, t postgres.DeletedTable) error {
	p := purge{Service: s, table: t}
	err := p.run(ctx)
	switch {
	case errors.Is(err, errNotLeading):
		return nil
	case err != nil:
		return fmt.Errorf("deleting the objects at %s: %w", t.Location, err)
	case p.refused != nil:
		// Its name stays used, so that the next table gets another folder.
		s.Log.Error("left objects of a purged table behind", "location", t.Location.String(), "error", p.refused)
		return s.DB.MarkPurged(ctx, t.ID, "")
	}
	return s.DB.MarkPurged(ctx, t.ID, objectkey.DefaultOf(t.Location, s.BucketName))
}

// purge is one pass over a deleted table's location.
type purge struct {
	*Service
	table postgres.DeletedTable
	// ownsAll is set if every object there is the table's.
	ownsAll bool
	refused objects.Refusals
}

func (p *purge) run(ctx context.Context) (err error) {
	p.ownsAll, err = p.isAlone(ctx)
	for _, prefix := range []string{delta.Folder, ""} {
		for after, more := "", true; more && err == nil; more = after != "" {
			after, err = p.deletePage(ctx, prefix, after)
		}
	}
	return err
}

// isAlone reports whether the location is one that Weir hands out, and has no other table below it, such as a released one.
func (p *purge) isAlone(ctx context.Context) (bool, error) {
	at := p.table.Location
	if !objectkey.InManagedFolder(at, p.BucketName) {
		return false, nil
	}
	for object, err := range p.Objects.List(ctx, at, "") {
		if err != nil || strings.Contains(strings.TrimPrefix(object.Key, at.Key), "/"+delta.Folder) {
			return false, err
		}
	}
	return true, nil
}

// deletePage returns the key after which to go on, or "" at the end.
func (p *purge) deletePage(ctx context.Context, prefix, after string) (next string, err error) {
	t := p.table
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	listed, next, err := firstOf(p.Objects.List(ctx, t.Location.Join(prefix), after), stepObjects)
	if err != nil || len(listed) == 0 {
		return "", err
	}
	keys, err := p.ownKeys(ctx, listed)
	if err != nil {
		return "", err
	}
	// Once another replica has finished, the listing may be that of a new table.
	purging, err := p.DB.Purging(ctx, t.ID)
	if err != nil || !purging || !p.leading.Load() {
		return "", cmp.Or(err, errNotLeading)
	}
	err = p.Objects.Delete(ctx, t.Location.Bucket, keys)
	if errors.As(err, &p.refused) {
		return next, nil
	}
	return next, err
}

// ownKeys picks the table's objects. A location that the user gave may hold others too.
func (p *purge) ownKeys(ctx context.Context, listed []objects.Info) (keys []string, err error) {
	t := p.table
	var unsure []string
	var modified []time.Time
	for _, object := range listed {
		path := strings.TrimPrefix(object.Key, t.Location.Key)
		// The names of files of rows and of jobs' outputs have the table's id.
		if p.ownsAll || strings.Contains(path, t.ID) || t.Published && (strings.HasPrefix(path, delta.Folder) || strings.HasPrefix(path, iceberg.Folder)) {
			keys = append(keys, object.Key)
		} else if ident.CheckText("", path, objectkey.MaxKeyBytes) == nil {
			unsure = append(unsure, path)
			modified = append(modified, object.ModifiedAt)
		}
	}
	recorded, err := p.DB.OwnObjects(ctx, t.ID, unsure, modified)
	for _, path := range recorded {
		keys = append(keys, t.Location.Join(path).Key)
	}
	return keys, err
}
