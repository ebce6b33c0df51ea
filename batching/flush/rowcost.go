package flush

import (
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/rowcost"
)

// These bound the files of one batch, all of which a worker holds in memory.
const (
	maxRowFiles  = 2 * txlog.MaxRowPartitions
	maxRowValues = 64 << 20
	maxRowChunks = 100_000
)

// affordableRows cuts a batch before the commit with which its rows would cost too much to write.
func affordableRows(commits []txlog.Commit, t *table.Table) []txlog.Commit {
	if !transact.HasRows(commits) {
		return commits
	}
	cost := rowcost.New(packed.Layout(t.Schema))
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
		err := rowcost.New(layout).Add(c.commits[i].By, c.commits[i].RowParts())
		if fault.Is(err, fault.TooLarge) {
			c.invalid[i] = batch.Invalid{Reason: err, Body: batch.Encode(c.commits[i : i+1])}
		}
	}
}
