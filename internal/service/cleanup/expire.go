package cleanup

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/retention"
)

var errRetentionChanged = errors.New("the table's retention has changed")

// expirePartitions removes some of those that are past retention.expire, by an ordinary commit.
func (p *pass) expirePartitions(ctx context.Context) (more bool, err error) {
	const perCommit = 100
	t := p.t
	if t.Retention.Expire.AfterSeconds == 0 {
		return false, nil
	}
	// A partition is known only by its files.
	if _, err := p.Writer.Await(ctx, t, t.Version); err != nil {
		return false, err
	}
	var change txlog.Change
	read := func(r page.Range) (page.Of[*compaction.PartitionCounts], error) { return p.DB.Partitions(ctx, t.ID, r) }
	for counts, err := range page.All(page.Range{Limit: stepObjects}, func(p *compaction.PartitionCounts) string { return string(p.Key) }, read) {
		if err != nil {
			return false, err
		}
		if retention.Expired(&t.Settings, counts.Key.Values(), p.earliest) {
			change.RemovePartitions = append(change.RemovePartitions, counts.Key.Values())
		}
		if len(change.RemovePartitions) == perCommit {
			break
		}
	}
	if change.RemovePartitions == nil {
		return false, nil
	}
	commit := txlog.NewCommit("expire-"+ident.FreshID(), change)
	commit.By = ident.OwnName
	err = p.Commits.Commit(context.WithoutCancel(ctx), t, commit, func(tx Tx, _ txlog.Receipt) error {
		if tx.State().Retention != t.Retention {
			return errRetentionChanged
		}
		return nil
	})
	if errors.Is(err, errRetentionChanged) {
		return true, nil
	}
	return len(change.RemovePartitions) == perCommit, err
}
