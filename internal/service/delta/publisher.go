// Package delta publishes each table that has a schema as a Delta table. It is not offered to other programs.
//
// What must hold:
//   - A tick is saved in Postgres before its first PUT, and its bytes follow from that record and the log alone. So
//     whoever writes a Delta version or a checkpoint, however late, writes the same bytes.
//   - Every save is a compare-and-set. A replica's hold on a table only saves duplicate work.
//   - Versions are written in order, and PublishedVersion rises only after the last, so clean-up spares what they name.
//   - Only what lies before a recorded checkpoint is deleted. Readers start from the newest checkpoint that they list,
//     so a late PUT of a trimmed version or of an old _last_checkpoint misleads none, and its sender then undoes it.
//
// The lock order is a table's head row, then its row in delta_logs.
package delta

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
)

// The steps of a pass, for a loop.Checkpoint. An error at Started keeps a publisher from doing anything.
const (
	Started           = "delta: started"
	Recorded          = "delta: tick recorded"
	VersionWritten    = "delta: version written"
	Published         = "delta: tick published"
	CheckpointWritten = "delta: checkpoint written"
	HintWritten       = "delta: hint written"
	Trimmed           = "delta: trimmed"
)

const (
	publishing   = "publishing"
	tickInterval = time.Second
	workers      = 8
	// A pass may take passTimeout, and for a checkpoint's sake timeoutPerFile more.
	passTimeout    = 2 * time.Minute
	timeoutPerFile = time.Millisecond
)

// Publisher keeps the Delta logs of all tables.
type Publisher struct {
	catalog    *catalog.Catalog
	metrics    *metrics.Metrics
	checkpoint loop.Checkpoint

	mu    sync.Mutex
	notes map[string]note
}

// note is what this replica remembers of its last pass over a table, so that an idle one costs no queries.
type note struct {
	seen outline
	// wakeAt, on Postgres's clock, is when work is due even if the table does not change.
	wakeAt time.Time
	// suspect is set while a PUT of this replica may have landed late.
	suspect bool
}

// outline is all of a table that can give the publisher work.
type outline struct {
	version   int64
	columns   int
	retention table.Retention
}

func outlineOf(t *table.Table) outline { return outline{t.Version, len(t.Schema), t.Retention} }

// New makes a publisher. checkpoint may be nil.
func New(tables *catalog.Catalog, m *metrics.Metrics, checkpoint loop.Checkpoint) *Publisher {
	return &Publisher{catalog: tables, metrics: m, checkpoint: checkpoint, notes: map[string]note{}}
}

// Run publishes until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	pool := loop.NewPool(workers, p.turn)
	var running sync.WaitGroup
	running.Go(func() { pool.Run(ctx) })
	loop.Every(ctx, p.catalog.Log, publishing, tickInterval, nil, func(context.Context) error {
		for _, id := range p.tablesDue() {
			pool.Kick(id)
		}
		return nil
	})
	running.Wait()
}

func (p *Publisher) tablesDue() (ids []string) {
	tables, now := p.catalog.All(), p.catalog.Clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := make(map[string]note, len(p.notes))
	for _, t := range tables {
		if t.Schema == nil {
			continue
		}
		n := p.notes[t.ID]
		if kept[t.ID] = n; n.seen != outlineOf(t) || !now.Before(n.wakeAt) || t.Failing(publishing) {
			ids = append(ids, t.ID)
		}
	}
	p.notes = kept
	return ids
}

func (p *Publisher) turn(ctx context.Context, tableID string) (again bool) {
	t, _ := p.catalog.Watch(tableID)
	if t == nil {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, passTimeout+time.Duration(t.Files)*timeoutPerFile)
	defer cancel()
	err := loop.Guard(p.catalog.Log, func() (err error) {
		again, err = p.publish(limited, tableID)
		return err
	})
	// Leaving a table to another replica says nothing about that one's troubles.
	if !errors.Is(err, errTaken) {
		p.catalog.Report(ctx, tableID, publishing, err)
	}
	return again
}

// Publish makes one pass over a table: a tick, a checkpoint and a step of trimming, each if it is due. It does nothing
// while another replica holds the table. again reports that a bound cut the pass short.
func (p *Publisher) Publish(ctx context.Context, tableID string) (again bool, err error) {
	if again, err = p.publish(ctx, tableID); errors.Is(err, errTaken) {
		return false, nil
	}
	return again, err
}

func (p *Publisher) publish(ctx context.Context, tableID string) (again bool, err error) {
	if err := p.checkpoint.Pass(Started); err != nil {
		return false, err
	}
	p.mu.Lock()
	n := note{suspect: p.notes[tableID].suspect}
	p.mu.Unlock()

	start := time.Now()
	s, err := p.open(ctx, tableID)
	if err == nil && s.table.Schema != nil {
		s.suspect = n.suspect
		again, err = s.run(ctx)
		if n.suspect = s.suspect; err == nil && !n.suspect {
			n.seen, n.wakeAt = outlineOf(s.table), s.dueAt(s.table)
		}
	}
	if !errors.Is(err, errTaken) && (err != nil || s.worked) {
		p.metrics.Publish.Observe(start, err)
	}

	p.mu.Lock()
	p.notes[tableID] = n
	p.mu.Unlock()
	return again && err == nil, err
}
