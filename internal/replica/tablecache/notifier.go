package tablecache

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/loop"
)

// sendTimeout bounds the delay that a notification adds to a reply.
const sendTimeout = 250 * time.Millisecond

// Channel carries notifications between replicas.
type Channel interface {
	Announce(ctx context.Context, replica string, tableIDs []string) error
	Listen(ctx context.Context, replica string, changed func(tableIDs []string))
}

// Notifier tells the other replicas which tables have changed, and reloads those that they tell of. A notification that cannot be
// sent or followed is dropped, since the table cache's sweep covers it and reports the outage.
type Notifier struct {
	channel          Channel
	cache            *Cache
	replica          string
	unsent, received *loop.Set
}

// NewNotifier makes the notifier of one replica.
func NewNotifier(channel Channel, cache *Cache, replica string) *Notifier {
	return &Notifier{channel: channel, cache: cache, replica: replica, unsent: loop.NewSet(), received: loop.NewSet()}
}

// Run sends and follows notifications until ctx ends.
func (h *Notifier) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { h.channel.Listen(ctx, h.replica, func(ids []string) { h.received.Add(ids...) }) })
	loops.Go(func() { h.received.Drain(ctx, func(ids []string) { _ = h.cache.reload(ctx, ids) }) })
	loops.Go(func() { h.unsent.Drain(ctx, func(ids []string) { _ = h.channel.Announce(ctx, h.replica, ids) }) })
	loops.Wait()
}

// SendNow sends a notification before it returns, so that a client's next request finds every replica up to date.
func (h *Notifier) SendNow(ctx context.Context, tableID string) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	_ = h.channel.Announce(ctx, h.replica, []string{tableID})
}

// Changed has a notification sent soon for a change that this replica has made.
func (h *Notifier) Changed(state *tablestate.State) { h.unsent.Add(state.ID) }
