package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/objects"
	"github.com/weir/weir/storage/postgres"
)

const (
	// stepOrphans is less than stepObjects, since each orphan file may take requests of its own.
	stepOrphans = stepObjects / 5
	// clockSlack allows for an object store whose clock is behind Postgres's, or counts in whole seconds.
	clockSlack = 2 * time.Second
)

// cleanOrphans deletes the outputs of attempts that ended without a result, and condemns uploads that were never
// committed.
func (p *pass) cleanOrphans(ctx context.Context) (more bool, err error) {
	before := p.ago(p.t.Retention.RemovedFileSeconds)
	// Uploads are left alone while the table has a stage: the stage may have added them, which the table's rows do not
	// show.
	orphans, err := p.DB.Orphans(ctx, p.t.ID, before, len(p.t.Stages) == 0, stepOrphans)
	if err != nil || len(orphans) == 0 {
		return false, err
	}
	var paths []string
	for _, orphan := range orphans {
		paths = append(paths, orphan.Path)
	}
	recorded, err := p.DB.Recorded(ctx, p.t.ID, paths)
	if err != nil {
		return false, err
	}
	var done, abandoned, refused []string
	for _, orphan := range orphans {
		var isAbandoned bool
		var err error
		if orphan.IsPrefix {
			err = p.emptyPrefix(ctx, orphan.Path)
		} else if p.t.Retention.DeleteFiles && !slices.Contains(recorded, orphan.Path) && !iceberg.IsStatistics(p.t, orphan.Path) {
			isAbandoned, err = p.uploadedSince(ctx, orphan)
		}
		switch {
		case err != nil:
			if err := p.setAside(ctx, err); err != nil {
				return false, err
			}
			refused = append(refused, orphan.Path)
		case isAbandoned:
			abandoned = append(abandoned, orphan.Path)
		default:
			done = append(done, orphan.Path)
		}
	}
	if err := p.DB.PostponeOrphans(ctx, p.t.ID, refused); err != nil {
		return false, err
	}
	if err := p.condemnUploads(ctx, abandoned, before); err != nil {
		return false, err
	}
	return len(orphans) == stepOrphans, p.DB.ForgetOrphans(ctx, p.t.ID, done, before)
}

// uploadedSince reports whether the orphan file's path has an object that was written after its upload URL was handed out.
// An older object is not Weir's to delete.
func (p *pass) uploadedSince(ctx context.Context, orphan postgres.Orphan) (bool, error) {
	object, err := p.Objects.Stat(ctx, p.t.Location.Join(orphan.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	refusal, refused := errors.AsType[*objects.Refusal](err)
	if refused && p.Objects.Ping(ctx, p.t.Location.Bucket) == nil {
		return false, objects.Refusals{refusal}
	}
	return err == nil && object.ModifiedAt.After(orphan.OpenedAt.Add(-clockSlack)), err
}

func (p *pass) condemnUploads(ctx context.Context, paths []string, before time.Time) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := p.Gate.Change(ctx, p.t.ID, tablestate.Need{Paths: paths}, func(tx Tx) error {
		if len(tx.State().Stages) == 0 {
			committed := func(path string) bool { return tx.State().Live[path] != nil || tx.State().WasRemoved(path) }
			tx.CondemnOrphans(slices.DeleteFunc(paths, committed), before)
		}
		return nil
	})
	return err
}

// emptyPrefix deletes the outputs of an attempt that can never commit.
func (p *pass) emptyPrefix(ctx context.Context, prefix string) error {
	var paths []string
	for object, err := range p.Objects.List(ctx, p.t.Location.Join(prefix), "") {
		if err != nil {
			return err
		}
		paths = append(paths, strings.TrimPrefix(object.Key, p.t.Location.Key))
		if len(paths) == table.MaxItems {
			break
		}
	}
	err := p.abortUploads(ctx, prefix, len(paths))
	if err != nil || len(paths) == 0 {
		return err
	}
	recorded, err := p.DB.Recorded(ctx, p.t.ID, paths)
	if err != nil || len(recorded) > 0 {
		return err // a version names something here after all, so nothing is deleted
	}
	return p.deleteData(ctx, paths)
}

// abortUploads drops the parts that a killed compactor had uploaded. Keys without the right to do so stop nothing.
func (p *pass) abortUploads(ctx context.Context, prefix string, outputs int) error {
	// MinIO finds uploads only by their whole key. A compactor sends its outputs in turn, so it was at the one after the last.
	for _, path := range []string{prefix, prefix + objectkey.OutputName(outputs)} {
		err := p.Objects.AbortUploads(ctx, p.t.Location.Join(path))
		if fault.Is(err, fault.Unavailable) {
			return err
		}
		if err != nil {
			p.Log.Warn("cannot abort a dead attempt's multipart uploads, if it left any", "table", p.t.Name, "error", err)
			break
		}
	}
	return nil
}
