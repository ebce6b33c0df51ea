package flush

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/redis"
)

// Writing ahead hides the object store's latency, but makes more batches, each with its fixed cost.
const smallBatch, largeBatch = 50, 500

// paysToWriteAhead goes by the batch's size. For one of middling size it does not pay if the PUT is quick and other
// changes, such as leases, use the head row meanwhile.
func (f *flusher) paysToWriteAhead(t *table.Table, commits int64) bool {
	if commits > t.Batching.MaxCommits || t.Batching.WindowMs > 0 {
		return false
	}
	headRowIsShared := t.Revision-f.revision > 1
	return commits >= largeBatch || commits >= smallBatch && (!headRowIsShared || f.slowPut)
}

// workAhead does, while c is being committed, what would otherwise come between two commits: it removes the entries
// behind c, and claims and writes the batch after c once enough has queued for one. The returned function ends the wait
// for that, and returns the claim or nil.
func (f *flusher) workAhead(ctx context.Context, c *claim) (awaitNext func() *claim) {
	t := f.gauge.Table()
	writeAhead := f.hasWorker && c.crashes == 0 && f.paysToWriteAhead(t, int64(len(c.commits))) && !transact.HasRows(c.commits)
	f.revision = t.Revision
	if !writeAhead && c.behind == nil {
		return func() *claim { return nil }
	}
	waiting, stopWaiting := context.WithCancel(ctx)
	var next *claim
	var work sync.WaitGroup
	work.Go(func() {
		// Whatever fails here is tried again, and reported, by the flush itself.
		_ = loop.Guard(f.Log, func() (err error) {
			if err := f.removeBehind(ctx, c); err != nil {
				return err
			}
			if writeAhead && f.awaitQueued(waiting, int64(len(c.commits))*3/2) {
				next, err = f.writeAfter(ctx, c)
			}
			return err
		})
	})
	return func() *claim {
		stopWaiting()
		work.Wait()
		return next
	}
}

func (f *flusher) removeBehind(ctx context.Context, c *claim) error {
	if c.behind == nil {
		return nil
	}
	if _, err := f.remove(ctx, c.behind); err != nil {
		return err
	}
	c.behind = nil
	return nil
}

// awaitQueued reports whether the stream has come to hold so many commits before ctx has ended.
func (f *flusher) awaitQueued(ctx context.Context, commits int64) bool {
	for f.Gauges.Status(f.gauge.Table()).Queued < commits {
		if !loop.Sleep(ctx, time.Millisecond) {
			return false
		}
	}
	return true
}

// writeAfter returns nil unless it has claimed the batch after c and written it whole.
func (f *flusher) writeAfter(ctx context.Context, c *claim) (*claim, error) {
	next, err := f.claimAfter(ctx, c.entries[len(c.entries)-1].ID)
	if next == nil || err != nil {
		return nil, err
	}
	if int64(len(next.commits)) > f.gauge.Table().Batching.MaxCommits || len(next.invalid) > 0 || next.crashes >= redis.SuspectCrashes {
		return nil, nil
	}
	written, err := f.Operation.Write(ctx, f.tableID, next.read, next.commits, 0)
	if err != nil {
		return nil, err
	}
	next.written = &written
	return next, nil
}
