package cleanup

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

var errRetentionChanged = errors.New("the table's retention has changed")

// expirePartitions removes some of those that are past retention.expire, by an ordinary commit.
func (p *pass) expirePartitions(ctx context.Context) (more bool, err error) {
	const perCommit = 100
	t := p.t
	if t.Retention.Expire.AfterSeconds == 0 {
		return false, nil
	}
	var change table.Change
	read := func(r page.Range) (page.Of[*table.Tally], error) { return p.DB.Partitions(ctx, t.ID, r) }
	for tally, err := range page.All(page.Range{Limit: stepObjects}, func(p *table.Tally) string { return string(p.Key) }, read) {
		if err != nil {
			return false, err
		}
		if t.Expired(tally.Key.Values(), p.earliest) {
			change.RemovePartitions = append(change.RemovePartitions, tally.Key.Values())
		}
		if len(change.RemovePartitions) == perCommit {
			break
		}
	}
	if change.RemovePartitions == nil {
		return false, nil
	}
	commit := table.NewCommit("expire-"+table.FreshID(), change)
	commit.By = table.OwnName
	err = p.Commits.Commit(context.WithoutCancel(ctx), t, commit, func(tx Tx, _ table.Receipt) error {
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
