package flush

import (
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/core/batch"
	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/packed"
	"github.com/weir/weir/internal/core/table"
)

// These bound the files of one batch, all of which a worker holds in memory.
const (
	maxRowFiles  = 2 * table.MaxRowPartitions
	maxRowValues = 64 << 20
	maxRowChunks = 100_000
)

// affordableRows cuts a batch before the commit with which its rows would cost too much to write.
func affordableRows(commits []table.Commit, t *table.Table) []table.Commit {
	if !transact.HasRows(commits) {
		return commits
	}
	cost := table.NewRowCost(packed.Layout(t.Schema))
	for i := range commits {
		err := cost.Add(commits[i].By, commits[i].RowParts())
		if err != nil || cost.Files() > maxRowFiles || cost.Values > maxRowValues || cost.Chunks > maxRowChunks {
			return commits[:max(i, 1)]
		}
	}
	return commits
}

// markOversizedRows marks the commits whose rows intake would refuse. An older release may have queued them.
func (c *claim) markOversizedRows(t *table.Table) {
	if !transact.HasRows(c.commits) {
		return
	}
	layout := packed.Layout(t.Schema)
	for i := range c.commits {
		err := table.NewRowCost(layout).Add(c.commits[i].By, c.commits[i].RowParts())
		if fault.Is(err, fault.TooLarge) {
			c.unfit[i] = batch.Unfit{Reason: err, Body: batch.Encode(c.commits[i : i+1])}
		}
	}
}
