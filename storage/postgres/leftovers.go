package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/table"
)

func (w writes) saveDeadPrefixes(s *table.State) {
	if len(s.Changes.DeadPrefixes) > 0 {
		w.Queue(`INSERT INTO leftovers SELECT unnest($1::text[]), $2, true, $3, $3 ON CONFLICT DO NOTHING`,
			keys(s.ID, s.Changes.DeadPrefixes), s.ID, s.Now)
	}
}

// RecordUploads notes distinct paths for which URLs are handed out, so that clean-up finds those never committed.
func (db *DB) RecordUploads(ctx context.Context, tableID string, paths []string, life time.Duration) error {
	// Sorted, so that two requests for the same paths cannot deadlock.
	_, err := db.exec(ctx, "recording uploads", `
		INSERT INTO leftovers SELECT DISTINCT key, $2, false, now(), now() + $3::interval FROM unnest($1::text[]) AS key ORDER BY key
		ON CONFLICT (key) DO UPDATE SET closed_at = excluded.closed_at`, keys(tableID, paths), tableID, life)
	return err
}

const insertLeftovers = `
	INSERT INTO leftovers SELECT DISTINCT key, $2, false, 'epoch'::timestamptz, now(), $3::boolean FROM unnest($1::text[]) AS key ORDER BY key
	ON CONFLICT (key) DO UPDATE SET closed_at = excluded.closed_at`

func (w writes) saveLeftovers(s *table.State) {
	if len(s.Changes.Leftovers) > 0 {
		w.Queue(insertLeftovers, keys(s.ID, s.Changes.Leftovers), s.ID, false)
	}
}

// RecordRowFiles notes files that Weir has written for rows, and that may never have been committed.
func (db *DB) RecordRowFiles(ctx context.Context, tableID string, paths []string) error {
	_, err := db.exec(ctx, "recording files of rows", insertLeftovers, keys(tableID, paths), tableID, true)
	return err
}

// Leftover is an upload's path or a failed attempt's output prefix: a place that may hold objects which were never
// committed. It is open for as long as its writer may still use it.
type Leftover struct {
	Path     string
	IsPrefix bool
	OpenedAt time.Time
}

// Leftovers returns those that were closed before a time. Unless paths is set, it returns only prefixes.
func (db *DB) Leftovers(ctx context.Context, tableID string, before time.Time, paths bool, limit int) ([]Leftover, error) {
	return collect(ctx, "finding leftovers", db.pool, pgx.RowToStructByPos[Leftover], `
		SELECT substr(key, 13), is_prefix, opened_at FROM leftovers
		WHERE table_id = $1 AND closed_at < $2 AND (is_prefix OR $3) ORDER BY closed_at LIMIT $4`, tableID, before, paths, limit)
}

// PostponeLeftovers has leftovers tried again in an hour or later.
func (db *DB) PostponeLeftovers(ctx context.Context, tableID string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := db.exec(ctx, "postponing leftovers", `
		UPDATE leftovers SET closed_at = greatest(closed_at, now() + interval '1 hour') WHERE key = ANY($1)`, keys(tableID, paths))
	return err
}

// ForgetLeftovers deletes the records of leftovers, unless their paths have been handed out again.
func (db *DB) ForgetLeftovers(ctx context.Context, tableID string, paths []string, before time.Time) error {
	_, err := db.exec(ctx, "forgetting leftovers", `DELETE FROM leftovers WHERE key = ANY($1) AND closed_at < $2`, keys(tableID, paths), before)
	return err
}

// CondemnLeftovers records paths as removed before any version, unless they have been handed out again. From then on
// no commit can add them, and they are deleted like any removed file.
func (tx *Tx) CondemnLeftovers(paths []string, before time.Time) {
	tx.writes.Queue(`
		WITH condemned AS (DELETE FROM leftovers WHERE key = ANY($1) AND closed_at < $2 RETURNING key, is_data)
		INSERT INTO removed_files (key, table_id, partition, size, rows, added_version, removed_version, abandoned)
		SELECT key, $3, $3, 0, 0, 0, 0, is_data FROM condemned`, keys(tx.state.ID, paths), before, tx.state.ID)
}

// ReopenPaths lets abandoned paths be used again, since new files are being written there. It waits until their old objects
// have been gone for a while, so that a slow deletion cannot hit the new ones.
func (db *DB) ReopenPaths(ctx context.Context, t *table.Table, paths []string) error {
	_, err := db.exec(ctx, "reopening paths", `DELETE FROM removed_files WHERE key = ANY($1) AND abandoned AND gone_at < now() - $2::interval`,
		keys(t.ID, paths), min(time.Minute, t.Retention.CommitSeconds.Duration()))
	return err
}

// Recorded returns those of the paths that are live or remembered as removed.
func (db *DB) Recorded(ctx context.Context, tableID string, paths []string) ([]string, error) {
	return collect(ctx, "looking up paths", db.pool, pgx.RowTo[string], `
		SELECT substr(key, 13) FROM live_files WHERE key = ANY($1)
		UNION ALL SELECT substr(key, 13) FROM removed_files WHERE key = ANY($1)`, keys(tableID, paths))
}
