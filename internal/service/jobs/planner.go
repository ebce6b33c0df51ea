package jobs

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/core/plan"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/loop"
)

const (
	// workPlanning names this work in a table's WorkErrors.
	workPlanning = "planning"
	// maxPartitions bounds the partitions of one planning turn.
	maxPartitions = 1000
	// These bound PlanWithin, which writers wait for.
	maxPartitionsWithin, maxFilesWithin = 50, 5000
)

// requestPlanning starts the planner on each table that has a partition due for planning, or whose planning last
// failed.
func (s *Service) requestPlanning(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	ids, err := s.DB.TablesToPlan(ctx)
	for _, t := range s.View.All() {
		if t.Failing(workPlanning) {
			ids = append(ids, t.ID)
		}
	}
	for _, id := range ids {
		s.planners.Kick(id)
	}
	return err
}

// planTurn plans some of the partitions whose PlanAt time has come.
func (s *Service) planTurn(ctx context.Context, tableID string) (again bool) {
	limited, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	err := loop.Guard(s.Log, func() error {
		_, err := s.Gate.Change(limited, tableID, table.Need{}, func(tx Tx) error {
			marked, err := tx.TalliesToPlan(limited, maxPartitions)
			if err != nil {
				return err
			}
			tallies := withinBudget(marked, plan.Wanted(&tx.State().Compaction), maxInputs/2)
			again = len(tallies) < len(marked) || len(marked) == maxPartitions
			return planPartitions(limited, tx, tallies)
		})
		return err
	})
	s.Health.Report(ctx, tableID, workPlanning, err)
	return again && err == nil
}

// PlanWithin plans the partitions that a batch has just made due, in the batch's own transaction. That saves locking
// the head row again, and lets a new file be inserted with its job already set. Partitions that it leaves stay due for
// planTurn.
func PlanWithin(ctx context.Context, tx PlanTx) error {
	marked := tx.State().Marked()
	if len(marked) == 0 || len(marked) > maxPartitionsWithin || tx.State().Changes.FreeFilesChanged || tx.State().Failing(workPlanning) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	slices.SortFunc(marked, func(a, b *table.Tally) int { return cmp.Compare(a.Key, b.Key) })
	tx.State().Settle() // the throttle decides the kind of job
	return planPartitions(ctx, tx, withinBudget(marked, plan.Wanted(&tx.State().Compaction), maxFilesWithin))
}

func planPartitions(ctx context.Context, tx PlanTx, tallies []*table.Tally) error {
	tallies = slices.DeleteFunc(slices.Clone(tallies), func(p *table.Tally) bool {
		until, paused := tx.State().PausedUntil(p.Key)
		if paused {
			tx.State().Tally(p.Key).PlanAt = until
		}
		return paused
	})
	open := slices.DeleteFunc(slices.Clone(tallies), func(p *table.Tally) bool { return !tx.State().CanPlan(p) })
	free, err := tx.FreeFiles(ctx, open, plan.Wanted(&tx.State().Compaction))
	if err != nil {
		return err
	}
	for _, tally := range tallies {
		plan.Partition(tx.State(), tally, free[tally.Key])
	}
	return nil
}

// withinBudget returns as many of the first partitions as can be read within a budget of files, when up to wanted files
// are read from each. It returns at least one.
func withinBudget(tallies []*table.Tally, wanted, budget int64) []*table.Tally {
	var files int64
	for i, tally := range tallies {
		files += min(tally.Free, wanted)
		if files > budget && i > 0 {
			return tallies[:i]
		}
	}
	return tallies
}
