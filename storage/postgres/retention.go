package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// ClaimCleaning makes a replica the one that cleans up, unless another is. A life of 0 gives that up.
func (db *DB) ClaimCleaning(ctx context.Context, replica string, life time.Duration) (bool, error) {
	claimed, err := db.exec(ctx, "claiming clean-up", `
		INSERT INTO cleaner VALUES (true, $1, now() + $2::interval)
		ON CONFLICT (only_row) DO UPDATE SET replica = $1, until = excluded.until WHERE cleaner.replica = $1 OR cleaner.until < now()`,
		replica, life)
	return claimed > 0, err
}

// AgedThrough returns the last version, from after up to through, such that all versions since after were committed
// before a time. With published, they must also have been published before it.
//
// Versions that are dated in the future are from before a step of the clock. They are at least as old as the next version
// that is not.
func (db *DB) AgedThrough(ctx context.Context, tableID string, after, through int64, before time.Time, published bool) (version int64, err error) {
	const aged = `(committed_at < $4 AND (NOT $5 OR coalesce(published_at < $4, false)))`
	err = db.pool.QueryRow(ctx, `
		SELECT coalesce((
			SELECT coalesce((
				SELECT CASE WHEN `+aged+` THEN least(version, $3) END FROM log
				WHERE table_id = $1 AND version >= young.version AND greatest(committed_at, published_at) <= clock_timestamp()
				ORDER BY version LIMIT 1), young.version - 1)
			FROM (
				SELECT version FROM log WHERE table_id = $1 AND version > $2 AND version <= $3 AND NOT `+aged+`
				ORDER BY version LIMIT 1) young), $3)`, tableID, after, through, before, published).Scan(&version)
	return version, pgpool.Explain("finding aged versions", err)
}

// Condemned returns paths that were removed up to the oldest version, that no tag keeps, and whose objects may still exist.
func (db *DB) Condemned(ctx context.Context, t *table.Table, limit int) ([]string, error) {
	// No path is both live and removed. Asking anyway means that damaged rows cannot cost a live file.
	return pgpool.Collect(ctx, "finding condemned files", db.pool, pgx.RowTo[string], `
		SELECT substr(key, 13) FROM removed_files r
		WHERE table_id = $1 AND gone_at IS NULL AND removed_version <= $2 AND NOT `+pgrow.IsTagged(4)+`
			AND (SELECT true FROM live_files l WHERE l.key = r.key) IS NULL
			AND (refused_at IS NULL OR refused_at NOT BETWEEN now() - interval '1 hour' AND now())
		ORDER BY removed_version LIMIT $3`, t.ID, t.OldestVersion, limit, pgrow.TagRanges(t))
}

// MarkRefused leaves removed files out of Condemned for an hour.
func (db *DB) MarkRefused(ctx context.Context, tableID string, paths []string) error {
	_, err := db.exec(ctx, "setting files aside", `UPDATE removed_files SET refused_at = now() WHERE key = ANY($1)`, pgrow.Keys(tableID, paths))
	return err
}

// MarkGone notes that the objects of removed files have been deleted.
func (db *DB) MarkGone(ctx context.Context, tableID string, paths []string) error {
	_, err := db.exec(ctx, "marking files as gone", `UPDATE removed_files SET gone_at = now(), stats = NULL WHERE key = ANY($1)`, pgrow.Keys(tableID, paths))
	return err
}

// ForgetGone frees paths whose objects were deleted before a time, and returns how many. An abandoned path stays, as
// its writer may come to commit it at any time.
func (db *DB) ForgetGone(ctx context.Context, tableID string, before time.Time, limit int) (int64, error) {
	return db.exec(ctx, "forgetting deleted files", `
		DELETE FROM removed_files WHERE key = ANY(ARRAY(
			SELECT key FROM removed_files WHERE table_id = $1 AND gone_at < $2 AND NOT abandoned LIMIT $3))`, tableID, before, limit)
}

// ForgetKept is ForgetGone for a table that deletes no objects: it frees condemned paths that were removed before a time.
func (db *DB) ForgetKept(ctx context.Context, t *table.Table, before time.Time, limit int) (int64, error) {
	return db.exec(ctx, "forgetting removed files", `
		DELETE FROM removed_files WHERE key = ANY(ARRAY(
			SELECT key FROM removed_files r WHERE table_id = $1 AND gone_at IS NULL AND removed_version <= $2 AND NOT `+pgrow.IsTagged(5)+`
			ORDER BY removed_version LIMIT $4)) AND removed_at < $3`, t.ID, t.OldestVersion, before, limit, pgrow.TagRanges(t))
}

// DropLogRows deletes what is left of the entries up to a version, and returns how many. The last stays if it says where
// its rows were written, since that version may still be restored.
func (db *DB) DropLogRows(ctx context.Context, tableID string, through int64, limit int) (int64, error) {
	return db.exec(ctx, "dropping trimmed entries", `
		DELETE FROM log WHERE table_id = $1 AND version <= least($2, (SELECT min(version) + $3 - 1 FROM log WHERE table_id = $1))
			AND (version < $2 OR written_in IS NULL)`,
		tableID, through, limit)
}

// Logged returns those of the object keys that the log points to.
func (db *DB) Logged(ctx context.Context, objects []string) ([]string, error) {
	return pgpool.Collect(ctx, "looking up transaction objects", db.pool, pgx.RowTo[string], `SELECT key FROM unnest($1::text[]) AS key WHERE (SELECT true FROM log WHERE object = key COLLATE "C" LIMIT 1)`, objects)
}

// HasVerdictsBefore reports whether any of a table's verdicts is older than a time.
func (db *DB) HasVerdictsBefore(ctx context.Context, tableID string, before time.Time) (has bool, err error) {
	err = db.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM transactions WHERE table_id = $1 AND created_at < $2)`, tableID, before).Scan(&has)
	return has, pgpool.Explain("finding old verdicts", err)
}

// ForgetVerdicts deletes the oldest transactions from before a time with their verdicts, about limit of those at most.
// It returns how many transactions it deleted.
func (db *DB) ForgetVerdicts(ctx context.Context, tableID string, before time.Time, limit int) (forgotten int64, err error) {
	err = db.pool.QueryRow(ctx, `
		WITH oldest AS (
			SELECT key, sum(cardinality(commit_ids)) OVER (ORDER BY created_at ROWS UNBOUNDED PRECEDING) - cardinality(commit_ids) AS ahead
			FROM (SELECT * FROM transactions WHERE table_id = $1 AND created_at < $2 AND $2 < now() ORDER BY created_at LIMIT 500) t
		), gone AS (
			DELETE FROM transactions WHERE key = ANY(ARRAY(SELECT key FROM oldest WHERE ahead < $3)) RETURNING commit_ids
		), verdicts_gone AS (
			DELETE FROM verdicts WHERE key = ANY(ARRAY(SELECT $1 || unnest(commit_ids) FROM gone))
		)
		SELECT count(*) FROM gone`, tableID, before, limit).Scan(&forgotten)
	return forgotten, pgpool.Explain("forgetting verdicts", err)
}

// ForgetHistory deletes ended jobs and dead letters from before a time, and returns how many.
func (db *DB) ForgetHistory(ctx context.Context, tableID string, before time.Time, limit int) (int64, error) {
	jobs, err := db.exec(ctx, "forgetting jobs and dead letters", `
		DELETE FROM jobs WHERE id = ANY(ARRAY(
			SELECT id FROM jobs WHERE id > $1 AND id < $2 AND state IN ('finished', 'cancelled') AND since < $3 LIMIT $4))`,
		tableID, compaction.JobID(tableID, max(0, before.UnixMicro())), before, limit)
	if err != nil {
		return 0, err
	}
	deadLetters, err := db.exec(ctx, "forgetting jobs and dead letters", `
		DELETE FROM dead_letters WHERE key = ANY(ARRAY(
			SELECT key FROM dead_letters WHERE key > $1 AND key < $2 AND created_at < $3 LIMIT $4))`, tableID, pgrow.PrefixEnd(tableID), before, limit)
	return jobs + deadLetters, err
}

// VacuumFiles clears the index entries of removed files, which a listing would otherwise step over until autovacuum came.
func (db *DB) VacuumFiles(ctx context.Context) error {
	_, err := db.exec(ctx, "vacuuming", `VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) live_files`)
	return err
}
