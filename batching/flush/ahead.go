package flush

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/redis"
)

// Writing ahead hides the object store's latency, but makes more batches, each with its fixed cost.
const smallBatch, largeBatch = 50, 500

// aheadWriter writes a table's next batch while the one before it commits.
type aheadWriter struct {
	*reader
	// revision is the table's as the last batch began.
	revision int64
}

// pays goes by the batch's size. For one of middling size it does not pay if the PUT is quick and other
// changes, such as leases, use the head row meanwhile.
func (w *aheadWriter) pays(t *table.Table, commits int64, slowPut bool) bool {
	if commits > t.Batching.MaxCommits || t.Batching.WindowMs > 0 {
		return false
	}
	headRowIsShared := t.Revision-w.revision > 1
	return commits >= largeBatch || commits >= smallBatch && (!headRowIsShared || slowPut)
}

// start does, while c is being committed, what would otherwise come between two commits: it removes the entries
// behind c, and claims and writes the batch after c once enough has queued for one. The returned function ends the wait
// for that, and returns the claim or nil.
func (w *aheadWriter) start(ctx context.Context, c *claim, slowPut bool) (awaitNext func() *claim) {
	t := w.gauge.Table()
	writeAhead := w.slot.hasWorker && c.crashes == 0 && w.pays(t, int64(len(c.commits)), slowPut)
	w.revision = t.Revision
	if !writeAhead && c.behind == nil {
		return func() *claim { return nil }
	}
	waiting, stopWaiting := context.WithCancel(ctx)
	var next *claim
	var work sync.WaitGroup
	work.Go(func() {
		// Whatever fails here is tried again, and reported, by the flush itself.
		_ = loop.Guard(w.Log, func() (err error) {
			if err := w.removeBehind(ctx, c); err != nil {
				return err
			}
			if writeAhead && w.awaitQueued(waiting, int64(len(c.commits))*3/2) {
				next, err = w.writeAfter(ctx, c)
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

func (w *aheadWriter) removeBehind(ctx context.Context, c *claim) error {
	if c.behind == nil {
		return nil
	}
	if _, err := w.remove(ctx, c.behind); err != nil {
		return err
	}
	c.behind = nil
	return nil
}

// awaitQueued reports whether the stream has come to hold so many commits before ctx has ended.
func (w *aheadWriter) awaitQueued(ctx context.Context, commits int64) bool {
	for w.Gauges.Status(w.gauge.Table()).Queued < commits {
		if !loop.Sleep(ctx, time.Millisecond) {
			return false
		}
	}
	return true
}

// writeAfter returns nil unless it has claimed the batch after c and written it whole.
func (w *aheadWriter) writeAfter(ctx context.Context, c *claim) (*claim, error) {
	next, err := w.claimAfter(ctx, c.entries[len(c.entries)-1].ID)
	if next == nil || err != nil {
		return nil, err
	}
	t := w.gauge.Table()
	isOneBatch := int64(len(next.commits)) <= t.Batching.MaxCommits && len(affordable(next.commits, t)) == len(next.commits)
	if !isOneBatch || len(next.invalid) > 0 || next.crashes >= redis.SuspectCrashes {
		return nil, nil
	}
	written, err := w.Operation.Write(ctx, w.tableID, next.read, next.commits, 0)
	if err != nil {
		return nil, err
	}
	next.written = &written
	return next, nil
}
