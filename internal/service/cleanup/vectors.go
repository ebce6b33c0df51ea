package cleanup

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/model/objectkey"
)

// forgetDeletes deletes the rows of the vectors that only expired versions had, and the deleted keys that are beyond logSeconds.
func (p *pass) forgetDeletes(ctx context.Context) (more bool, err error) {
	var forgotten int64
	if p.t.HasVectors() {
		forgotten, err = p.DB.ForgetVectors(ctx, p.t, stepRows)
	}
	if err == nil && forgotten < stepRows && p.t.SequenceBy != "" {
		forgotten, err = p.DB.ForgetDeletedKeys(ctx, p.t.ID, p.ago(p.t.Retention.LogSeconds), stepRows)
	}
	return forgotten == stepRows, err
}

// deleteVectors lists the next page of the table's old deletion vectors, and deletes those that have no row: their versions have
// expired, or their commits never applied.
func (p *pass) deleteVectors(ctx context.Context) (more bool, err error) {
	t := p.t
	if !t.HasVectors() || !t.Retention.DeleteFiles || time.Since(p.vectorsAt) < orphanInterval {
		return false, nil
	}
	before := p.earliest.Add(-max(t.Retention.RemovedFileSeconds.Duration(), t.Retention.CommitSeconds.Duration(), fenceLag))
	listed, next, err := firstOf(p.Objects.List(ctx, t.Location.Join(objectkey.VectorFolder(t.ID)+"/"), p.vectorsAfter), stepObjects)
	if err != nil {
		return false, err
	}
	keys := map[string][]string{}
	for _, object := range listed {
		id, readBy, isVector := objectkey.VectorIn(object.Key)
		if isVector && readBy.Before(before) {
			keys[id] = append(keys[id], object.Key)
		} else if isVector {
			next = ""
		}
	}
	if err := p.deleteUnkept(ctx, keys, before); err != nil {
		return false, err
	}
	p.vectorsAfter = next
	if next == "" {
		p.vectorsAt = time.Now()
	}
	return next != "", nil
}

func (p *pass) deleteUnkept(ctx context.Context, keysByID map[string][]string, before time.Time) error {
	ids, err := without(ctx, slices.Collect(maps.Keys(keysByID)), p.DB.KeptVectors)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := p.raiseFence(ctx, before); err != nil {
		return err
	}
	// A slow replica may have committed one before the fence went up. None can after.
	if ids, err = without(ctx, ids, p.DB.KeptVectors); err != nil {
		return err
	}
	var keys []string
	for _, id := range ids {
		keys = append(keys, keysByID[id]...)
	}
	return p.setAside(ctx, p.Objects.Delete(ctx, p.t.Location.Bucket, keys))
}
