package flush

import (
	"context"

	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/redis"
)

// judgeNext gives verdicts to the claim's next batch, or to the first part of it. Later turns see to the rest.
func (f *flusher) judgeNext(ctx context.Context, c *claim) error {
	commits := c.nextBatch(f.gauge.Table().Batching.MaxCommits)
	if len(commits) == 0 {
		return nil
	}
	invalid, isInvalid := c.invalid[c.next]
	if isInvalid {
		return f.rejectNext(ctx, c, invalid.Body, invalid.Reason, false)
	}
	if err := f.blamer.checkStop(ctx, c); err != nil {
		return err
	}
	if c.crashes >= redis.SuspectCrashes {
		return f.judgeSuspect(ctx, c, commits[:1])
	}
	commits = affordable(commits, f.gauge.Table())
	return f.judge(ctx, c, f.committer.reuseSpare(c, commits))
}

// judge commits a batch. If its data is at fault, it halves it until a part goes through or one commit is left.
func (f *flusher) judge(ctx context.Context, c *claim, commits []txlog.Commit) error {
	err := f.committer.try(ctx, c, commits, f.committer.commitAsConfigured)
	if !isBadData(err) {
		return err
	}
	if err := f.slot.takeWorker(ctx); err != nil {
		return err
	}
	// Retry on this replica, without planning, before rejecting a commit.
	for {
		err = f.committer.try(ctx, c, commits, f.committer.commitLocally)
		if !isBadData(err) {
			return err
		}
		if len(commits) == 1 {
			return f.blamer.blameNext(ctx, c, err)
		}
		commits = commits[:len(commits)/2]
	}
}
