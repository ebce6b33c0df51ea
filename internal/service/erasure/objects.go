package erasure

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/objects"
)

// clockSlack allows for an object store whose clock is ahead of Postgres's.
const clockSlack = 2 * time.Second

// deleteObjects deletes all that still hold the rows, once the grace period is over.
func (p *step) deleteObjects(ctx context.Context) (pause time.Duration, err error) {
	// HiddenAt stays after a step of the clock, since objects may be dated up to it.
	graceEnd := p.HiddenAt.Add(max(p.Grace.Duration(), 2*clockSlack))
	pause = graceEnd.Sub(p.Clock.Earliest())
	if pause > 0 {
		p.Detail = "waiting until " + graceEnd.UTC().Format(time.RFC3339) + " to delete the old files"
		return pause, nil
	}
	if !p.table.Retention.DeleteFiles {
		p.Detail = "waiting for retention.deleteFiles to be turned on"
		return maxPause, nil
	}
	// A worker that has stalled must not come to need what is deleted here.
	_, err = p.Gate.Decide(ctx, p.TableID, tablestate.Need{}, func(s *tablestate.State) error { return retention.RaiseFence(s, p.writtenBy()) })
	if err != nil {
		return 0, err
	}
	for _, do := range []func(context.Context) error{p.removeTags, p.cutDeadLetters, p.deleteMarked, p.deleteRowsObjects, p.deleteVectors, p.deleteOrphans} {
		if err := do(ctx); err != nil {
			return 0, err
		}
	}
	if err := p.Iceberg.Refresh(ctx, p.table); err != nil {
		return 0, err
	}
	p.End(erasing.Erased)
	p.ErasedAt, p.Detail = p.Clock.Now(), ""
	return 0, nil
}

// writtenBy is a time after which nothing has been written from the hidden rows.
func (p *step) writtenBy() time.Time { return p.HiddenAt.Add(clockSlack) }

func (p *step) own(key string) objectkey.Location {
	return objectkey.Location{Bucket: p.Bucket, Key: key}
}

func (p *step) deletePaths(ctx context.Context, paths []string) error {
	keys := make([]string, len(paths))
	for i, path := range paths {
		keys[i] = p.table.Location.Join(path).Key
	}
	err := p.Objects.Delete(ctx, p.table.Location.Bucket, keys)
	if err == nil {
		p.Deleted += int64(len(paths))
	}
	return err
}

// deleteMarked leaves the files' rows to clean-up, so that reading a version that had one fails instead of lacking its other rows.
func (p *step) deleteMarked(ctx context.Context) error {
	for r := (page.Range{Limit: pageFiles}); ; {
		paths, err := p.DB.ErasedBy(ctx, p.Erasure, r)
		if err != nil || len(paths.Items) == 0 {
			return err
		}
		if err := p.deletePaths(ctx, paths.Items); err != nil {
			return err
		}
		r.After = paths.Items[len(paths.Items)-1]
	}
}

func (p *step) deleteVectors(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = p.Objects.DeleteUnder(ctx, p.table.Location.Join(objectkey.ErasureFolder(p.TableID, p.ID)), pageFiles)
	}
	return err
}

// deleteRowsObjects deletes the table's own that may have the rows, and waits for clean-up to take those that tables share.
func (p *step) deleteRowsObjects(ctx context.Context) error {
	for _, folder := range []string{objectkey.RowsObjects(p.TableID), objectkey.Damaged(p.TableID)} {
		err := p.eachRowsObject(ctx, folder, func(key string) error {
			needed, err := p.DB.NeededRows(ctx, []string{key})
			if err != nil || len(needed) > 0 {
				return cmp.Or(err, errors.New("waiting for rows to be written"))
			}
			p.Deleted++
			return p.Objects.Delete(ctx, p.Bucket, []string{key})
		})
		if err != nil {
			return err
		}
	}
	return p.eachRowsObject(ctx, objectkey.SharedRows, func(key string) error {
		return errors.New("waiting for clean-up to delete " + key + ", which has the rows of other tables too")
	})
}

func (p *step) eachRowsObject(ctx context.Context, folder string, visit func(key string) error) error {
	for object, err := range p.Objects.List(ctx, p.own(folder), "") {
		if err != nil {
			return err
		}
		if object.ModifiedAt.After(p.writtenBy()) {
			continue
		}
		rows, err := p.Objects.Get(ctx, p.own(object.Key), math.MaxInt32)
		if err == nil && p.filter.MayBeIn(rows) {
			err = visit(object.Key)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// deleteOrphans reads every object of the table's location that no commit has added.
func (p *step) deleteOrphans(ctx context.Context) error {
	var some []objects.Info
	var foreign []string
	flush := func() error {
		left, err := p.deleteUncommitted(ctx, some)
		some, foreign = nil, append(foreign, left...)
		return err
	}
	for object, err := range p.Objects.List(ctx, p.table.Location, "") {
		object.Key = strings.TrimPrefix(object.Key, p.table.Location.Key)
		if err == nil && p.mayHaveRows(object) {
			some = append(some, object)
		}
		if err == nil && len(some) == pageFiles {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	err := flush()
	if err != nil || foreign == nil {
		return err
	}
	const maxNamed = 20
	return failf("%d files in the table's location have such rows, but were never the table's, as those of a registered table's earlier snapshots. "+
		"Weir does not delete them: do that, and erase again. They are, or start with, %q", len(foreign), foreign[:min(len(foreign), maxNamed)])
}

func (p *step) mayHaveRows(object objects.Info) bool {
	for _, folder := range []string{delta.Folder, iceberg.Folder, objectkey.VectorFolder(p.TableID) + "/"} {
		if strings.HasPrefix(object.Key, folder) {
			return false
		}
	}
	// An attempt that has lost its lease may write at any time.
	isOld := !object.ModifiedAt.After(p.writtenBy()) || strings.Contains(object.Key, p.table.OutputMark())
	return isOld && object.Size > 0 && ident.CheckText("", object.Key, objectkey.MaxKeyBytes) == nil
}

// deleteUncommitted takes objects whose keys are paths. One that cannot be read is left to clean-up, since no table could have it.
// It returns the names of those with such rows that are not the table's.
func (p *step) deleteUncommitted(ctx context.Context, some []objects.Info) (foreign []string, err error) {
	paths, modified := make([]string, len(some)), make([]time.Time, len(some))
	for i, object := range some {
		paths[i], modified[i] = object.Key, object.ModifiedAt
	}
	committed, err := p.DB.Committed(ctx, p.TableID, paths)
	if err != nil {
		return nil, err
	}
	var files []*datafile.Live
	for _, object := range some {
		if !slices.Contains(committed, object.Key) {
			files = append(files, &datafile.Live{File: datafile.File{Path: object.Key, Size: object.Size}})
		}
	}
	matches, err := p.scan(ctx, listed(files))
	found := pathsOf(slices.DeleteFunc(matches, func(m match) bool { return m.unreadable != nil }))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	recorded, err := p.DB.OwnObjects(ctx, p.TableID, paths, modified)
	if err != nil {
		return nil, err
	}
	var own []string
	for _, path := range found {
		if slices.Contains(recorded, path) || p.isInOwnPlace(path) {
			own = append(own, path)
		} else {
			foreign = append(foreign, shown(path))
		}
	}
	return foreign, p.abandon(ctx, own)
}

func (p *step) isInOwnPlace(path string) bool {
	return strings.Contains(path, p.TableID) || iceberg.IsClientFile(p.table, path) && objectkey.InManagedFolder(p.table.Location, p.Bucket)
}

// abandon deletes the objects that have still not been committed, once no commit can add them.
func (p *step) abandon(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := p.change(ctx, paths, func(tx Tx) error {
		s := tx.State()
		paths = slices.DeleteFunc(paths, func(path string) bool {
			return s.Live[path] != nil || s.WasRemoved(path) && s.Removed[path] != tablestate.Abandoned
		})
		tx.Abandon(paths)
		return nil
	})
	if err == nil {
		err = p.dropStagesWith(ctx, paths)
	}
	if err != nil {
		return err
	}
	return p.deletePaths(ctx, paths)
}
