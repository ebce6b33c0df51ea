package flush

import (
	"context"
	"time"

	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/redis"
)

// This file keeps a table's flush lock, and the signs of life that go with it.

func (f *flusher) renew(ctx context.Context, c *claim) error {
	if time.Since(c.renewedAt) < redis.LockLife/4 {
		return nil
	}
	c.renewedAt = time.Now()
	return f.Stream.Renew(ctx, f.tableID, f.Replica, redis.LockLife)
}

// showLife keeps a slow flush from counting as a death. It does not keep the lock: another replica may do better.
func (f *flusher) showLife(ctx context.Context) (stop func()) {
	const interval = redis.LockLife / 4
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(interval, func() {
		for alive := true; alive; alive = loop.Sleep(ctx, interval) {
			_ = f.Stream.ShowLife(ctx, f.tableID, f.Replica) // one miss does no harm
		}
	})
	return func() {
		timer.Stop()
		cancel()
	}
}

// unlock also works while the replica is stopping, which would otherwise count as its death.
func (f *flusher) unlock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return f.Stream.Renew(ctx, f.tableID, f.Replica, 0)
}
