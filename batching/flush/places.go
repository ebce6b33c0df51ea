package flush

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// workerPool bounds the flushes that go alone. Tables get their places in order of arrival.
type workerPool struct {
	places *semaphore.Weighted
	size   int64
	wanted atomic.Int64
}

// crowded reports whether a table that asks for another turn will have to wait for a worker.
func (p *workerPool) crowded() bool { return p.wanted.Load() > p.size }

// awaitPlace waits for a seat in a round or for a worker, and reports whether the turn may go on.
func (f *flusher) awaitPlace(ctx context.Context) bool {
	mustGoAlone := f.mustGoAlone.Swap(false)
	switch {
	case f.claimFailed:
		// Its shard of Redis may hang, so it keeps nobody waiting until it has read its queue.
	case !mustGoAlone && f.mayShare():
		f.seat = f.sharer.Join()
	default:
		return f.takeWorker(ctx) == nil
	}
	return ctx.Err() == nil
}

// takeWorker waits for one, unless the turn has one.
func (f *flusher) takeWorker(ctx context.Context) error {
	if f.hasWorker {
		return nil
	}
	f.leaveSeat()
	f.workers.wanted.Add(1)
	if err := f.workers.places.Acquire(ctx, 1); err != nil {
		f.workers.wanted.Add(-1)
		return err
	}
	f.hasWorker = true
	return nil
}

func (f *flusher) leavePlace() {
	f.leaveSeat()
	if f.hasWorker {
		f.hasWorker = false
		f.workers.wanted.Add(-1)
		f.workers.places.Release(1)
	}
}

func (f *flusher) leaveSeat() {
	if f.seat != nil {
		f.seat.Leave()
		f.seat = nil
	}
}
