package postgres

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/table"
)

// largeState is a number of files that may take a busy machine over a second to judge.
const largeState = 20_000

// load sends batch together with the queries for need, and then fetches what the loaded rows refer to.
func (tx *Tx) load(ctx context.Context, batch *pgx.Batch, tableID string, need table.Need) error {
	paths := keys(tableID, need.Paths)
	queueByKeys(batch, `SELECT `+lockColumns+` FROM live_files WHERE key = ANY($1)`, paths, tx.loadFile)
	queueByKeys(batch, `SELECT `+lockColumns+` FROM live_files WHERE partition = ANY($1)`, keys(tableID, need.Contents), tx.loadFile)
	queueByKeys(batch, `SELECT key FROM removed_files WHERE key = ANY($1)`, paths, tx.loadRemoved)
	queueByKeys(batch, selectVerdicts, keys(tableID, need.CommitIDs), func(row pgx.CollectableRow) error { return scanVerdict(row, tx.State.Verdicts) })
	queueByKeys(batch, `SELECT key, value FROM offsets WHERE key = ANY($1)`, keys(tableID, need.Sources), tx.loadOffset)
	queueByKeys(batch, lockJobs, need.JobIDs, tx.loadJob)
	queueByKeys(batch, selectTallies, keys(tableID, need.Tallies), tx.loadTally)
	if err := tx.send(ctx, "loading a change", batch); err != nil {
		return err
	}
	size := len(tx.State.Live) + len(need.Paths)
	if size > largeState {
		if err := tx.AllowPause(ctx, 5*time.Second*time.Duration(1+size/largeState)); err != nil {
			return err
		}
	}
	return tx.loadReferred(ctx)
}

// loadReferred loads the jobs and tallies of the loaded files and jobs.
func (tx *Tx) loadReferred(ctx context.Context) error {
	jobs := map[string]bool{}
	tallies := map[table.PartitionKey]bool{}
	for _, file := range tx.State.Live {
		if file.Job != "" && tx.State.Jobs[file.Job] == nil {
			jobs[file.Job] = true
		}
		if tx.State.Tallies[file.Partition] == nil {
			tallies[file.Partition] = true
		}
	}
	var batch pgx.Batch
	queueByKeys(&batch, lockJobs, slices.Collect(maps.Keys(jobs)), tx.loadJob)
	queueByKeys(&batch, selectTallies, keys(tx.State.ID, slices.Collect(maps.Keys(tallies))), tx.loadTally)
	return tx.send(ctx, "loading jobs and partitions", &batch)
}

func (tx *Tx) loadFile(row pgx.CollectableRow) error {
	file, err := scanLive(row)
	if err == nil {
		tx.State.LoadFile(file)
	}
	return err
}

func (tx *Tx) loadRemoved(row pgx.CollectableRow) error {
	key, err := pgx.RowTo[string](row)
	if err == nil {
		tx.State.Removed[trimTableID(key)] = true
	}
	return err
}

func (tx *Tx) loadOffset(row pgx.CollectableRow) error {
	offset, err := scanOffset(row)
	tx.State.Offsets[offset.Source] = offset.Offset
	return err
}

func (tx *Tx) loadJob(row pgx.CollectableRow) error {
	job, err := scanJob(row)
	if err == nil {
		tx.State.LoadJob(job)
	}
	return err
}

func (tx *Tx) loadTally(row pgx.CollectableRow) error {
	tally, err := scanTally(row)
	if err == nil {
		tx.State.LoadTally(tally)
	}
	return err
}
