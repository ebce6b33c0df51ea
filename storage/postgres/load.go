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
	each(batch, `SELECT `+lockColumns+` FROM live_files WHERE key = ANY($1)`, paths, tx.loadFile)
	each(batch, `SELECT `+lockColumns+` FROM live_files WHERE partition = ANY($1)`, keys(tableID, need.Contents), tx.loadFile)
	each(batch, `SELECT key FROM removed_files WHERE key = ANY($1)`, paths, tx.loadRemoved)
	each(batch, selectVerdicts, keys(tableID, need.CommitIDs), func(row pgx.CollectableRow) error { return scanVerdict(row, tx.Verdicts) })
	each(batch, `SELECT key, value FROM offsets WHERE key = ANY($1)`, keys(tableID, need.Sources), tx.loadOffset)
	each(batch, lockJobs, need.JobIDs, tx.loadJob)
	each(batch, selectTallies, keys(tableID, need.Tallies), tx.loadTally)
	if err := tx.send(ctx, batch); err != nil {
		return err
	}
	if size := len(tx.Live) + len(need.Paths); size > largeState {
		if err := tx.Patient(ctx, 5*time.Second*time.Duration(1+size/largeState)); err != nil {
			return err
		}
	}
	return tx.loadReferred(ctx)
}

// loadReferred loads the jobs and tallies of the loaded files and jobs.
func (tx *Tx) loadReferred(ctx context.Context) error {
	jobs, tallies := map[string]bool{}, map[table.PartitionKey]bool{}
	for _, file := range tx.Live {
		if file.Job != "" && tx.Jobs[file.Job] == nil {
			jobs[file.Job] = true
		}
		if tx.Tallies[file.Partition] == nil {
			tallies[file.Partition] = true
		}
	}
	var batch pgx.Batch
	each(&batch, lockJobs, slices.Collect(maps.Keys(jobs)), tx.loadJob)
	each(&batch, selectTallies, keys(tx.ID, slices.Collect(maps.Keys(tallies))), tx.loadTally)
	return tx.send(ctx, &batch)
}

func (tx *Tx) loadFile(row pgx.CollectableRow) error {
	file, err := scanLive(row)
	if err == nil && tx.Live[file.Path] == nil {
		tx.Live[file.Path] = file
	}
	return err
}

func (tx *Tx) loadRemoved(row pgx.CollectableRow) error {
	key, err := pgx.RowTo[string](row)
	if err == nil {
		tx.Removed[unkey(key)] = true
	}
	return err
}

func (tx *Tx) loadOffset(row pgx.CollectableRow) error {
	offset, err := scanOffset(row)
	tx.Offsets[offset.Source] = offset.Offset
	return err
}

func (tx *Tx) loadJob(row pgx.CollectableRow) error {
	job, err := scanJob(row)
	if err == nil && tx.Jobs[job.ID] == nil {
		tx.LoadJob(job)
	}
	return err
}

func (tx *Tx) loadTally(row pgx.CollectableRow) error {
	tally, err := scanTally(row)
	if err == nil && tx.Tallies[tally.Key] == nil {
		tx.Tallies[tally.Key] = tally
	}
	return err
}
