package flush

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/batching/transact"
)

// workerPool bounds the flushes that commit alone. Tables get workers in order of arrival.
type workerPool struct {
	free   *semaphore.Weighted
	size   int64
	wanted atomic.Int64
}

// crowded reports whether a table that asks for another turn will have to wait for a worker.
func (p *workerPool) crowded() bool { return p.wanted.Load() > p.size }

// slot is a turn's right to work: one of the workers, or a slot in a group commit, but never both.
type slot struct {
	workers   *workerPool
	hasWorker bool
	inGroup   *transact.Slot
}

// takeWorker waits for one, unless the turn has one.
func (s *slot) takeWorker(ctx context.Context) error {
	if s.hasWorker {
		return nil
	}
	s.release()
	s.workers.wanted.Add(1)
	if err := s.workers.free.Acquire(ctx, 1); err != nil {
		s.workers.wanted.Add(-1)
		return err
	}
	s.hasWorker = true
	return nil
}

func (s *slot) release() {
	if s.inGroup != nil {
		s.inGroup.Leave()
		s.inGroup = nil
	}
	if s.hasWorker {
		s.hasWorker = false
		s.workers.wanted.Add(-1)
		s.workers.free.Release(1)
	}
}
