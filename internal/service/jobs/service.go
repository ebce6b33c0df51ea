// Package jobs coordinates compaction: it plans jobs, leases them to pollers, and ends attempts that have gone quiet.
// Results do not pass through here; they are commits. It is not offered to other programs.
//
// Every step is driven by something durable in Postgres (a partition's "plan at" mark, a job's due time, the head's
// count of queued jobs), so a crash strands nothing and a lost hint only costs a wait.
package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/service/catalog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/storage/postgres"
)

const (
	sweepInterval  = 500 * time.Millisecond
	plannerWorkers = 4
	// changeTimeout gives up on a connection that has gone silent.
	changeTimeout = 30 * time.Second
	// maxInputs bounds the files that one change loads and one reply shows.
	maxInputs = 50_000
)

// Service is one replica's part of the coordinator.
type Service struct {
	catalog  *catalog.Catalog
	metrics  *metrics.Metrics
	planners *loop.Pool
	board    *board
	// calmSince is when Weir last became reachable for heartbeats. It belongs to the reaper.
	calmSince time.Time
}

// New makes the service. The catalog must not have loaded any table yet.
func New(tables *catalog.Catalog, m *metrics.Metrics) *Service {
	s := &Service{catalog: tables, metrics: m, board: newBoard()}
	s.planners = loop.NewPool(plannerWorkers, s.planTurn)
	tables.OnUpdate(s.board.tableUpdated)
	return s
}

// Committed starts the planner if a change has left it work.
func (s *Service) Committed(state *table.State) {
	if state.NeedsPlanner() {
		s.planners.Kick(state.ID)
	}
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var work sync.WaitGroup
	work.Go(func() { s.planners.Run(ctx) })
	work.Go(func() { loop.Every(ctx, s.catalog.Log, "finding partitions to plan", sweepInterval, nil, s.sweep) })
	work.Go(func() { loop.Every(ctx, s.catalog.Log, "expiring leases", sweepInterval, nil, s.reap) })
	work.Wait()
}

// Get returns a job with its table.
func (s *Service) Get(ctx context.Context, id string) (*table.Table, *table.Job, error) {
	t, err := s.TableOf(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	job, err := s.catalog.DB.Job(ctx, id)
	return t, job, err
}

// TableOf returns the table that a job's id names. The job itself need not exist.
func (s *Service) TableOf(ctx context.Context, id string) (*table.Table, error) {
	tableID, ok := table.TableOfJob(id)
	if !ok {
		return nil, table.NoJob(id)
	}
	t, err := s.catalog.ByID(ctx, tableID)
	if t == nil && err == nil {
		return nil, table.NoJob(id)
	}
	return t, err
}

// change applies a decision to one job.
func (s *Service) change(ctx context.Context, id string, decide func(*table.State, *table.Job) error) (*table.Table, *table.Job, error) {
	t, err := s.TableOf(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	state, err := s.catalog.Change(ctx, t.ID, table.Need{JobIDs: []string{id}}, func(tx *postgres.Tx) error {
		if tx.Jobs[id] == nil {
			return table.NoJob(id)
		}
		return decide(tx.State, tx.Jobs[id])
	})
	if err != nil {
		return nil, nil, err
	}
	return state.Table, state.Jobs[id], nil
}
