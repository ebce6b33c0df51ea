package flush

import (
	"context"
	"time"

	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/storage/redis"
)

// renew keeps the flush lock through a claim of many batches.
func (r *reader) renew(ctx context.Context, c *claim) error {
	if time.Since(c.renewedAt) < redis.LockLife/4 {
		return nil
	}
	c.renewedAt = time.Now()
	return r.Stream.Renew(ctx, r.tableID, r.Replica, redis.LockLife)
}

// heartbeat keeps a slow flush from counting as a crash. It does not renew the lock, since another replica may be faster.
func (r *reader) heartbeat(ctx context.Context) (stop func()) {
	const interval = redis.LockLife / 4
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(interval, func() {
		for alive := true; alive; alive = loop.Sleep(ctx, interval) {
			_ = r.Stream.ShowLife(ctx, r.tableID, r.Replica) // one miss does no harm
		}
	})
	return func() {
		timer.Stop()
		cancel()
	}
}

// unlock also works while the replica is stopping, which would otherwise count as a crash.
func (r *reader) unlock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return r.Stream.Renew(ctx, r.tableID, r.Replica, 0)
}
