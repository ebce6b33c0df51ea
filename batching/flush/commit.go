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
	"github.com/weir/weir/internal/rules/retention"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/tracing"
)

// committer writes a table's batches and commits them: in a group commit, through the commit URL, or by itself.
type committer struct {
	*queue
	// failures counts the flushes that have failed in a row.
	failures int
	// spare is the object of a batch whose commit has met an outage.
	spare *transact.Written
	// slowPut is set if the last batch took longer to write than to commit.
	slowPut bool
}

// commitFunc is one way to run the commit operation.
type commitFunc func(context.Context, transact.Written) ([]txlog.Receipt, error)

// reuseSpare narrows a batch to the commits that a failed try has written, so that an outage costs one object.
func (m *committer) reuseSpare(c *claim, commits []txlog.Commit) []txlog.Commit {
	spare := m.spare
	m.spare = nil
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

// try writes and commits the claim's next commits, and answers those who wait for them.
func (m *committer) try(ctx context.Context, c *claim, commits []txlog.Commit, commit commitFunc) error {
	start := time.Now()
	span := m.Tracer.Flush(ctx, m.gauge.Table().Name, len(commits), c.origins)
	var receipts []txlog.Receipt
	err := loop.Guard(m.Log, func() (err error) {
		receipts, err = m.writeAndCommit(ctx, c, commits, commit)
		return err
	})
	span.End(err)
	m.Metrics.Flush.Observe(start, err)
	m.logFlush(ctx, c, len(commits), err)
	if err != nil {
		return err
	}
	for i := range receipts {
		c.advance(receipts[i].Failed())
	}
	m.Waiters.DeliverReceipts(m.tableID, receipts)
	return nil
}

func (m *committer) writeAndCommit(ctx context.Context, c *claim, commits []txlog.Commit, commit commitFunc) ([]txlog.Receipt, error) {
	if m.slot.inGroup != nil && c.crashes == 0 && transact.Groupable(commits) {
		member := m.commitInGroup(ctx, c, commits)
		switch {
		case member.Err != nil:
			return nil, member.Err
		case member.Receipts != nil:
			return member.Receipts, m.committed(*member.Written)
		}
	}
	err := m.slot.takeWorker(ctx)
	if err != nil {
		return nil, err
	}
	written, isWritten := c.takeWritten(len(commits))
	if !isWritten {
		written, err = m.Operation.Write(ctx, m.tableID, c.read, commits, m.failures)
		if err != nil {
			return nil, err
		}
	}
	if err := m.Hook.Pass(Written); err != nil {
		return nil, err
	}
	start := time.Now()
	receipts, err := commit(ctx, written)
	if fault.Is(err, fault.Unavailable) && !errors.Is(err, retention.ErrFenced) {
		m.spare = &written
	}
	if err != nil {
		return nil, err
	}
	m.slowPut = written.Took > time.Since(start)
	return receipts, m.committed(written)
}

func (m *committer) commitAsConfigured(ctx context.Context, written transact.Written) ([]txlog.Receipt, error) {
	if m.Remote != nil && !m.Remote.Resting() {
		receipts, err := m.Remote.Commit(ctx, m.gauge.Table().Name, written)
		if ctx.Err() != nil || isBadData(err) {
			return nil, cmp.Or(err, ctx.Err())
		}
		m.noteRemote(err)
		if err == nil {
			return receipts, nil
		}
	}
	if m.failures > 0 {
		return m.commitLocally(ctx, written) // planning may be what fails
	}
	return m.Operation.Commit(ctx, m.tableID, written, true)
}

func (m *committer) noteRemote(err error) {
	if err != nil {
		m.Metrics.CommitURLFailures.Inc()
	}
	changed := m.Remote.Note(err != nil)
	switch {
	case changed && err != nil:
		m.Log.Warn("the commit URL fails, so this replica commits by itself until it works again", "error", err)
	case changed:
		m.Log.Info("the commit URL works again")
	}
}

// commitLocally uses neither the commit URL nor the planner.
func (m *committer) commitLocally(ctx context.Context, written transact.Written) ([]txlog.Receipt, error) {
	return m.Operation.Commit(ctx, m.tableID, written, false)
}

func (m *committer) committed(written transact.Written) error {
	m.Metrics.BatchCommits.Observe(float64(len(written.Commits)))
	m.Metrics.BatchBytes.Observe(float64(written.Bytes))
	return m.Hook.Pass(Committed)
}

// logFlush names the requests behind a batch: always at debug level, and else for the first failure in a row.
func (m *committer) logFlush(ctx context.Context, c *claim, commits int, err error) {
	const shownInWarning = 20
	name := m.gauge.Table().Name
	switch {
	case m.Log.Enabled(ctx, slog.LevelDebug):
		m.Log.Debug("flush", "table", name, "commits", commits, "requests", tracing.RequestIDs(c.origins), "error", err)
	case err != nil && m.failures == 0 && ctx.Err() == nil:
		shown := c.origins[:min(len(c.origins), shownInWarning)]
		m.Log.Warn("a flush did not go through", "table", name, "commits", commits, "requests", tracing.RequestIDs(shown))
	}
}

// commitInGroup gives the batch to the turn's group commit. If that leaves it out, the member has neither receipts nor an error.
func (m *committer) commitInGroup(ctx context.Context, c *claim, commits []txlog.Commit) *transact.Member {
	member := &transact.Member{Context: ctx, Table: m.gauge.Table(), Read: c.read, Commits: commits}
	slot := m.slot.inGroup
	m.slot.inGroup = nil
	slot.Bring(member)
	if member.Receipts == nil && member.Err == nil && member.Written != nil && member.Written.Entry.Outcomes.Shared == nil {
		c.written = member.Written
	}
	return member
}
