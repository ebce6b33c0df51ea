package batching

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/plan"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/redis"
)

// lane is what a replica keeps in memory for one table. None of it needs to survive.
type lane struct {
	id      string
	deleted chan struct{}
	waiting waiters
	// These are set while a timer is due to try the held offers again, and to end the batching window.
	retrying, windowing atomic.Bool
	heldBytes           atomic.Int64
	// flush belongs to the table's flush turn.
	flush flushState

	mu    sync.Mutex
	table *table.Table
	// offers wait for the intake turn, oldest first. That includes those that the throttle holds.
	offers     []*offer
	depth      redis.Depth
	measuredAt time.Time
	compaction plan.Meter
}

func newLane(t *table.Table) *lane {
	return &lane{id: t.ID, table: t, deleted: make(chan struct{})}
}

// update takes a newer copy of the table, and reports whether any offer may be waiting for one.
func (l *lane) update(t *table.Table) (holding bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if merged := t.Compacted - l.table.Compacted; merged > 0 {
		l.compaction.Add(merged, time.Now())
	}
	l.table = t
	return len(l.offers) > 0
}

func (l *lane) current() *table.Table {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.table
}

func (l *lane) measured(depth redis.Depth) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.depth, l.measuredAt = depth, time.Now()
}

// admission is the throttle's decision if extraFiles were queued too, and the age of the depth that it rests on.
func (l *lane) admission(extraFiles int64) (plan.Admission, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	return plan.Admit(l.table, l.depth.Files+extraFiles, l.compaction.Rate(now)), now.Sub(l.measuredAt)
}

func (l *lane) status(t *table.Table) metrics.TableStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	return metrics.TableStatus{
		Table: t, Admission: plan.Admit(t, l.depth.Files, l.compaction.Rate(time.Now())),
		Queued: l.depth.Commits, OldestQueued: l.depth.Oldest,
	}
}

func (l *lane) add(o *offer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offers = append(l.offers, o)
}

func (l *lane) takeOffers() []*offer {
	l.mu.Lock()
	defer l.mu.Unlock()
	offers := l.offers
	l.offers = nil
	return offers
}

// putBack returns held offers to the front.
func (l *lane) putBack(held []*offer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offers = append(held, l.offers...)
}
