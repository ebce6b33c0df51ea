package flush

import (
	"context"

	"github.com/weir/weir/internal/format/batch"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// A write takes whole versions, and holds their files in memory. So these bound the files that one batch's rows could make.
const maxRowFiles, maxRowChunks = 10_000, 100_000

// affordableRows cuts a batch before the commit with which its rows could make too many files, and before one that needs its
// rows written.
func affordableRows(t *table.Table, commits []txlog.Commit) []txlog.Commit {
	var files, chunks int64
	for i := range commits {
		if commits[i].Rows != nil {
			files += commits[i].Rows.Files
			chunks += commits[i].Rows.Chunks
		}
		if i > 0 && (files > maxRowFiles || chunks > maxRowChunks || files > 0 && commits[i].NeedsRowsWritten(t)) {
			return commits[:i]
		}
	}
	return commits
}

// checkRows marks as invalid the commits of a decoded entry whose rows are damaged, or over limits that an older release did not have.
func (r *reader) checkRows(ctx context.Context, commits []txlog.Commit, invalid map[int]batch.Invalid) error {
	for i := range commits {
		sent := commits[i].Rows
		if sent == nil || len(commits[i].Add) > 0 {
			continue
		}
		// Another replica may have changed the table's shape a moment ago.
		if !r.gauge.Table().Knows(sent.SchemaID, sent.SpecID) {
			if err := r.Cache.Reread(ctx, r.tableID); err != nil {
				return err
			}
		}
		cost, err := rows.CheckRuns(r.gauge.Table(), sent)
		if err != nil {
			invalid[i] = batch.Invalid{Reason: err, Body: batch.EncodeEntry(commits[i : i+1])}
			continue
		}
		sent.Files, sent.Chunks = cost.Files, cost.Chunks
	}
	return nil
}
