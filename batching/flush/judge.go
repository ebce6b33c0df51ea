package flush

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/core/batch"
	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/tracing"
	"github.com/weir/weir/storage/postgres"
)

// judgeNext gives verdicts to the claim's next batch, or to the first part of it. Later turns see to the rest.
func (f *flusher) judgeNext(ctx context.Context, c *claim) error {
	commits := c.nextBatch(f.gauge.Table().Batching.MaxCommits)
	if len(commits) == 0 {
		return nil
	}
	unfit, isUnfit := c.unfit[c.next]
	if isUnfit {
		return f.rejectNext(ctx, c, unfit.Body, unfit.Reason)
	}
	err := f.try(ctx, c, commits, f.commitAsConfigured)
	if !isBadData(err) {
		return err
	}
	// Neither another replica's word nor a fault in planning is enough to blame a commit.
	for {
		err = f.try(ctx, c, commits, f.commitPlainly)
		if !isBadData(err) {
			return err
		}
		if len(commits) == 1 {
			return f.rejectNext(ctx, c, batch.Encode(commits), err)
		}
		commits = commits[:len(commits)/2]
	}
}

func isBadData(err error) bool {
	return errors.Is(err, fault.ErrPoison) || errors.Is(err, loop.ErrPanic)
}

// committer is one way to run the commit operation.
type committer func(context.Context, transact.Written) ([]table.Receipt, error)

func (f *flusher) commitAsConfigured(ctx context.Context, written transact.Written) ([]table.Receipt, error) {
	switch {
	case f.Remote != nil:
		return f.Remote.Commit(ctx, f.gauge.Table().Name, written)
	case f.failures > 0:
		return f.commitPlainly(ctx, written) // planning may be what fails
	}
	return f.Operation.Commit(ctx, f.tableID, written, func(tx *postgres.Tx, _ []table.Receipt) error { return f.Plan(ctx, tx) })
}

func (f *flusher) commitPlainly(ctx context.Context, written transact.Written) ([]table.Receipt, error) {
	return f.Operation.Commit(ctx, f.tableID, written, nil)
}

// try writes and commits the claim's next commits, and answers those who wait for them.
func (f *flusher) try(ctx context.Context, c *claim, commits []table.Commit, commit committer) error {
	start := time.Now()
	span := f.Tracer.Flush(ctx, f.gauge.Table().Name, len(commits), c.origins)
	var receipts []table.Receipt
	err := loop.Guard(f.Log, func() (err error) {
		receipts, err = f.writeAndCommit(ctx, c, commits, commit)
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

func (f *flusher) writeAndCommit(ctx context.Context, c *claim, commits []table.Commit, commit committer) (_ []table.Receipt, err error) {
	written, isWritten := c.takeWritten(len(commits))
	if !isWritten {
		written, err = f.Operation.Write(ctx, f.tableID, c.readAt, commits, f.failures)
		if err != nil {
			return nil, err
		}
	}
	if err := f.Hook.Pass(Written); err != nil {
		return nil, err
	}
	start := time.Now()
	receipts, err := commit(ctx, written)
	if err != nil {
		return nil, err
	}
	f.slowPut = written.Took > time.Since(start)
	f.Metrics.BatchCommits.Observe(float64(len(commits)))
	f.Metrics.BatchBytes.Observe(float64(written.Bytes))
	return receipts, f.Hook.Pass(Committed)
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
