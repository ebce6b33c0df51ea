// Package pressure follows each table's queue and compaction rate, which the throttle decides by. It is not offered to
// other programs.
package pressure

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/plan"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/storage/redis"
)

// Queue is what the gauges ask of Redis.
type Queue interface {
	Depth(ctx context.Context, tableID string) (redis.Depth, error)
}

// Gauges holds a Gauge for each table.
type Gauges struct {
	queue  Queue
	tables *catalog.PerTable[*Gauge]
}

// NewGauges makes the gauges. TableUpdated must be called with every update of the view.
func NewGauges(queue Queue) *Gauges {
	return &Gauges{queue: queue, tables: catalog.NewPerTable(func(t *table.Table) *Gauge { return &Gauge{table: t} })}
}

// TableUpdated follows the view.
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
func (g *Gauges) Status(t *table.Table) plan.Status {
	gauge := g.Of(t.ID)
	if gauge == nil {
		gauge = &Gauge{}
	}
	gauge.mu.Lock()
	defer gauge.mu.Unlock()
	return plan.Status{
		Table: t, Admission: plan.Admit(t, gauge.depth.Files, gauge.compaction.Rate(time.Now())),
		Queued: gauge.depth.Commits, OldestQueued: gauge.depth.Oldest,
	}
}

// Gauge is one table as the throttle sees it.
type Gauge struct {
	mu         sync.Mutex
	table      *table.Table
	depth      redis.Depth
	measuredAt time.Time
	compaction plan.Meter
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
func (g *Gauge) Admission(extraFiles int64) plan.Admission {
	g.mu.Lock()
	defer g.mu.Unlock()
	return plan.Admit(g.table, g.depth.Files+extraFiles, g.compaction.Rate(time.Now()))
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
