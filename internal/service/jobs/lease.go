package jobs

import (
	"context"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
)

// MaxLeased is the most jobs that one poll may ask for.
const MaxLeased = 1000

// Poll is a compactor's request for work. An empty TableID stands for any table.
type Poll struct {
	Worker, Group, TableID string
	Max                    int64
	table.Abilities
	// May says which tables the compactor may serve.
	May func(tableName string) bool
}

// Grant is some jobs of one table, leased together.
type Grant struct {
	Table *table.Table
	Jobs  []*compaction.Job
}

// Lease waits for jobs until the deadline, and leases them. If ctx ends meanwhile, it undoes the leases and returns
// none.
func (s *Service) Lease(ctx context.Context, poll Poll, deadline <-chan struct{}) ([]Grant, error) {
	p := &poller{filter: filter{poll.Group, poll.TableID}, may: poll.May, can: poll.Abilities, max: poll.Max, matched: make(chan reservation, 1)}
	select {
	case <-deadline:
		// A poll that will not wait must see a job that another replica has only just planned.
		if err := s.Cache.Refresh(ctx); err != nil {
			return nil, err
		}
	default:
	}
	var grants []Grant
	for inputs := 0; p.max > 0 && inputs < maxInputs/2 && ctx.Err() == nil; {
		r, ok := s.board.reserve(p, len(grants) == 0)
		if !ok && len(grants) == 0 {
			r, ok = s.park(ctx, p, deadline)
		}
		if !ok {
			break
		}
		grant, err := s.grant(ctx, r, poll)
		s.board.release(r)
		if err != nil && !fault.Is(err, fault.TableNotFound) {
			if len(grants) > 0 {
				break
			}
			return nil, err
		}
		if len(grant.Jobs) > 0 {
			grants = append(grants, grant)
			p.max -= int64(len(grant.Jobs))
		}
		for _, job := range grant.Jobs {
			inputs += len(job.Inputs)
		}
	}
	if ctx.Err() != nil {
		s.revoke(ctx, grants, lifecycle.Ungrant)
		return nil, nil
	}
	return grants, nil
}

// park waits until the board matches the poller with jobs, the deadline passes or ctx ends.
func (s *Service) park(ctx context.Context, p *poller, deadline <-chan struct{}) (reservation, bool) {
	s.Metrics.ParkedPolls.Inc()
	defer s.Metrics.ParkedPolls.Dec()
	select {
	case r := <-p.matched:
		return r, true
	case <-deadline:
	case <-ctx.Done():
	}
	s.board.leave(p)
	return reservation{}, false
}

// grant leases the jobs of a reservation. It finishes even if the poller disconnects, so that the caller knows which
// leases to undo.
func (s *Service) grant(ctx context.Context, r reservation, poll Poll) (Grant, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	var jobs []*compaction.Job
	state, err := s.Gate.Change(ctx, r.from.tableID, tablestate.Need{}, func(tx Tx) (err error) {
		if !poll.Meet(tx.State().Needs()) {
			return nil
		}
		limit := min(r.jobs, maxInputs/tx.State().Compaction.MaxFiles)
		jobs, err = tx.NextJobs(ctx, r.from.group, int(limit))
		if len(jobs) == 0 && err == nil {
			// The head counts queued jobs that do not exist, which only an outside change to the rows can cause. Drop
			// the count, or pollers would retry it in a tight loop.
			delete(tx.State().QueuedJobs, r.from.group)
		}
		for _, job := range jobs {
			s.Metrics.PickupSeconds.Observe(tx.State().Now.Sub(job.Since).Seconds())
			s.Metrics.Leases.WithLabelValues(job.Group).Inc()
			lifecycle.Grant(tx.State(), job, poll.Worker, ident.RandomHex(32))
		}
		return err
	})
	if err != nil {
		return Grant{}, err
	}
	return Grant{Table: state.Table, Jobs: jobs}, nil
}

// Release queues jobs again whose lease reply could not be delivered. That does not count as a failed attempt.
func (s *Service) Release(ctx context.Context, grants []Grant) {
	s.revoke(ctx, grants, func(state *tablestate.State, job *compaction.Job) {
		lifecycle.EndAttempt(state, job, compaction.AttemptReleased, "the poller had gone")
	})
}

// revoke calls undo for each of the granted jobs that is still leased under the same token.
func (s *Service) revoke(ctx context.Context, grants []Grant, undo func(*tablestate.State, *compaction.Job)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	for _, grant := range grants {
		var need tablestate.Need
		for _, job := range grant.Jobs {
			need.JobIDs = append(need.JobIDs, job.ID)
		}
		// If this fails, the leases expire.
		_, _ = s.Gate.Decide(ctx, grant.Table.ID, need, func(state *tablestate.State) error {
			for _, granted := range grant.Jobs {
				job := state.Jobs[granted.ID]
				if job != nil && job.LeasedWith(granted.Token) {
					undo(state, job)
				}
			}
			return nil
		})
	}
}
