package postgres

import (
	"context"
	"time"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// VersionAt returns the version that was newest at a time. found is false if the log has no row that old.
func (db *DB) VersionAt(ctx context.Context, tableID string, at time.Time) (version int64, found bool, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT coalesce(newest, (SELECT min(version) - 1 FROM log WHERE table_id = $1), (SELECT version FROM tables WHERE id = $1), 0), newest IS NOT NULL
		FROM (SELECT (SELECT version FROM log WHERE table_id = $1 AND committed_at <= $2 ORDER BY version DESC LIMIT 1) AS newest) n`,
		tableID, at).Scan(&version, &found)
	return version, found, pgpool.Explain("finding the version of a time", err)
}

// ForgetRevived deletes what revived files have left for versions up to the oldest, unless a tag keeps them, and returns how many rows.
func (db *DB) ForgetRevived(ctx context.Context, t *table.Table, limit int) (int64, error) {
	return db.exec(ctx, "forgetting revived files", `
		DELETE FROM revived_files WHERE ctid = ANY(ARRAY(
			SELECT ctid FROM revived_files r WHERE table_id = $1 AND removed_version <= $2 AND NOT `+pgrow.IsTagged(4)+` LIMIT $3))`,
		t.ID, t.OldestVersion, limit, pgrow.TagRanges(t))
}

// UndoSummary returns that of the undo of a version, or nil if none is kept.
func (db *DB) UndoSummary(ctx context.Context, tableID string, version int64) (summary *txlog.UndoSummary, err error) {
	err = db.pool.QueryRow(ctx, `SELECT (SELECT record->'summary' FROM undos WHERE table_id = $1 AND version = $2)`, tableID, version).Scan(&summary)
	return summary, pgpool.Explain("reading an undo", err)
}
