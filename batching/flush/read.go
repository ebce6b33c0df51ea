package flush

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/redis"
)

const (
	maxBatchBytes = 8 << 20
	// A queue within these bounds is small enough for a group commit.
	maxGroupedCommits, maxGroupedBytes = 50, 32 << 10
)

// reader claims the entries of a table's stream, and removes them once they have been judged.
type reader struct {
	*queue
	turns     *loop.Pool
	recent    *recent
	windowEnd loop.Alarm
	// sole is the last entry that this replica has queued, if its append has claimed it.
	sole atomic.Pointer[redis.Entry]
}

// smallQueue is what a table may bring to a group commit, which is one batch at most.
func smallQueue(t *table.Table) redis.Bound {
	return redis.Bound{Commits: min(maxGroupedCommits, t.Batching.MaxCommits), Bytes: maxGroupedBytes, WholeQueue: true}
}

func isSmall(t *table.Table, depth redis.Depth) bool {
	bound := smallQueue(t)
	return depth.Commits <= bound.Commits && depth.Bytes <= bound.Bytes
}

func (r *reader) markRead() objectkey.ReadMark { return r.gauge.Table().MarkRead(r.Clock.Now()) }

func (r *reader) noteQueued(entry redis.Entry) {
	if !entry.Claimed {
		r.sole.Store(nil)
		return
	}
	entry.Data = nil
	r.sole.Store(&entry)
}

// claimFirst is claimAfter for the first entries. One that its append has claimed needs no further call to Redis.
func (r *reader) claimFirst(ctx context.Context) (*claim, error) {
	entry := r.sole.Swap(nil)
	if entry == nil {
		return r.claimAfter(ctx, "")
	}
	kept := r.recent.take(entry.Nonce)
	if kept.commits == nil {
		return r.claimAfter(ctx, "")
	}
	c := &claim{read: kept.read, renewedAt: time.Now()}
	c.add(*entry, kept.commits, nil)
	return c, r.Hook.Pass(Claimed)
}

// claimAfter takes the table's flush lock and reads the entries after one, or with "" the first. It returns nil if there
// is nothing to flush yet, or if another replica is at it.
func (r *reader) claimAfter(ctx context.Context, entryID string) (*claim, error) {
	t := r.gauge.Table()
	c := &claim{read: r.markRead(), renewedAt: time.Now(), invalid: map[int]batch.Invalid{}}
	entries, depth, err := r.readQueue(ctx, t, entryID)
	if err != nil {
		return nil, err
	}
	r.Gauges.Record(r.tableID, depth)
	if len(entries) == 0 {
		return nil, nil
	}
	if r.waitForWindow(t.Batching, depth) {
		return nil, r.unlock(ctx) // whichever replica fills the batch should be free to flush it
	}
	c.crashes = depth.Crashes
	c.commits = make([]txlog.Commit, 0, min(depth.Commits, t.Batching.MaxCommits))
	err = r.decodeInto(ctx, c, t, entries)
	if errors.Is(err, redis.ErrFlushedMeanwhile) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if int64(len(c.commits)) > t.Batching.MaxCommits || c.crashes > 0 {
		r.skipJudged(ctx, c)
	}
	return c, r.Hook.Pass(Claimed)
}

// waitForWindow reports whether the batch should wait for more commits. If so, it has the table kicked later.
func (r *reader) waitForWindow(settings table.Batching, depth redis.Depth) bool {
	rest := time.Duration(settings.WindowMs)*time.Millisecond - depth.Oldest
	full := depth.Commits >= settings.MaxCommits || depth.Bytes >= maxBatchBytes
	if full || depth.Commits == 0 || rest <= 0 {
		return false
	}
	r.windowEnd.KickIn(min(rest, sweepInterval), r.turns, r.tableID)
	return true
}

// decodeInto adds entries to a claim. It stops before one that a newer release has written.
func (r *reader) decodeInto(ctx context.Context, c *claim, t *table.Table, entries []redis.Entry) error {
	known, err := r.recallOrRead(ctx, entries)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		if known[i] != nil {
			c.add(entry, known[i], nil)
			continue
		}
		commits, invalid, err := batch.ReadQueued(t, entry.Data)
		if len(invalid) > 0 {
			// Another replica may have changed the table's shape a moment ago.
			if err := r.Cache.Reread(ctx, r.tableID); err != nil {
				return err
			}
			commits, invalid, err = batch.ReadQueued(r.gauge.Table(), entry.Data)
		}
		switch {
		case errors.Is(err, fault.ErrNewerFormat) && len(c.entries) > 0:
			return nil
		case errors.Is(err, fault.ErrNewerFormat):
			return fmt.Errorf("reading the queue: %w", err)
		case err != nil:
			if err := r.keepDeadLetter(ctx, newDeadLetter(entry.ID, entry.Data, err), nil, false); err != nil {
				return err
			}
		}
		if err := r.checkRows(ctx, commits, invalid); err != nil {
			return err
		}
		c.add(entry, commits, invalid)
	}
	return nil
}

// recallOrRead returns the commits of the entries that this replica still has. It makes sure that the others have their data.
func (r *reader) recallOrRead(ctx context.Context, entries []redis.Entry) ([][]txlog.Commit, error) {
	known := make([][]txlog.Commit, len(entries))
	var unread []*redis.Entry
	for i := range entries {
		known[i] = r.recent.take(entries[i].Nonce).commits
		if known[i] == nil && entries[i].Detached {
			unread = append(unread, &entries[i])
		}
	}
	if unread == nil {
		return known, nil
	}
	return known, r.Stream.ReadBodies(ctx, r.tableID, unread)
}

// skipJudged resumes an entry of many batches where an earlier claim left off, so that every claim makes progress.
func (r *reader) skipJudged(ctx context.Context, c *claim) {
	judged, _ := r.Finder.Verdicts(ctx, r.tableID, txlog.IDsOf(c.commits)) // without them, the batches are replayed
	r.Waiters.Deliver(r.tableID, judged)
	for next := c.nextBatch(1); len(next) > 0; next = c.nextBatch(1) {
		verdict, has := judged[next[0].ID]
		if !has {
			return
		}
		c.advance(verdict.Fails(next[0].Digest))
	}
}

// readQueue takes a worker before it reads more than a small queue.
func (r *reader) readQueue(ctx context.Context, t *table.Table, after string) ([]redis.Entry, redis.Depth, error) {
	if !r.slot.hasWorker {
		entries, depth, err := r.Stream.Claim(ctx, r.tableID, r.Replica, after, smallQueue(t))
		if err != nil || isSmall(t, depth) {
			return entries, depth, err
		}
		if err := r.slot.takeWorker(ctx); err != nil {
			return nil, depth, err
		}
	}
	return r.Stream.Claim(ctx, r.tableID, r.Replica, after, redis.Bound{Commits: t.Batching.MaxCommits, Bytes: maxBatchBytes})
}

// remove takes judged entries out of the stream, and reports whether it holds more.
func (r *reader) remove(ctx context.Context, entries []redis.Entry) (more bool, err error) {
	depth, err := r.Stream.Remove(ctx, r.tableID, r.Replica, entries)
	if err != nil {
		return false, err
	}
	r.Gauges.Record(r.tableID, depth)
	return depth.Entries > 0, r.Hook.Pass(Removed)
}
