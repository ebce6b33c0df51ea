package flush

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/tracing"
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
	if err := f.checkStop(ctx, c); err != nil {
		return err
	}
	if c.crashes >= redis.SuspectCrashes {
		return f.judgeSuspect(ctx, c, commits[:1])
	}
	commits = affordable(commits, f.gauge.Table())
	return f.judge(ctx, c, f.reuseSpare(c, commits))
}

// reuseSpare narrows a batch to the commits that a failed try has written, so that an outage costs one object.
func (f *flusher) reuseSpare(c *claim, commits []txlog.Commit) []txlog.Commit {
	spare := f.spare
	f.spare = nil
	if spare == nil || len(spare.Commits) > len(commits) {
		return commits
	}
	same := func(a, b txlog.Commit) bool { return a.ID == b.ID && a.Digest == b.Digest && a.Follows == b.Follows }
	if !slices.EqualFunc(spare.Commits, commits[:len(spare.Commits)], same) {
		return commits
	}
	c.written = spare
	return commits[:len(spare.Commits)]
}

// judge commits a batch. If its data is at fault, it halves it until a part goes through or one commit is left.
func (f *flusher) judge(ctx context.Context, c *claim, commits []txlog.Commit) error {
	err := f.try(ctx, c, commits, f.commitAsConfigured)
	if !isBadData(err) {
		return err
	}
	if err := f.takeWorker(ctx); err != nil {
		return err
	}
	// Neither another replica's word nor a fault in planning is enough to blame a commit.
	for {
		err = f.try(ctx, c, commits, f.commitPlainly)
		if !isBadData(err) {
			return err
		}
		if len(commits) == 1 {
			return f.blameNext(ctx, c, err)
		}
		commits = commits[:len(commits)/2]
	}
}

// committer is one way to run the commit operation.
type committer func(context.Context, transact.Written) ([]txlog.Receipt, error)

func (f *flusher) commitAsConfigured(ctx context.Context, written transact.Written) ([]txlog.Receipt, error) {
	if f.Remote != nil && !f.Remote.Resting() {
		receipts, err := f.Remote.Commit(ctx, f.gauge.Table().Name, written)
		if ctx.Err() != nil || isBadData(err) {
			return nil, cmp.Or(err, ctx.Err())
		}
		f.noteRemote(err)
		if err == nil {
			return receipts, nil
		}
	}
	if f.failures > 0 {
		return f.commitPlainly(ctx, written) // planning may be what fails
	}
	return f.Operation.Commit(ctx, f.tableID, written, true)
}

func (f *flusher) noteRemote(err error) {
	if err != nil {
		f.Metrics.CommitURLFailures.Inc()
	}
	changed := f.Remote.Note(err != nil)
	switch {
	case changed && err != nil:
		f.Log.Warn("the commit URL fails, so this replica commits by itself until it works again", "error", err)
	case changed:
		f.Log.Info("the commit URL works again")
	}
}

func (f *flusher) commitPlainly(ctx context.Context, written transact.Written) ([]txlog.Receipt, error) {
	return f.Operation.Commit(ctx, f.tableID, written, false)
}

// try writes and commits the claim's next commits, and answers those who wait for them.
func (f *flusher) try(ctx context.Context, c *claim, commits []txlog.Commit, commit committer) error {
	start := time.Now()
	span := f.Tracer.Flush(ctx, f.gauge.Table().Name, len(commits), c.origins)
	var receipts []txlog.Receipt
	err := loop.Guard(f.Log, func() (err error) {
		receipts, err = f.writeAndCommit(ctx, c, commits, commit)
		if errors.Is(err, judge.ErrUnforeseen) {
			receipts, err = f.writeAndCommit(ctx, c, commits, commit)
		}
		return err
	})
	span.End(err)
	f.Metrics.Flush.Observe(start, err)
	f.logFlush(ctx, c, len(commits), err)
	if err != nil {
		return err
	}
	for i := range receipts {
		c.advance(receipts[i].Failed())
	}
	f.Waiters.DeliverReceipts(f.tableID, receipts)
	return nil
}

func (f *flusher) writeAndCommit(ctx context.Context, c *claim, commits []txlog.Commit, commit committer) ([]txlog.Receipt, error) {
	receipts, err := f.share(ctx, c, commits)
	if receipts != nil || err != nil {
		return receipts, err
	}
	if err := f.takeWorker(ctx); err != nil {
		return nil, err
	}
	written, isWritten := c.takeWritten(len(commits))
	if !isWritten {
		written, err = f.Operation.Write(ctx, f.tableID, c.read, commits, f.failures)
		if err != nil {
			return nil, err
		}
	}
	if err := f.Hook.Pass(Written); err != nil {
		return nil, err
	}
	start := time.Now()
	receipts, err = commit(ctx, written)
	if fault.Is(err, fault.Unavailable) && !errors.Is(err, retention.ErrFenced) {
		f.spare = &written
	}
	if err != nil {
		return nil, err
	}
	f.slowPut = written.Took > time.Since(start)
	return receipts, f.committed(written)
}

func (f *flusher) committed(written transact.Written) error {
	f.Metrics.BatchCommits.Observe(float64(len(written.Commits)))
	f.Metrics.BatchBytes.Observe(float64(written.Bytes))
	return f.Hook.Pass(Committed)
}

// logFlush names the requests behind a batch: always at debug level, and else for the first failure in a row.
func (f *flusher) logFlush(ctx context.Context, c *claim, commits int, err error) {
	const shownInWarning = 20
	name := f.gauge.Table().Name
	switch {
	case f.Log.Enabled(ctx, slog.LevelDebug):
		f.Log.Debug("flush", "table", name, "commits", commits, "requests", tracing.RequestIDs(c.origins), "error", err)
	case err != nil && f.failures == 0 && ctx.Err() == nil:
		shown := c.origins[:min(len(c.origins), shownInWarning)]
		f.Log.Warn("a flush did not go through", "table", name, "commits", commits, "requests", tracing.RequestIDs(shown))
	}
}
