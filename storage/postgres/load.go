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

// wantedRows are the keys of the rows that the changes of one or more tables need.
type wantedRows struct{ paths, verdicts, offsets, jobs, tallies []string }

func (w *wantedRows) add(tableID string, need table.Need) {
	w.paths = append(w.paths, keys(tableID, need.Paths)...)
	w.verdicts = append(w.verdicts, keys(tableID, need.CommitIDs)...)
	w.offsets = append(w.offsets, keys(tableID, need.Sources)...)
	w.jobs = append(w.jobs, need.JobIDs...)
	w.tallies = append(w.tallies, keys(tableID, need.Tallies)...)
}

// queue has each row loaded into the state of its table, if there is one.
func (w *wantedRows) queue(batch *pgx.Batch, stateOf func(tableID string) *table.State) {
	query := func(sql string, keys []string, load func(*table.State, pgx.CollectableRow) error) {
		queueByKeys(batch, sql, keys, func(row pgx.CollectableRow) error {
			// Every one of these rows starts with its key.
			state := stateOf(string(row.RawValues()[0][:table.IDLength]))
			if state == nil {
				return nil
			}
			return load(state, row)
		})
	}
	query(selectFiles, w.paths, loadFile)
	query(`SELECT key, replaced, abandoned FROM removed_files WHERE key = ANY($1)`, w.paths, loadRemoved)
	query(selectVerdicts, w.verdicts, func(s *table.State, row pgx.CollectableRow) error { return scanVerdict(row, s.Verdicts) })
	query(`SELECT `+offsetColumns+` FROM offsets WHERE key = ANY($1)`, w.offsets, loadOffset)
	query(lockJobs, w.jobs, loadJob)
	query(selectTallies, w.tallies, loadTally)
}

const selectFiles = `SELECT ` + lockColumns + ` FROM live_files WHERE key = ANY($1)`

// loadRows sends batch together with the queries for need.
func (tx *Tx) loadRows(ctx context.Context, batch *pgx.Batch, tableID string, need table.Need) error {
	var wanted wantedRows
	wanted.add(tableID, need)
	wanted.queue(batch, func(string) *table.State { return tx.state })
	return tx.send(ctx, "loading a change", batch)
}

// load is loadRows, and then fetches what the loaded rows refer to.
func (tx *Tx) load(ctx context.Context, batch *pgx.Batch, tableID string, need table.Need) error {
	if err := tx.loadRows(ctx, batch, tableID, need); err != nil {
		return err
	}
	if err := tx.allowPauseFor(ctx, int64(len(tx.state.Live)+len(need.Paths))); err != nil {
		return err
	}
	return tx.loadTalliesReferred(ctx)
}

// allowPauseFor gives a change the time to work on so many files.
func (tx *Tx) allowPauseFor(ctx context.Context, files int64) error {
	if files < largeState {
		return nil
	}
	return tx.AllowPause(ctx, 5*time.Second*time.Duration(1+files/largeState))
}

// loadTalliesReferred loads the tallies of the loaded files and jobs.
func (tx *Tx) loadTalliesReferred(ctx context.Context) error {
	missing := map[table.PartitionKey]bool{}
	for _, file := range tx.state.Live {
		if tx.state.Tallies[file.Partition] == nil {
			missing[file.Partition] = true
		}
	}
	for _, job := range tx.state.Jobs {
		if !job.Ended() && tx.state.Tallies[job.Partition] == nil {
			missing[job.Partition] = true
		}
	}
	return tx.loadRows(ctx, &pgx.Batch{}, tx.state.ID, table.Need{Tallies: slices.Collect(maps.Keys(missing))})
}

func loadFile(s *table.State, row pgx.CollectableRow) error {
	file, err := scanLive(row)
	if err == nil {
		s.LoadFile(file)
	}
	return err
}

func loadRemoved(s *table.State, row pgx.CollectableRow) error {
	var key string
	var replaced, abandoned bool
	if err := row.Scan(&key, &replaced, &abandoned); err != nil {
		return err
	}
	why := table.RemovedByUser
	if replaced {
		why = table.RemovedByJob
	} else if abandoned {
		why = table.Abandoned
	}
	s.Removed[trimTableID(key)] = why
	return nil
}

func loadOffset(s *table.State, row pgx.CollectableRow) error {
	offset, err := scanOffset(row)
	s.Offsets[offset.Source] = offset
	return err
}

func loadJob(s *table.State, row pgx.CollectableRow) error {
	job, err := scanJob(row)
	if err == nil {
		s.LoadJob(job)
	}
	return err
}

func loadTally(s *table.State, row pgx.CollectableRow) error {
	tally, err := scanTally(row)
	if err == nil {
		s.LoadTally(tally)
	}
	return err
}
