package cleanup

import (
	"context"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
)

// trimLog drops the entries that are old and that a checkpoint covers.
func (p *pass) trimLog(ctx context.Context) (more bool, err error) {
	t := p.t
	dropped, err := p.DB.DropLogRows(ctx, t.ID, min(t.TrimmedVersion, t.OldestVersion), stepRows)
	limit := min(retention.Horizon(t), t.TrimmedVersion+stepObjects)
	if err != nil || limit <= t.TrimmedVersion {
		return dropped == stepRows, err
	}
	aged, err := p.DB.AgedThrough(ctx, t.ID, t.TrimmedVersion, limit, p.ago(t.Retention.LogSeconds), false)
	if err != nil {
		return false, err
	}
	if aged > t.Checkpoints.Through {
		// A quiet table may never reach the counts that trigger a checkpoint.
		p.Checkpoints.Request(t.ID)
		aged = t.Checkpoints.Through
		p.revisitSoon = true
	}
	if aged <= t.TrimmedVersion {
		return dropped == stepRows, nil
	}
	var objects []string
	_, err = p.Gate.Change(ctx, t.ID, tablestate.Need{}, func(tx Tx) (err error) {
		if tx.State().Retention == t.Retention {
			objects, err = tx.TrimLog(ctx, min(aged, retention.Horizon(tx.State().Table)))
		}
		return err
	})
	if err != nil {
		return false, err
	}
	// If this fails, a listing finds the objects later.
	return len(objects) == stepObjects, p.setAside(ctx, p.deleteTrimmed(ctx, objects))
}

// sweepCheckpoints deletes the objects that only earlier checkpoints needed.
func (p *pass) sweepCheckpoints(ctx context.Context) (more bool, err error) {
	if p.swept == p.t.Checkpoints {
		return false, nil
	}
	more, err = p.Store.Sweep(ctx, objectkey.Checkpoints(p.t.ID), p.t.Checkpoints)
	if err != nil && p.setAside(ctx, err) == nil {
		more, err = false, nil // the next checkpoint's sweep meets them again
	}
	if !more && err == nil {
		p.swept = p.t.Checkpoints
	}
	return more, err
}

// forgetHistory deletes old ended jobs and dead letters.
func (p *pass) forgetHistory(ctx context.Context) (more bool, err error) {
	forgotten, err := p.DB.ForgetHistory(ctx, p.t.ID, p.ago(p.t.Retention.LogSeconds), stepObjects)
	return forgotten >= stepObjects, err
}
