package flush

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/redis"
)

const maxBatchBytes = 8 << 20

// claimAfter takes the table's flush lock and reads the entries after one, or with "" the first. It returns nil if there
// is nothing to flush yet, or if another replica is at it.
func (f *flusher) claimAfter(ctx context.Context, entryID string) (*claim, error) {
	if entryID == "" && f.rowsStillWait() {
		return nil, nil
	}
	t := f.gauge.Table()
	c := &claim{read: t.MarkRead(f.Clock.Now()), renewedAt: time.Now(), invalid: map[int]batch.Invalid{}}
	entries, depth, err := f.readQueue(ctx, t, entryID)
	if err != nil {
		return nil, err
	}
	f.Gauges.Record(f.tableID, depth)
	if len(entries) == 0 {
		return nil, nil
	}
	if entryID != "" {
		// Rows are judged ahead, which must wait for the batch before them.
		if slices.ContainsFunc(entries, func(e redis.Entry) bool { return batch.HoldsRows(e.Data) }) {
			return nil, nil
		}
	} else if entries, err = f.withoutEarlyRows(ctx, entries, depth); err != nil {
		return nil, err
	}
	if len(entries) == 0 || f.waitForWindow(t.Batching, depth) {
		return nil, f.unlock(ctx) // whichever replica fills the batch should be free to flush it
	}
	c.crashes = depth.Crashes
	c.commits = make([]txlog.Commit, 0, min(depth.Commits, t.Batching.MaxCommits))
	if err := f.decodeInto(ctx, c, t, entries); err != nil {
		return nil, err
	}
	c.markOversizedRows(t)
	if int64(len(c.commits)) > t.Batching.MaxCommits || c.crashes > 0 {
		f.skipJudged(ctx, c)
	}
	return c, f.Hook.Pass(Claimed)
}

// waitForWindow reports whether the batch should wait for more commits. If so, it has the table kicked later.
func (f *flusher) waitForWindow(settings table.Batching, depth redis.Depth) bool {
	rest := time.Duration(settings.WindowMs)*time.Millisecond - depth.Oldest
	full := depth.Commits >= settings.MaxCommits || depth.Bytes >= maxBatchBytes
	return !full && depth.Commits > 0 && f.kickIn(rest)
}

// kickIn has the table kicked after a time, and reports whether that is in the future.
func (f *flusher) kickIn(rest time.Duration) bool {
	if rest <= 0 {
		return false
	}
	f.windowEnd.KickIn(min(rest, sweepInterval), f.turns, f.tableID)
	return true
}

// decodeInto adds entries to a claim. It stops before one that a newer release has written.
func (f *flusher) decodeInto(ctx context.Context, c *claim, t *table.Table, entries []redis.Entry) error {
	for _, entry := range entries {
		commits := f.recent.take(entry.Nonce)
		if commits != nil {
			c.add(entry, commits, nil)
			continue
		}
		commits, invalid, err := batch.ReadQueued(t, entry.Data)
		switch {
		case errors.Is(err, fault.ErrNewerFormat) && len(c.entries) > 0:
			return nil
		case errors.Is(err, fault.ErrNewerFormat):
			return fmt.Errorf("reading the queue: %w", err)
		case err != nil:
			if err := f.keepDeadLetter(ctx, newDeadLetter(entry.ID, entry.Data, err), nil, false); err != nil {
				return err
			}
		}
		c.add(entry, commits, invalid)
	}
	return nil
}

// skipJudged resumes an entry of many batches where an earlier claim left off, so that every claim makes progress.
func (f *flusher) skipJudged(ctx context.Context, c *claim) {
	judged, _ := f.Finder.Verdicts(ctx, f.tableID, txlog.IDsOf(c.commits)) // without them, the batches are replayed
	f.Waiters.Deliver(f.tableID, judged)
	for next := c.nextBatch(1); len(next) > 0; next = c.nextBatch(1) {
		verdict, has := judged[next[0].ID]
		if !has {
			return
		}
		c.advance(verdict.Fails(next[0].Digest))
	}
}
