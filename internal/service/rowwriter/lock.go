package rowwriter

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	lockLife = 2 * time.Second
	// lockTimeout is how long a Redis that hangs holds up a write.
	lockTimeout = 500 * time.Millisecond
)

var errLocked = errors.New("another replica writes the table's rows")

// writeLocked makes one write under the table's lock, if the table still wants it then.
func (s *Service) writeLocked(ctx context.Context, tableID string, entries int, wants func(*table.Table) bool) error {
	if err := s.Hook.Pass(Started); err != nil {
		return err
	}
	if !s.lock(ctx, tableID, lockLife) {
		return errLocked
	}
	defer s.lock(context.WithoutCancel(ctx), tableID, 0)

	renewing, stop := context.WithCancel(ctx)
	var heartbeat sync.WaitGroup
	defer heartbeat.Wait()
	defer stop()
	heartbeat.Go(func() {
		for loop.Sleep(renewing, lockLife/4) {
			s.lock(ctx, tableID, lockLife)
		}
	})

	readAt := s.Clock.Now()
	if err := s.Cache.Reread(ctx, tableID); err != nil {
		return err
	}
	t := s.Cache.Get(tableID)
	if t == nil || t.Unwritten.From == 0 || !wants(t) {
		return nil
	}
	start := time.Now()
	err := s.writeRange(ctx, t, entries, readAt)
	s.Metrics.RowWrite.Observe(start, err)
	return err
}

// lock reports whether this replica may write. Without Redis any may.
func (s *Service) lock(ctx context.Context, tableID string, life time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	held, err := s.Locks.LockWriter(ctx, tableID, s.Replica, life)
	return held || err != nil
}
