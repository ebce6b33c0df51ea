package jobs

import (
	"context"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/plan"
	"github.com/weir/weir/internal/rules/tablestate"
)

// maxShownJobs bounds the reply to a request for compaction.
const maxShownJobs = 1000

// jobList counts the jobs that a request has planned, and keeps the first.
type jobList struct {
	shown           []*compaction.Job
	planned, inputs int
}

func (l *jobList) add(jobs []*compaction.Job) {
	l.planned += len(jobs)
	for _, job := range jobs {
		l.inputs += len(job.Inputs)
		if len(l.shown) < maxShownJobs && l.inputs <= maxInputs {
			l.shown = append(l.shown, job)
		}
	}
}

// Compact plans jobs for all free files of one partition, or of every partition if partition is nil. It returns the
// first of those jobs.
func (s *Service) Compact(ctx context.Context, t *table.Table, partition datafile.Partition) (shown []*compaction.Job, planned int, err error) {
	var all jobList
	if partition != nil {
		if partition, err = t.NormalizePartition(partition); err != nil {
			return nil, 0, fault.Invalidf("partition %v", err)
		}
		err = s.compact(ctx, t.ID, []datafile.PartitionKey{partition.Key()}, all.add)
	} else {
		err = s.compactAll(ctx, t, all.add)
	}
	if err == nil && t.HasVectors() {
		// A file with deleted rows is worth a job even if it is large, or alone.
		err = s.rewrite(ctx, t, s.DB.AllFiles(ctx, t.ID, t.Version, "", "", filesPerChange), func(f *datafile.Live) bool {
			return f.Vector.Rows > 0 && (partition == nil || f.Partition == partition.Key())
		}, func(*table.Rewriting) {}, all.add)
	}
	return all.shown, all.planned, err
}

func (s *Service) compactAll(ctx context.Context, t *table.Table, planned func([]*compaction.Job)) error {
	for r := (page.Range{Limit: maxPartitions}); ; {
		found, err := s.DB.Partitions(ctx, t.ID, r)
		if err != nil {
			return err
		}
		var keys []datafile.PartitionKey
		for _, counts := range found.Items {
			r.After = string(counts.Key)
			if counts.Free >= 2 {
				keys = append(keys, counts.Key)
			}
		}
		err = s.compact(ctx, t.ID, keys, planned)
		if err != nil || !found.More {
			return err
		}
	}
}

// compact plans the partitions in bounded changes, so that commits get their turns in between.
func (s *Service) compact(ctx context.Context, tableID string, keys []datafile.PartitionKey, planned func([]*compaction.Job)) error {
	for len(keys) > 0 {
		var jobs []*compaction.Job
		_, err := s.Gate.Change(ctx, tableID, tablestate.Need{Partitions: keys}, func(tx Tx) error {
			partitionCounts := make([]*compaction.PartitionCounts, len(keys))
			for i, key := range keys {
				partitionCounts[i] = tx.State().CountsOf(key)
			}
			const wanted = 2 * table.MaxItems
			partitionCounts = withinBudget(partitionCounts, wanted, maxInputs/2)
			keys = keys[len(partitionCounts):]
			free, err := tx.FreeFiles(ctx, partitionCounts, wanted)
			if err != nil {
				return err
			}
			for _, counts := range partitionCounts {
				last := int64(len(free[counts.Key])) < wanted
				jobs = append(jobs, plan.All(tx.State(), free[counts.Key], last)...)
				if !last {
					keys = append(keys, counts.Key)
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
