package jobs

import (
	"context"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/plan"
	"github.com/weir/weir/internal/core/table"
)

// maxShownJobs bounds the reply to a request for compaction.
const maxShownJobs = 1000

// Compact plans jobs for all free files of one partition, or of every partition if partition is nil. It returns the
// first of those jobs.
func (s *Service) Compact(ctx context.Context, t *table.Table, partition table.Partition) (shown []*table.Job, planned int, err error) {
	inputs := 0
	show := func(jobs []*table.Job) {
		planned += len(jobs)
		for _, job := range jobs {
			inputs += len(job.Inputs)
			if len(shown) < maxShownJobs && inputs <= maxInputs {
				shown = append(shown, job)
			}
		}
	}
	if partition != nil {
		if partition, err = t.NormalizePartition(partition); err != nil {
			return nil, 0, fault.Invalidf("partition %v", err)
		}
		err = s.compact(ctx, t.ID, []table.PartitionKey{partition.Key()}, show)
		return shown, planned, err
	}
	for r := (page.Range{Limit: maxPartitions}); ; {
		found, err := s.DB.Partitions(ctx, t.ID, r)
		if err != nil {
			return nil, 0, err
		}
		var keys []table.PartitionKey
		for _, tally := range found.Items {
			r.After = string(tally.Key)
			if tally.Free >= 2 {
				keys = append(keys, tally.Key)
			}
		}
		err = s.compact(ctx, t.ID, keys, show)
		if err != nil || !found.More {
			return shown, planned, err
		}
	}
}

// compact plans the partitions in bounded changes, so that commits get their turns in between.
func (s *Service) compact(ctx context.Context, tableID string, keys []table.PartitionKey, planned func([]*table.Job)) error {
	for len(keys) > 0 {
		var jobs []*table.Job
		_, err := s.Gate.Change(ctx, tableID, table.Need{Tallies: keys}, func(tx Tx) error {
			tallies := make([]*table.Tally, len(keys))
			for i, key := range keys {
				tallies[i] = tx.State().Tally(key)
			}
			const wanted = 2 * table.MaxItems
			tallies = withinBudget(tallies, wanted, maxInputs/2)
			keys = keys[len(tallies):]
			free, err := tx.FreeFiles(ctx, tallies, wanted)
			if err != nil {
				return err
			}
			for _, tally := range tallies {
				last := int64(len(free[tally.Key])) < wanted
				jobs = append(jobs, plan.All(tx.State(), free[tally.Key], last)...)
				if !last {
					keys = append(keys, tally.Key)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		planned(jobs)
	}
	return nil
}
