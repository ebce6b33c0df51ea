package pgtx

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// largeState is a number of files that may take a busy machine over a second to judge.
const largeState = 20_000

// wantedRows are the keys of the rows that the changes of one or more tables need.
type wantedRows struct{ paths, verdicts, offsets, jobs, partitionCounts []string }

func (w *wantedRows) add(tableID string, need tablestate.Need) {
	w.paths = append(w.paths, pgrow.Keys(tableID, need.Paths)...)
	w.verdicts = append(w.verdicts, pgrow.Keys(tableID, need.CommitIDs)...)
	w.offsets = append(w.offsets, pgrow.Keys(tableID, need.Sources)...)
	w.jobs = append(w.jobs, need.JobIDs...)
	w.partitionCounts = append(w.partitionCounts, pgrow.Keys(tableID, need.Partitions)...)
}

// queue has each row loaded into the state of its table, if there is one.
func (w *wantedRows) queue(batch *pgx.Batch, stateOf func(tableID string) *tablestate.State) {
	query := func(sql string, keys []string, load func(*tablestate.State, pgx.CollectableRow) error) {
		pgrow.QueueByKeys(batch, sql, keys, func(row pgx.CollectableRow) error {
			// Every one of these rows starts with its key.
			state := stateOf(string(row.RawValues()[0][:ident.IDLength]))
			if state == nil {
				return nil
			}
			return load(state, row)
		})
	}
	query(selectFiles, w.paths, loadFile)
	query(`SELECT key, replaced, abandoned FROM removed_files WHERE key = ANY($1)`, w.paths, loadRemoved)
	query(pgrow.SelectVerdicts, w.verdicts, func(s *tablestate.State, row pgx.CollectableRow) error { return pgrow.ScanVerdict(row, s.Verdicts) })
	query(`SELECT `+pgrow.OffsetColumns+` FROM offsets WHERE key = ANY($1)`, w.offsets, loadOffset)
	query(pgrow.LockJobs, w.jobs, loadJob)
	query(pgrow.SelectPartitions, w.partitionCounts, loadCounts)
}

const selectFiles = `SELECT ` + pgrow.LockColumns + ` FROM live_files WHERE key = ANY($1)`

// loadRows sends batch together with the queries for need.
func (tx *Tx) loadRows(ctx context.Context, batch *pgx.Batch, tableID string, need tablestate.Need) error {
	var wanted wantedRows
	wanted.add(tableID, need)
	wanted.queue(batch, func(string) *tablestate.State { return tx.state })
	return tx.send(ctx, "loading a change", batch)
}

// load is loadRows, and then fetches what the loaded rows refer to.
func (tx *Tx) load(ctx context.Context, batch *pgx.Batch, tableID string, need tablestate.Need) error {
	if err := tx.loadRows(ctx, batch, tableID, need); err != nil {
		return err
	}
	if err := tx.allowPauseFor(ctx, int64(len(tx.state.Live)+len(need.Paths))); err != nil {
		return err
	}
	if err := tx.loadVectors(ctx, maps.Values(tx.state.Live)); err != nil {
		return err
	}
	if need.OtherSpecs && tx.state.Respecified() {
		_, err := tx.AllPartitions(ctx, nil)
		if err != nil {
			return err
		}
	}
	return tx.loadReferredPartitions(ctx)
}

// Load adds what need names to the state.
func (tx *Tx) Load(ctx context.Context, need tablestate.Need) error {
	return tx.load(ctx, &pgx.Batch{}, tx.state.ID, need)
}

// allowPauseFor gives a change the time to work on so many files.
func (tx *Tx) allowPauseFor(ctx context.Context, files int64) error {
	if files < largeState {
		return nil
	}
	return tx.AllowPause(ctx, 5*time.Second*time.Duration(1+files/largeState))
}

// loadReferredPartitions loads the partition counts of the loaded files and jobs.
func (tx *Tx) loadReferredPartitions(ctx context.Context) error {
	missing := map[datafile.PartitionKey]bool{}
	for _, file := range tx.state.Live {
		if tx.state.Counts[file.Partition] == nil {
			missing[file.Partition] = true
		}
	}
	for _, job := range tx.state.Jobs {
		if !job.Ended() && tx.state.Counts[job.Partition] == nil {
			missing[job.Partition] = true
		}
	}
	return tx.loadRows(ctx, &pgx.Batch{}, tx.state.ID, tablestate.Need{Partitions: slices.Collect(maps.Keys(missing))})
}

func loadFile(s *tablestate.State, row pgx.CollectableRow) error {
	file, err := pgrow.ScanLive(row)
	if err == nil {
		s.LoadFile(file)
	}
	return err
}

func loadRemoved(s *tablestate.State, row pgx.CollectableRow) error {
	var key string
	var replaced, abandoned bool
	if err := row.Scan(&key, &replaced, &abandoned); err != nil {
		return err
	}
	why := tablestate.RemovedByUser
	if replaced {
		why = tablestate.RemovedByJob
	} else if abandoned {
		why = tablestate.Abandoned
	}
	s.Removed[pgrow.TrimTableID(key)] = why
	return nil
}

func loadOffset(s *tablestate.State, row pgx.CollectableRow) error {
	offset, err := pgrow.ScanOffset(row)
	s.Offsets[offset.Source] = offset
	return err
}

func loadJob(s *tablestate.State, row pgx.CollectableRow) error {
	job, err := pgrow.ScanJob(row)
	if err == nil {
		s.LoadJob(job)
	}
	return err
}

func loadCounts(s *tablestate.State, row pgx.CollectableRow) error {
	counts, err := pgrow.ScanCounts(row)
	if err == nil {
		s.LoadCounts(counts)
	}
	return err
}
