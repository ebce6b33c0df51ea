package cleanup

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/objects"
)

// condemnFiles raises the table's oldest version, which condemns the files that only older versions hold.
func (p *pass) condemnFiles(ctx context.Context) (more bool, err error) {
	t := p.t
	limit := min(retention.Horizon(t), t.OldestVersion+stepRows)
	if limit <= t.OldestVersion {
		return false, nil
	}
	aged, err := p.DB.AgedThrough(ctx, t.ID, t.OldestVersion, limit, p.ago(t.Retention.RemovedFileSeconds), t.Published())
	if err != nil || aged == t.OldestVersion {
		return false, err
	}
	_, err = p.Gate.Decide(ctx, t.ID, tablestate.Need{}, func(state *tablestate.State) error {
		if state.Retention == t.Retention {
			state.OldestVersion = max(state.OldestVersion, min(aged, retention.Horizon(state.Table)))
		}
		return nil
	})
	return aged == t.OldestVersion+stepRows, err
}

// deleteFiles deletes the objects of condemned files.
func (p *pass) deleteFiles(ctx context.Context) (more bool, err error) {
	if !p.t.Retention.DeleteFiles {
		return false, nil
	}
	paths, err := p.DB.Condemned(ctx, p.t, stepObjects)
	if err != nil || len(paths) == 0 {
		return false, err
	}
	if err := p.Hook.Pass(Condemned); err != nil {
		return false, err
	}
	// The table cache may be stale. Read the table again, so that nothing is deleted after a user has turned deletion off.
	t, err := p.Cache.Fresh(ctx, p.t.Name)
	if err != nil || t.ID != p.t.ID || !t.Retention.DeleteFiles {
		return false, err
	}
	more = len(paths) == stepObjects
	err = p.deleteData(ctx, paths)
	refusals, _ := errors.AsType[objects.Refusals](err)
	if err := p.setAside(ctx, err); err != nil {
		return false, err
	}
	if len(refusals) > 0 {
		refused := make([]string, len(refusals))
		for i, refusal := range refusals {
			refused[i] = strings.TrimPrefix(refusal.At.Key, p.t.Location.Key)
		}
		if err := p.DB.MarkRefused(ctx, p.t.ID, refused); err != nil {
			return false, err
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(refused, path) })
	}
	return more, p.DB.MarkGone(ctx, p.t.ID, paths)
}

func (p *pass) deleteData(ctx context.Context, paths []string) error {
	keys := make([]string, len(paths))
	for i, path := range paths {
		keys[i] = p.t.Location.Join(path).Key
	}
	return p.Objects.Delete(ctx, p.t.Location.Bucket, keys)
}

// forgetPaths deletes the old rows of removed files, so that their paths can be used again.
func (p *pass) forgetPaths(ctx context.Context) (more bool, err error) {
	r := p.t.Retention
	forgotten, err := p.DB.ForgetGone(ctx, p.t.ID, p.ago(r.CommitSeconds), stepRows)
	if err == nil && forgotten < stepRows && !r.DeleteFiles {
		forgotten, err = p.DB.ForgetKept(ctx, p.t, p.ago(r.RemovedFileSeconds+r.CommitSeconds), stepRows)
	}
	if err == nil && forgotten < stepRows {
		forgotten, err = p.DB.ForgetRevived(ctx, p.t, stepRows)
	}
	return forgotten == stepRows, err
}
