package jobs

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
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
	for _, t := range s.Cache.All() {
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
		_, err := s.Gate.Change(limited, tableID, tablestate.Need{}, func(tx Tx) error {
			marked, err := tx.PartitionsToPlan(limited, maxPartitions)
			if err != nil {
				return err
			}
			partitionCounts := withinBudget(marked, plan.Wanted(&tx.State().Compaction), maxInputs/2)
			again = len(partitionCounts) < len(marked) || len(marked) == maxPartitions
			return planPartitions(limited, tx, partitionCounts)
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
	slices.SortFunc(marked, func(a, b *compaction.PartitionCounts) int { return cmp.Compare(a.Key, b.Key) })
	tx.State().Settle() // the throttle decides the kind of job
	return planPartitions(ctx, tx, withinBudget(marked, plan.Wanted(&tx.State().Compaction), maxFilesWithin))
}

func planPartitions(ctx context.Context, tx PlanTx, partitionCounts []*compaction.PartitionCounts) error {
	partitionCounts = slices.DeleteFunc(slices.Clone(partitionCounts), func(p *compaction.PartitionCounts) bool {
		until, paused := plan.PausedUntil(tx.State(), p.Key)
		if paused {
			tx.State().CountsOf(p.Key).PlanAt = until
		}
		return paused
	})
	open := slices.DeleteFunc(slices.Clone(partitionCounts), func(p *compaction.PartitionCounts) bool { return !tx.State().CanPlan(p) })
	free, err := tx.FreeFiles(ctx, open, plan.Wanted(&tx.State().Compaction))
	if err != nil {
		return err
	}
	for _, counts := range partitionCounts {
		plan.Partition(tx.State(), counts, free[counts.Key])
	}
	return nil
}

// withinBudget returns as many of the first partitions as can be read within a budget of files, when up to wanted files
// are read from each. It returns at least one.
func withinBudget(partitionCounts []*compaction.PartitionCounts, wanted, budget int64) []*compaction.PartitionCounts {
	var files int64
	for i, counts := range partitionCounts {
		files += min(counts.Free, wanted)
		if files > budget && i > 0 {
			return partitionCounts[:i]
		}
	}
	return partitionCounts
}
