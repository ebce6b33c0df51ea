// Package pressure follows each table's queue and compaction rate, which the throttle decides by.
package pressure

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/rules/throttle"
	"github.com/weir/weir/storage/redis"
)

// Queue is what the gauges ask of Redis.
type Queue interface {
	Depth(ctx context.Context, tableID string) (redis.Depth, error)
}

// Gauges holds a Gauge for each table.
type Gauges struct {
	queue  Queue
	clock  *pgclock.Clock
	tables *tablecache.PerTable[*Gauge]
}

// NewGauges makes the gauges. TableUpdated must be called with every update of the table cache.
func NewGauges(queue Queue, clock *pgclock.Clock) *Gauges {
	return &Gauges{queue: queue, clock: clock, tables: tablecache.NewPerTable(func(t *table.Table) *Gauge { return &Gauge{table: t, clock: clock} })}
}

// TableUpdated follows the table cache.
func (g *Gauges) TableUpdated(u table.Update) {
	gauge := g.tables.Follow(u)
	if u.New != nil {
		gauge.update(u.New)
	}
}

// Of returns nil for a table that has been deleted.
func (g *Gauges) Of(tableID string) *Gauge { return g.tables.Get(tableID) }

// Measure asks Redis how much a table's queue holds.
func (g *Gauges) Measure(ctx context.Context, tableID string) error {
	depth, err := g.queue.Depth(ctx, tableID)
	if err != nil {
		return err
	}
	g.Record(tableID, depth)
	return nil
}

// Record takes a depth that Redis has just told.
func (g *Gauges) Record(tableID string, depth redis.Depth) {
	gauge := g.Of(tableID)
	if gauge == nil {
		return
	}
	gauge.mu.Lock()
	defer gauge.mu.Unlock()
	gauge.depth = depth
	gauge.measuredAt = time.Now()
}

// Status adds to a table its queue and its throttle, as last seen.
func (g *Gauges) Status(t *table.Table) throttle.Status {
	gauge := g.Of(t.ID)
	if gauge == nil {
		gauge = &Gauge{}
	}
	gauge.mu.Lock()
	defer gauge.mu.Unlock()
	return throttle.Status{
		Table: t, Admission: throttle.Admit(t, gauge.depth.Files, gauge.compaction.Rate(time.Now())),
		Queued: gauge.depth.Commits, OldestQueued: gauge.depth.Oldest, OldestUnwritten: t.Unwritten.Age(g.clock.Now()),
	}
}

// Gauge is one table as the throttle sees it.
type Gauge struct {
	clock *pgclock.Clock

	mu         sync.Mutex
	table      *table.Table
	depth      redis.Depth
	measuredAt time.Time
	compaction throttle.Meter
}

func (g *Gauge) update(t *table.Table) {
	g.mu.Lock()
	defer g.mu.Unlock()
	merged := t.Compacted - g.table.Compacted
	if merged > 0 {
		g.compaction.Add(merged, time.Now())
	}
	g.table = t
}

// Table is the newest copy of the table.
func (g *Gauge) Table() *table.Table {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.table
}

// Admission is the throttle's decision if extraFiles were queued too.
func (g *Gauge) Admission(extraFiles int64) throttle.Admission {
	g.mu.Lock()
	defer g.mu.Unlock()
	return throttle.Admit(g.table, g.depth.Files+extraFiles, g.compaction.Rate(time.Now()))
}

// RowsRefusal is why the table takes no packed rows now, or nil.
func (g *Gauge) RowsRefusal() *fault.Error {
	return g.Admission(0).RowsRefusal(g.Table(), g.clock.Now())
}

// Depth is the queue's, as last seen.
func (g *Gauge) Depth() redis.Depth {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.depth
}

// Age is how long ago the queue was measured.
func (g *Gauge) Age() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.measuredAt)
}
