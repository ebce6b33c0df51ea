package pgtx

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/judge"
	"github.com/weir/weir/internal/rules/lifecycle"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// This file holds the work on more rows than a change may load at once.

// removedPerPart is the size of the parts in which the files of emptied partitions are logged.
const removedPerPart = 5000

// moveEmptied moves the files that the table $1 held before the version $2 in the partitions $3, and names them "gone".
const moveEmptied = `
	WITH gone AS (DELETE FROM live_files WHERE partition = ANY($3) AND added_version < $2 RETURNING *), ended AS (
		UPDATE vectors SET removed_version = $2 WHERE removed_version IS NULL AND key IN (SELECT key FROM gone)), moved AS (
		INSERT INTO removed_files (key, table_id, partition, size, rows, added_version, removed_version, stats, etag, traits)
		SELECT key, $1, partition, size, rows, added_version, $2, stats, etag, traits FROM gone)`

// flush writes what has been done to files and jobs so far, so that the state can forget them.
func (tx *Tx) flush(ctx context.Context) error {
	w := tx.pending()
	w.saveFiles()
	w.saveDeadPrefixes(tx.state)
	if err := w.saveJobs(); err != nil {
		return err
	}
	if err := tx.send(ctx, "saving part of a change", &tx.writes); err != nil {
		return err
	}
	tx.writes = pgx.Batch{}
	tx.state.ForgetSaved()
	return nil
}

func (tx *Tx) hasUnfinishedRemovals() bool {
	return len(tx.state.Changes.Emptied) > 0 || len(tx.state.Changes.ToCancel) > 0
}

// finishRemovals does what judging has left to storage: it empties partitions, and cancels the jobs that have lost inputs.
func (tx *Tx) finishRemovals(ctx context.Context) error {
	if !tx.hasUnfinishedRemovals() {
		return nil
	}
	changes := &tx.state.Changes
	if err := tx.flush(ctx); err != nil {
		return err
	}
	if err := tx.removeEmptied(ctx); err != nil {
		return err
	}
	if len(changes.ToCancel) > 0 {
		reason := func(job *compaction.Job) string { return changes.ToCancel[job.ID] }
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(changes.ToCancel)), tx.jobsPerPage()) {
			jobs, err := pgpool.Collect(ctx, "loading jobs to cancel", tx.conn, pgrow.ScanJob, pgrow.LockJobs, ids)
			if err != nil {
				return err
			}
			if err := tx.cancel(ctx, jobs, reason); err != nil {
				return err
			}
		}
	}
	var partitions []datafile.PartitionKey
	for _, emptied := range changes.Emptied {
		partitions = append(partitions, emptied.Partitions...)
	}
	if len(partitions) == 0 {
		return nil
	}
	// Their inputs are all gone, so none has to be freed.
	return tx.EachOpenJob(ctx, partitions, func(job *compaction.Job) { lifecycle.Cancel(tx.state, job, "its partition was removed") })
}

// removeEmptied moves the files of emptied partitions within Postgres, and names them in the log entry or in its parts.
func (tx *Tx) removeEmptied(ctx context.Context) error {
	s := tx.state
	var files int64
	for _, emptied := range s.Changes.Emptied {
		files += emptied.Files
	}
	inParts := files > txlog.MaxInlineFiles
	if inParts {
		if err := tx.AllowPause(ctx, time.Minute); err != nil {
			return err
		}
	}
	var batch pgx.Batch
	for _, emptied := range s.Changes.Emptied {
		if inParts {
			tx.queueRemovalInParts(&batch, emptied)
			continue
		}
		batch.Queue(moveEmptied+` SELECT substr(key, 13) FROM gone`, s.ID, s.Version, pgrow.Keys(s.ID, emptied.Partitions)).Query(func(rows pgx.Rows) (err error) {
			effect := s.Changes.Entry.Outcomes.Effect(emptied.Position)
			effect.Removed, err = pgx.AppendRows(effect.Removed, rows, pgx.RowTo[string])
			slices.Sort(effect.Removed)
			return err
		})
	}
	return tx.send(ctx, "emptying partitions", &batch)
}

func (tx *Tx) queueRemovalInParts(batch *pgx.Batch, emptied tablestate.Emptied) {
	s := tx.state
	batch.Queue(moveEmptied+`, parts AS (
			INSERT INTO log_parts (table_id, version, position, part, removed)
			SELECT $1, $2, $4, part, array_agg(substr(key, 13) ORDER BY key)
			FROM (SELECT key, (row_number() OVER (ORDER BY key) - 1) / $5 AS part FROM gone) numbered GROUP BY part
			RETURNING cardinality(removed) AS files)
		SELECT count(*), coalesce(sum(files), 0) FROM parts`,
		s.ID, s.Version, pgrow.Keys(s.ID, emptied.Partitions), emptied.Position, removedPerPart,
	).QueryRow(func(row pgx.Row) error {
		overflow := &s.Changes.Entry.Outcomes.Effect(emptied.Position).Overflow
		return row.Scan(&overflow.Parts, &overflow.Removed)
	})
}

// ApplyPart adds a part to the version that the change has just made of one commit. A rejection is returned apart from
// other errors, and must end the change.
func (tx *Tx) ApplyPart(ctx context.Context, of *txlog.Change, part txlog.Part) (rejection *fault.Error, err error) {
	need := judge.NeedOf([]txlog.Commit{part.AsCommit()})
	need.CommitIDs = nil
	if err := tx.Load(ctx, need); err != nil {
		return nil, err
	}
	number, rejection := judge.ApplyPart(tx.state, of, part)
	if rejection != nil {
		return rejection, nil
	}
	added, err := json.Marshal(part.Added, json.Deterministic(true))
	deletions, deletionsErr := json.Marshal(part.Deletions, json.Deterministic(true))
	if err := cmp.Or(err, deletionsErr); err != nil {
		return nil, fmt.Errorf("encoding a part: %w", err)
	}
	tx.writes.Queue(`INSERT INTO log_parts VALUES ($1, $2, 0, $3, coalesce($4::text[], '{}'), $5, $6)`,
		tx.state.ID, tx.state.Version, number, part.Removed, added, deletions)
	return nil, tx.flush(ctx)
}
