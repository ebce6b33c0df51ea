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

const selectFiles = `SELECT ` + lockColumns + ` FROM live_files WHERE key = ANY($1)`

// load sends batch together with the queries for need, and then fetches what the loaded rows refer to.
func (tx *Tx) load(ctx context.Context, batch *pgx.Batch, tableID string, need table.Need) error {
	paths := keys(tableID, need.Paths)
	queueByKeys(batch, selectFiles, paths, tx.loadFile)
	queueByKeys(batch, `SELECT key, replaced FROM removed_files WHERE key = ANY($1)`, paths, tx.loadRemoved)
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
	return tx.loadTalliesReferred(ctx)
}

// loadTalliesReferred loads the tallies of the loaded files and jobs.
func (tx *Tx) loadTalliesReferred(ctx context.Context) error {
	missing := map[table.PartitionKey]bool{}
	for _, file := range tx.State.Live {
		if tx.State.Tallies[file.Partition] == nil {
			missing[file.Partition] = true
		}
	}
	for _, job := range tx.State.Jobs {
		if !job.Ended() && tx.State.Tallies[job.Partition] == nil {
			missing[job.Partition] = true
		}
	}
	var batch pgx.Batch
	queueByKeys(&batch, selectTallies, keys(tx.State.ID, slices.Collect(maps.Keys(missing))), tx.loadTally)
	return tx.send(ctx, "loading partitions", &batch)
}

func (tx *Tx) loadFile(row pgx.CollectableRow) error {
	file, err := scanLive(row)
	if err == nil {
		tx.State.LoadFile(file)
	}
	return err
}

func (tx *Tx) loadRemoved(row pgx.CollectableRow) error {
	var key string
	var replaced bool
	if err := row.Scan(&key, &replaced); err != nil {
		return err
	}
	tx.State.Removed[trimTableID(key)] = true
	tx.State.Replaced[trimTableID(key)] = replaced
	return nil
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
