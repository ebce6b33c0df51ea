package flush

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/redis"
)

const (
	// retryPause follows a failed flush.
	retryPause = 250 * time.Millisecond
	// finishTimeout is how long the flush in hand may go on once the replica is stopping.
	finishTimeout = 3 * time.Second
)

// flusher flushes one table. Only the table's turn uses it, and none of it needs to survive the process.
type flusher struct {
	*Deps
	turns   *loop.Pool
	workers *workerPool
	sharer  *transact.Sharer
	recent  *recent
	tableID string
	gauge   *pressure.Gauge

	// endShare takes the turn out of the work that a suspect commit waits for.
	endShare func()
	// A turn has a worker or a seat in a round, not both.
	hasWorker bool
	seat      *transact.Seat
	// mustGoAlone is set when this replica queues a commit that no round can take.
	mustGoAlone atomic.Bool
	claimFailed bool
	// claim is carried from turn to turn, since one entry may hold several batches.
	claim *claim
	// spare is the object of a batch whose commit has met an outage.
	spare *transact.Written
	// stoppedAt is set while commit after commit fails.
	stoppedAt *txlog.Commit
	// failures counts the flushes that have failed in a row; none is tried before notBefore.
	failures  int
	notBefore time.Time
	// revision is the table's as the last batch began. slowPut is set if that batch took longer to write than to commit.
	revision int64
	slowPut  bool
	// rowsWaitSince is the table's RowsAt, if the stream starts with rows that wait for their window.
	rowsWaitSince time.Time
	windowEnd     loop.Alarm
}

// turn flushes one batch.
func (f *flusher) turn(ctx context.Context) (again bool) {
	if time.Now().Before(f.notBefore) {
		return false // a timer will kick the table
	}
	endShare, err := f.Solo.Share(ctx)
	if err != nil {
		return false
	}
	f.endShare = endShare
	defer endShare()
	defer f.leavePlace()
	if !f.awaitPlace(ctx) {
		return false
	}
	work, cancel := loop.WithGrace(ctx, finishTimeout)
	defer cancel()
	stopShowingLife := f.showLife(work)
	idle := false
	err = loop.Guard(f.Log, func() (err error) {
		if f.claim == nil {
			f.claim, err = f.claimAfter(work, "")
			f.claimFailed = err != nil
		}
		idle = f.claim == nil
		if idle || err != nil {
			return err
		}
		again, err = f.flushBatch(work)
		return err
	})
	stopShowingLife()
	f.leavePlace()
	if err != nil {
		f.retryLater()
	}
	if err != nil || ctx.Err() != nil {
		_ = f.unlock(work) // another replica may do better; if this fails too, the lock runs out
	}
	if err != nil || !idle {
		f.Health.Report(ctx, f.tableID, table.FlushWork, err)
	}
	return again && err == nil
}

func (f *flusher) retryLater() {
	f.claim = nil
	f.failures++
	f.notBefore = time.Now().Add(retryPause)
	time.AfterFunc(retryPause, func() { f.turns.Kick(f.tableID) })
}

// flushBatch flushes the claim's next batch, and reports whether more is left.
func (f *flusher) flushBatch(ctx context.Context) (again bool, err error) {
	c := f.claim
	awaitNext := f.workAhead(ctx, c)
	err = f.judgeNext(ctx, c)
	next := awaitNext()
	if err != nil {
		return false, err
	}
	f.failures = 0
	if !c.finished() {
		// A batch must never be committed before all that was queued ahead of it, so next is dropped.
		return true, f.renew(ctx, c)
	}
	f.claim = next
	judged := slices.Concat(c.behind, c.entries)
	if next != nil && !f.workers.crowded() {
		// The next turn starts at once and removes them. Any longer, and they would count against the throttle.
		next.behind = judged
		return true, nil
	}
	f.turns.ForgetKicks(f.tableID) // the reply tells of all that was appended before them
	more, err := f.remove(ctx, judged)
	return more || next != nil, err
}

// remove takes judged entries out of the stream, and reports whether it holds more.
func (f *flusher) remove(ctx context.Context, entries []redis.Entry) (more bool, err error) {
	depth, err := f.Stream.Remove(ctx, f.tableID, f.Replica, entries)
	if err != nil {
		return false, err
	}
	f.Gauges.Record(f.tableID, depth)
	return depth.Entries > 0, f.Hook.Pass(Removed)
}
