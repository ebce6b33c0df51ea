// Package jobs coordinates compaction: it plans jobs, leases them to pollers, and ends attempts whose heartbeats or
// progress have stopped. Results do not pass through here; they are commits.
//
// Every step is driven by something durable in Postgres (a partition's PlanAt, a job's DueAt, the head's count of
// queued jobs), so a crash leaves nothing undone and a lost notification only causes a delay.
package jobs

import (
	"context"
	"time"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/support/loop"
)

const (
	sweepInterval  = 500 * time.Millisecond
	plannerWorkers = 4
	// changeTimeout bounds a change to a table, in case its connection hangs.
	changeTimeout = 30 * time.Second
	// maxInputs bounds the files that one change loads and one reply shows.
	maxInputs = 50_000
)

// Service is one replica's part of the coordinator.
type Service struct {
	Deps
	planners *loop.Pool
	board    *board
	// reachableSince is when Weir last became reachable for heartbeats. It belongs to the reaper.
	reachableSince time.Time
}

// New makes the service. Changed must be called with every change that this replica commits.
func New(deps Deps) *Service {
	s := &Service{Deps: deps, board: newBoard()}
	s.planners = loop.NewPool(plannerWorkers, s.planTurn)
	s.Cache.OnUpdate(s.board.tableUpdated)
	return s
}

// Changed starts the planner if a change has left it work.
func (s *Service) Changed(state *tablestate.State) {
	if state.NeedsPlanner() {
		s.planners.Kick(state.ID)
	}
}

// Run works until ctx ends.
func (s *Service) Run(ctx context.Context) {
	loop.Together(ctx, s.planners.Run,
		loop.Periodic(s.Log, "finding partitions to plan", sweepInterval, s.requestPlanning),
		loop.Periodic(s.Log, "expiring leases", sweepInterval, s.reap))
}

// Get returns a job with its table.
func (s *Service) Get(ctx context.Context, id string) (*table.Table, *compaction.Job, error) {
	t, err := s.TableOf(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	job, err := s.DB.Job(ctx, id)
	return t, job, err
}

// List lists a table's jobs, newest first. An empty state stands for all.
func (s *Service) List(ctx context.Context, t *table.Table, state compaction.JobState, r page.Range) (page.Of[*compaction.Job], error) {
	return s.DB.Jobs(ctx, t.ID, state, r)
}

// TableOf returns the table that a job's id names. The job itself need not exist.
func (s *Service) TableOf(ctx context.Context, id string) (*table.Table, error) {
	tableID, ok := compaction.TableOfJob(id)
	if !ok {
		return nil, compaction.NoJob(id)
	}
	t, err := s.Cache.Find(ctx, tableID)
	if t == nil && err == nil {
		return nil, compaction.NoJob(id)
	}
	return t, err
}

// change lets decide change one job, while holding its table's head row.
func (s *Service) change(ctx context.Context, id string, decide func(*tablestate.State, *compaction.Job) error) (*table.Table, *compaction.Job, error) {
	t, err := s.TableOf(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	state, err := s.Gate.Decide(ctx, t.ID, tablestate.Need{JobIDs: []string{id}}, func(state *tablestate.State) error {
		if state.Jobs[id] == nil {
			return compaction.NoJob(id)
		}
		return decide(state, state.Jobs[id])
	})
	if err != nil {
		return nil, nil, err
	}
	return state.Table, state.Jobs[id], nil
}
