package flush

import (
	"context"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/redis"
)

// This file lets a table with a short queue flush together with others. Only any other flush takes one of the workers.

const (
	// maxTurns bounds the tables that are flushed at once, and so with smallQueue the memory of those that share.
	maxTurns                         = 1024
	maxSharedCommits, maxSharedBytes = 50, 32 << 10
)

// smallQueue is what a table may bring to a round, which is one batch at most.
func smallQueue(t *table.Table) redis.Bound {
	return redis.Bound{Commits: min(maxSharedCommits, t.Batching.MaxCommits), Bytes: maxSharedBytes, WholeQueue: true}
}

func isSmall(t *table.Table, depth redis.Depth) bool {
	bound := smallQueue(t)
	return depth.Commits <= bound.Commits && depth.Bytes <= bound.Bytes
}

// mayShare reports whether the turn may begin in a round. The commit URL takes one table at a time.
func (f *flusher) mayShare() bool {
	return f.claim == nil && f.failures == 0 && f.Remote == nil && isSmall(f.gauge.Table(), f.gauge.Depth())
}

// readQueue takes a worker before it reads more than a small queue.
func (f *flusher) readQueue(ctx context.Context, t *table.Table, after string) ([]redis.Entry, redis.Depth, error) {
	if !f.hasWorker {
		entries, depth, err := f.Stream.Claim(ctx, f.tableID, f.Replica, after, smallQueue(t))
		if err != nil || isSmall(t, depth) {
			return entries, depth, err
		}
		if err := f.takeWorker(ctx); err != nil {
			return nil, depth, err
		}
	}
	return f.Stream.Claim(ctx, f.tableID, f.Replica, after, redis.Bound{Commits: t.Batching.MaxCommits, Bytes: maxBatchBytes})
}

// share returns neither receipts nor an error if the batch must go alone.
func (f *flusher) share(ctx context.Context, c *claim, commits []txlog.Commit) ([]txlog.Receipt, error) {
	if f.seat == nil || c.crashes > 0 || !transact.Shareable(commits) {
		return nil, nil
	}
	share := &transact.Share{Context: ctx, Table: f.gauge.Table(), Read: c.read, Commits: commits}
	seat := f.seat
	f.seat = nil
	seat.Bring(share)
	switch {
	case share.Err != nil:
		return nil, share.Err
	case share.Receipts != nil:
		return share.Receipts, f.committed(*share.Written)
	case share.Written != nil && share.Written.Entry.Outcomes.Shared == nil:
		c.written = share.Written
	}
	return nil, nil
}
