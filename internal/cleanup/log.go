package cleanup

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/snapshot"
	"github.com/weir/weir/internal/table"
	"github.com/weir/weir/storage/postgres"
)

const (
	// fenceLag is how far the fence stays behind the present, so that a healthy flush never meets it.
	fenceLag = 4 * time.Second
	// orphanInterval spaces out the listings of a table's transaction objects.
	orphanInterval = 3 * time.Second
)

// trimLog drops the entries that are old and that a snapshot covers.
func (p *pass) trimLog(ctx context.Context) (more bool, err error) {
	t := p.t
	dropped, err := p.catalog.DB.DropLogRows(ctx, t.ID, min(t.TrimmedVersion, t.OldestVersion), stepRows)
	limit := min(t.Horizon(), t.TrimmedVersion+stepObjects)
	if err != nil || limit <= t.TrimmedVersion {
		return dropped == stepRows, err
	}
	aged, err := p.catalog.DB.AgedThrough(ctx, t.ID, t.TrimmedVersion, limit, p.ago(t.Retention.LogSeconds), false)
	if err != nil {
		return false, err
	}
	if aged > t.Snapshots.Through {
		// A quiet table may never reach the counts that trigger a snapshot.
		p.snapshots.Request(t.ID)
		aged, p.soon = t.Snapshots.Through, true
	}
	if aged <= t.TrimmedVersion {
		return dropped == stepRows, nil
	}
	var objects []string
	_, err = p.catalog.Change(ctx, t.ID, table.Need{}, func(tx *postgres.Tx) (err error) {
		if tx.Retention == t.Retention {
			objects, err = tx.TrimLog(ctx, min(aged, tx.Horizon()))
		}
		return err
	})
	if err != nil {
		return false, err
	}
	// If this fails, the objects are orphans, and are found as such.
	return len(objects) == stepObjects, p.catalog.Objects.Delete(ctx, p.catalog.Bucket, objects)
}

func (p *pass) sweepSnapshots(ctx context.Context) (more bool, err error) {
	if p.swept == p.t.Snapshots {
		return false, nil
	}
	if more, err = p.store.Sweep(ctx, snapshot.TablePrefix(p.t.ID), p.t.Snapshots); !more && err == nil {
		p.swept = p.t.Snapshots
	}
	return more, err
}

// queueSighting says that at one time, the table's queue held nothing from before another.
type queueSighting struct{ at, oldest time.Time }

// forgetVerdicts must not let a queued copy of a commit outlive the verdict on it. So it counts the retention back from
// the oldest queued entry, and fences off workers that read the queue before that was seen.
func (p *pass) forgetVerdicts(ctx context.Context) (more bool, err error) {
	retention := p.t.Retention.CommitSeconds
	if p.queue.at.IsZero() {
		if due, err := p.catalog.DB.HasVerdictsBefore(ctx, p.t.ID, p.ago(retention)); !due || err != nil {
			return false, err
		}
		depth, err := p.catalog.Redis.Depth(ctx, p.t.ID)
		if err != nil {
			return false, err
		}
		p.queue = queueSighting{at: p.catalog.Clock(), oldest: p.now.Add(-depth.Oldest)}
	}
	if p.now.Sub(p.queue.at) < fenceLag {
		p.soon = true
		return false, nil
	}
	before := p.queue.oldest.Add(-retention.Duration())
	due, err := p.catalog.DB.HasVerdictsBefore(ctx, p.t.ID, before)
	if !due || err != nil {
		p.queue = queueSighting{}
		return false, err
	}
	if err := p.fence(ctx, p.queue.at); err != nil {
		return false, err
	}
	_, err = p.catalog.DB.ForgetVerdicts(ctx, p.t.ID, before, stepRows)
	return true, err
}

func (p *pass) fence(ctx context.Context, at time.Time) error {
	if !p.t.Fence.Before(at) {
		return nil
	}
	_, err := p.catalog.Change(ctx, p.t.ID, table.Need{}, func(tx *postgres.Tx) error {
		if tx.Fence.Before(at) {
			tx.Fence = at
		}
		return nil
	})
	return err
}

// deleteOrphans goes round the transaction objects, a page at a time, and deletes the old ones that no entry points to.
func (p *pass) deleteOrphans(ctx context.Context) (more bool, err error) {
	if time.Since(p.orphansAt) < orphanInterval {
		return false, nil
	}
	p.orphansAt = time.Now()
	before := p.now.Add(-max(p.t.Retention.CommitSeconds.Duration(), fenceLag))
	var old []string
	listed, last := 0, ""
	for object, err := range p.catalog.Objects.List(ctx, p.catalog.Own(p.t.TransactionPrefix()), p.orphansAfter) {
		if err != nil {
			return false, err
		}
		at, byWorker := p.t.ObjectTime(object.Key)
		if !byWorker {
			at = object.ModifiedAt // the log never points to a client's object, so it needs no fence
		}
		if at.Before(before) {
			old = append(old, object.Key)
		}
		if listed++; listed == stepRows {
			last = object.Key
			break
		}
	}
	orphans, err := p.unlogged(ctx, old)
	if err == nil && len(orphans) > 0 {
		err = p.condemnAndDelete(ctx, orphans, before)
	}
	if err == nil {
		p.orphansAfter = last
	}
	return false, err
}

func (p *pass) condemnAndDelete(ctx context.Context, orphans []string, before time.Time) error {
	if err := p.checkpoint.Pass(FoundOrphans); err != nil {
		return err
	}
	if err := p.fence(ctx, before); err != nil {
		return err
	}
	// A slow worker may have committed one before the fence went up. None can after.
	orphans, err := p.unlogged(ctx, orphans)
	if err != nil {
		return err
	}
	return p.catalog.Objects.Delete(ctx, p.catalog.Bucket, orphans)
}

func (p *pass) unlogged(ctx context.Context, objects []string) ([]string, error) {
	if len(objects) == 0 {
		return nil, nil
	}
	logged, err := p.catalog.DB.Logged(ctx, objects)
	slices.Sort(logged)
	return slices.DeleteFunc(objects, func(key string) bool {
		_, found := slices.BinarySearch(logged, key)
		return found
	}), err
}

func (p *pass) forgetHistory(ctx context.Context) (more bool, err error) {
	forgotten, err := p.catalog.DB.ForgetHistory(ctx, p.t.ID, p.ago(p.t.Retention.LogSeconds), stepObjects)
	return forgotten >= stepObjects, err
}
