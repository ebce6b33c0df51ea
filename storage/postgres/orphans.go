package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// RecordUploads notes distinct paths for which URLs are handed out, so that clean-up finds those never committed.
// A URL runs out by this machine's clock, which may be ahead of Postgres's.
func (db *DB) RecordUploads(ctx context.Context, tableID string, paths []string, life time.Duration) error {
	// Sorted, so that two requests for the same paths cannot deadlock.
	_, err := db.exec(ctx, "recording uploads", `
		INSERT INTO leftovers SELECT DISTINCT key, $2, false, now(), greatest(now(), $4::timestamptz) + $3::interval
		FROM unnest($1::text[]) AS key ORDER BY key
		ON CONFLICT (key) DO UPDATE SET closed_at = excluded.closed_at`, pgrow.Keys(tableID, paths), tableID, life, time.Now())
	return err
}

// RecordRowFiles notes files that Weir has written for rows, and that may never have been committed.
func (db *DB) RecordRowFiles(ctx context.Context, tableID string, paths []string) error {
	_, err := db.exec(ctx, "recording files of rows", pgrow.InsertOrphans, pgrow.Keys(tableID, paths), tableID, true)
	return err
}

// RecordClientFiles notes objects of the catalog's clients, unless they are known already, and returns how many were new.
func (db *DB) RecordClientFiles(ctx context.Context, tableID string, paths []string) (int64, error) {
	return db.exec(ctx, "recording clients' files", `
		INSERT INTO leftovers SELECT wanted, $2, false, 'epoch'::timestamptz, now(), wanted LIKE '%.parquet'
		FROM unnest($1::text[]) AS k, LATERAL (SELECT k COLLATE "C" AS wanted) w
		WHERE (SELECT true FROM live_files WHERE key = wanted) IS NULL AND (SELECT true FROM removed_files WHERE key = wanted) IS NULL
		ORDER BY wanted ON CONFLICT DO NOTHING`, pgrow.Keys(tableID, paths), tableID)
}

// Orphan is an upload's path or a failed attempt's output prefix: a place that may hold objects which were never
// committed. It is open for as long as its writer may still use it.
type Orphan struct {
	Path     string
	IsPrefix bool
	OpenedAt time.Time
}

// Orphans returns those that were closed before a time. Unless paths is set, it returns only prefixes.
func (db *DB) Orphans(ctx context.Context, tableID string, before time.Time, paths bool, limit int) ([]Orphan, error) {
	return pgpool.Collect(ctx, "finding leftovers", db.pool, pgx.RowToStructByPos[Orphan], `
		SELECT substr(key, 13), is_prefix, opened_at FROM leftovers
		WHERE table_id = $1 AND closed_at < $2 AND (is_prefix OR $3) ORDER BY closed_at LIMIT $4`, tableID, before, paths, limit)
}

// PostponeOrphans has orphan files tried again in an hour or later.
func (db *DB) PostponeOrphans(ctx context.Context, tableID string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := db.exec(ctx, "postponing leftovers", `
		UPDATE leftovers SET closed_at = greatest(closed_at, now() + interval '1 hour') WHERE key = ANY($1)`, pgrow.Keys(tableID, paths))
	return err
}

// ForgetOrphans deletes the records of orphan files, unless their paths have been handed out again.
func (db *DB) ForgetOrphans(ctx context.Context, tableID string, paths []string, before time.Time) error {
	_, err := db.exec(ctx, "forgetting leftovers", `DELETE FROM leftovers WHERE key = ANY($1) AND closed_at < $2`, pgrow.Keys(tableID, paths), before)
	return err
}

// ReopenPaths lets abandoned paths be used again, since new files are being written there. It waits until their old objects
// have been gone for a while, so that a slow deletion cannot hit the new ones.
func (db *DB) ReopenPaths(ctx context.Context, t *table.Table, paths []string) error {
	_, err := db.exec(ctx, "reopening paths", `DELETE FROM removed_files WHERE key = ANY($1) AND abandoned AND gone_at < now() - $2::interval`,
		pgrow.Keys(t.ID, paths), min(time.Minute, t.Retention.CommitSeconds.Duration()))
	return err
}

// Recorded returns those of the paths that are live or remembered as removed.
func (db *DB) Recorded(ctx context.Context, tableID string, paths []string) ([]string, error) {
	return pgpool.Collect(ctx, "looking up paths", db.pool, pgx.RowTo[string], `
		SELECT substr(key, 13) FROM live_files WHERE key = ANY($1)
		UNION ALL SELECT substr(key, 13) FROM removed_files WHERE key = ANY($1)`, pgrow.Keys(tableID, paths))
}

// Committed is Recorded without the paths that were abandoned.
func (db *DB) Committed(ctx context.Context, tableID string, paths []string) ([]string, error) {
	return pgpool.Collect(ctx, "looking up paths", db.pool, pgx.RowTo[string], `
		SELECT substr(key, 13) FROM live_files WHERE key = ANY($1)
		UNION ALL SELECT substr(key, 13) FROM removed_files WHERE key = ANY($1) AND removed_version > 0`, pgrow.Keys(tableID, paths))
}
