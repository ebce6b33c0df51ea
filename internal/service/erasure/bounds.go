package erasure

import (
	"context"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
)

// A file's bounds may quote an erased value, and stay wherever the file was ever listed. The values are forgotten by now, so this
// looks for anything that is old enough to list such a file.

// watchBounds records when nothing of that kind is left.
func (p *step) watchBounds(ctx context.Context) (pause time.Duration, err error) {
	if err := p.removeTags(ctx); err != nil {
		return 0, err
	}
	for _, place := range []struct {
		name string
		has  func(context.Context) (bool, error)
	}{
		{"the log, which has copies of dead letters too", p.inLog}, {"the rows of removed files", p.inRemovedFiles}, {"checkpoints", p.inCheckpoints},
		{"the Delta log", p.inDeltaLog}, {"Iceberg's metadata", p.inIceberg}, {"engines' manifests; those from before the table was registered are yours to delete", p.inClientManifests},
		{"objects that tables share", func(ctx context.Context) (bool, error) { return p.hasOld(ctx, p.own(objectkey.Shared), anyKey) }},
	} {
		has, err := place.has(ctx)
		if has || err != nil {
			p.Detail = "statistics may remain in " + place.name
			r := p.table.Retention
			return max(time.Second, min(r.LogSeconds, r.CommitSeconds, r.RemovedFileSeconds).Duration()/10), err
		}
	}
	p.BoundsGoneAt = p.Clock.Now()
	return 0, nil
}

func anyKey(string) bool { return true }

func (p *step) lastListed() time.Time { return p.ErasedAt.Add(clockSlack) }

// hasOld reports whether a folder has a chosen object that is old enough.
func (p *step) hasOld(ctx context.Context, folder objectkey.Location, chosen func(key string) bool) (bool, error) {
	for object, err := range p.Objects.List(ctx, folder, "") {
		if err != nil || object.ModifiedAt.Before(p.lastListed()) && chosen(object.Key) {
			return true, err
		}
	}
	return false, nil
}

func (p *step) inLog(ctx context.Context) (bool, error) {
	if min(p.table.TrimmedVersion, p.table.OldestVersion) < p.Version {
		return true, nil
	}
	has, err := p.DB.HasVerdictsBefore(ctx, p.TableID, p.ErasedAt)
	if has || err != nil {
		return has, err
	}
	return p.hasOld(ctx, p.own(objectkey.Transactions(p.TableID)), anyKey)
}

func (p *step) inRemovedFiles(ctx context.Context) (bool, error) {
	paths, err := p.DB.ErasedBy(ctx, p.Erasure, page.Range{Limit: 1})
	return len(paths.Items) > 0, err
}

// inCheckpoints deletes the table's earlier ones, since the log is trimmed only up to the installed one.
func (p *step) inCheckpoints(ctx context.Context) (bool, error) {
	more, err := p.Checkpoints.Sweep(ctx, objectkey.Checkpoints(p.TableID), p.table.Checkpoints)
	if more || err != nil {
		return true, err
	}
	return p.hasOld(ctx, p.own(objectkey.Stages(p.TableID)), anyKey)
}

// inDeltaLog lets the last of the old versions stay, with its checkpoint. Both come after the last version that added such a file.
func (p *step) inDeltaLog(ctx context.Context) (bool, error) {
	folder, first := p.table.Location.Join(delta.Folder), ""
	return p.hasOld(ctx, folder, func(key string) bool {
		name := strings.TrimPrefix(key, folder.Key)
		version, _, _ := strings.Cut(name, ".")
		if first == "" && delta.IsLogName(name) {
			first = version
		}
		return delta.IsLogName(name) && version != first
	})
}

func (p *step) inIceberg(ctx context.Context) (bool, error) {
	return p.Iceberg.KeepsPast(ctx, p.table, p.Version, p.lastListed())
}

func (p *step) inClientManifests(ctx context.Context) (has bool, err error) {
	for _, folder := range iceberg.ClientFolders {
		has, err = p.hasOld(ctx, p.table.Location.Join(folder), func(key string) bool { return strings.HasSuffix(key, ".avro") })
		if has {
			break
		}
	}
	return has, err
}
