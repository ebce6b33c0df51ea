package compaction

import (
	"time"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/table"
)

// MaxWaitingJobs bounds a partition's queued jobs, so that a backlog makes a few large jobs instead of many small ones.
const MaxWaitingJobs = 2

// PartitionCounts is the running count of one partition.
type PartitionCounts struct {
	Key                datafile.PartitionKey
	Files, Rows, Bytes int64
	// Small counts the files that await compaction: under half of targetBytes, and neither quarantined nor held.
	Small int64
	// Free counts those of the small files that are in no job.
	Free int64
	// Waiting and Running count queued and leased jobs.
	Waiting, Running int64
	// HeldThrough is the newest version whose files a stage holds back from compaction.
	HeldThrough int64
	// PlanAt is when the planner must next look at the partition, or zero for never.
	PlanAt time.Time
}

// Backlog is the partition's share of the table's backlog.
func (p *PartitionCounts) Backlog(c *table.Compaction) int64 {
	if p.Small < c.MinFiles {
		return 0
	}
	return p.Small
}
