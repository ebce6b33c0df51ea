// Package batching is the commit path: intake into a table's stream, the worker pool that flushes it, the commit
// operation, and waiting for verdicts. It is not offered to other programs.
//
// What must hold:
//
//   - a request registers for its verdicts before its commits are queued, so it misses none;
//   - once a commit may be queued, its answer is its verdict, accepted, or unavailable;
//   - an entry leaves the stream only after all its commits have been judged, so a crash at any step means a replay,
//     and a replay meets the verdicts of the first run.
package batching

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/plan"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/tracing"
	"github.com/weir/weir/storage/postgres"
	"github.com/weir/weir/storage/redis"
)

const (
	maxBatchBytes = 8 << 20
	// sweepInterval is how soon a queue is found that nobody was told of, as after a restart.
	sweepInterval = time.Second
	// recheckInterval is how soon a waiting request finds a verdict that it was not told of.
	recheckInterval = time.Second
	lookupWorkers   = 4
)

// The steps of the commit path, for Options.Checkpoint.
const (
	Queued    = "queued"
	Claimed   = "claimed"
	Written   = "written"
	Committed = "committed"
	Removed   = "removed"
)

// Options configure the commit path.
type Options struct {
	// Workers is how many tables are flushed at once.
	Workers int
	// Queue bounds each table's stream. Commits that add no user's files may exceed it by a quarter.
	Queue redis.Bound
	// Remote, if set, runs the commit operation for the workers.
	Remote *Remote
	// Follow, if set, adds to a worker's change once its batch is judged. Should that fail, the batch goes on without.
	Follow     func(context.Context, *postgres.Tx) error
	Tracer     *tracing.Tracer
	Checkpoint loop.Checkpoint
}

// Service is one replica's part of the commit path.
type Service struct {
	catalog *catalog.Catalog
	metrics *metrics.Metrics
	options Options
	// Each pool's keys are table ids.
	intakes, flushes, lookups *loop.Pool
	recent                    recent

	mu    sync.RWMutex
	lanes map[string]*lane
}

// New makes the service. The catalog must not have loaded any table yet.
func New(tables *catalog.Catalog, m *metrics.Metrics, options Options) *Service {
	s := &Service{catalog: tables, metrics: m, options: options, lanes: map[string]*lane{}}
	s.intakes = loop.NewPool(math.MaxInt32, s.onLane(s.intakeTurn))
	s.flushes = loop.NewPool(options.Workers, s.onLane(s.flushTurn))
	s.lookups = loop.NewPool(lookupWorkers, s.onLane(s.lookupTurn))
	tables.OnUpdate(s.tableUpdated)
	return s
}

// Run works until ctx ends, and then finishes the flushes in hand.
func (s *Service) Run(ctx context.Context) {
	var work sync.WaitGroup
	for _, pool := range []*loop.Pool{s.intakes, s.flushes, s.lookups} {
		work.Go(func() { pool.Run(ctx) })
	}
	work.Go(func() { loop.Every(ctx, s.catalog.Log, "reading queues from Redis", sweepInterval, nil, s.sweep) })
	work.Go(func() { loop.Every(ctx, s.catalog.Log, "rechecking verdicts", recheckInterval, nil, s.recheck) })
	work.Wait()
}

func (s *Service) onLane(turn func(context.Context, *lane) bool) func(context.Context, string) bool {
	return func(ctx context.Context, tableID string) (again bool) {
		if l := s.lane(tableID); l != nil {
			// Guard logs a panic. The sweeps bring the table back.
			_ = loop.Guard(s.catalog.Log, func() error { again = turn(ctx, l); return nil })
		}
		return again
	}
}

// lane returns nil for a table that has been deleted.
func (s *Service) lane(tableID string) *lane {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.lanes[tableID]
}

func (s *Service) allLanes() []*lane {
	s.mu.RLock()
	defer s.mu.RUnlock()
	lanes := make([]*lane, 0, len(s.lanes))
	for _, l := range s.lanes {
		lanes = append(lanes, l)
	}
	return lanes
}

func (s *Service) tableUpdated(u catalog.Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case u.Old == nil:
		s.lanes[u.New.ID] = newLane(u.New)
	case u.New == nil:
		close(s.lanes[u.Old.ID].deleted)
		delete(s.lanes, u.Old.ID)
	default:
		l := s.lanes[u.New.ID]
		if holding := l.update(u.New); holding {
			s.intakes.Kick(l.id)
		}
		if u.Foreign && l.waiting.any() {
			s.lookups.Kick(l.id)
		}
	}
}

// sweep starts a flush for every queue that holds anything.
func (s *Service) sweep(ctx context.Context) error {
	s.recent.forget(time.Now().Add(-sweepInterval))
	lanes := s.allLanes()
	ids := make([]string, len(lanes))
	for i, l := range lanes {
		ids[i] = l.id
	}
	waiting, err := s.catalog.Redis.Waiting(ctx, ids)
	busy := map[string]bool{}
	for _, id := range waiting {
		busy[id] = true
		s.flushes.Kick(id)
	}
	if err != nil {
		return err
	}
	for _, l := range lanes {
		if !busy[l.id] {
			l.measured(redis.Depth{})
			s.catalog.Report(ctx, l.id, flushing, nil)
		}
	}
	return nil
}

// Status adds the queue and the throttle to a table. If Redis does not answer, the queue is as last seen.
func (s *Service) Status(ctx context.Context, t *table.Table) (metrics.TableStatus, error) {
	depth, err := s.catalog.Redis.Depth(ctx, t.ID)
	if l := s.lane(t.ID); l != nil && err == nil {
		l.measured(depth)
	}
	return s.LastStatus(t), err
}

// LastStatus is Status without asking Redis.
func (s *Service) LastStatus(t *table.Table) metrics.TableStatus {
	if l := s.lane(t.ID); l != nil {
		return l.status(t)
	}
	return metrics.TableStatus{Table: t, Admission: plan.Admit(t, 0, 0)}
}
