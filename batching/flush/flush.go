package flush

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// retryPause follows a failed flush.
	retryPause = 250 * time.Millisecond
	// finishTimeout is how long the flush in hand may go on once the replica is stopping.
	finishTimeout = 3 * time.Second
)

// queue is what all parts of a table's flusher work with.
type queue struct {
	*Deps
	tableID string
	gauge   *pressure.Gauge
	slot    slot
}

// flusher flushes one table, a batch in each turn. Only that turn uses it, and none of it needs to survive the process.
type flusher struct {
	*queue
	reader    *reader
	committer committer
	blamer    blamer
	ahead     aheadWriter
	groups    *transact.GroupCommitter

	// claim is carried from turn to turn, since one entry may hold several batches.
	claim       *claim
	claimFailed bool
	// notBefore puts off the next try after a failure.
	notBefore time.Time
	// needsWorker is set when this replica queues a commit that no group commit can take.
	needsWorker atomic.Bool
	// leaveSolo gives up the turn's share of Deps.Solo.
	leaveSolo func()
}

// turn flushes one batch.
func (f *flusher) turn(ctx context.Context) (again bool) {
	if time.Now().Before(f.notBefore) {
		return false // a timer will kick the table
	}
	leaveSolo, err := f.Solo.Share(ctx)
	if err != nil {
		return false
	}
	f.leaveSolo = leaveSolo
	defer leaveSolo()
	defer f.slot.release()
	if !f.awaitSlot(ctx) {
		return false
	}
	work, cancel := loop.WithGrace(ctx, finishTimeout)
	defer cancel()
	stopHeartbeat := f.reader.heartbeat(work)
	idle := false
	err = loop.Guard(f.Log, func() (err error) {
		if f.claim == nil {
			f.claim, err = f.reader.claimFirst(work)
			f.claimFailed = err != nil
		}
		idle = f.claim == nil
		if idle || err != nil {
			return err
		}
		again, err = f.flushBatch(work)
		return err
	})
	stopHeartbeat()
	f.slot.release()
	if err != nil {
		f.retryLater()
	}
	if err != nil || ctx.Err() != nil {
		_ = f.reader.unlock(work) // another replica may do better; if this fails too, the lock runs out
	}
	if err != nil || !idle {
		f.Health.Report(ctx, f.tableID, table.FlushWork, err)
	}
	return again && err == nil
}

// awaitSlot waits for a slot in a group commit or for a worker, and reports whether the turn may go on.
func (f *flusher) awaitSlot(ctx context.Context) bool {
	needsWorker := f.needsWorker.Swap(false)
	switch {
	case f.claimFailed:
		// Its shard of Redis may hang, so it keeps nobody waiting until it has read its queue.
	case !needsWorker && f.mayGroup():
		f.slot.inGroup = f.groups.Join()
	default:
		return f.slot.takeWorker(ctx) == nil
	}
	return ctx.Err() == nil
}

// mayGroup reports whether the turn may join a group commit. The commit URL takes one table at a time.
func (f *flusher) mayGroup() bool {
	return f.claim == nil && f.committer.failures == 0 && f.Remote == nil && isSmall(f.gauge.Table(), f.gauge.Depth())
}

func (f *flusher) retryLater() {
	f.claim = nil
	f.committer.failures++
	f.notBefore = time.Now().Add(retryPause)
	time.AfterFunc(retryPause, func() { f.reader.turns.Kick(f.tableID) })
}

// flushBatch flushes the claim's next batch, and reports whether more is left.
func (f *flusher) flushBatch(ctx context.Context) (again bool, err error) {
	c := f.claim
	awaitNext := f.ahead.start(ctx, c, f.committer.slowPut)
	err = f.judgeNext(ctx, c)
	next := awaitNext()
	if err != nil {
		return false, err
	}
	f.committer.failures = 0
	if !c.finished() {
		// A batch must never be committed before all that was queued ahead of it, so next is dropped.
		return true, f.reader.renew(ctx, c)
	}
	f.claim = next
	judged := slices.Concat(c.behind, c.entries)
	if next != nil && !f.slot.workers.crowded() {
		// The next turn starts at once and removes them. Any longer, and they would count against the throttle.
		next.behind = judged
		return true, nil
	}
	f.reader.turns.ForgetKicks(f.tableID) // the reply to remove covers every entry that they were for
	more, err := f.reader.remove(ctx, judged)
	return more || next != nil, err
}
