package postgres

import (
	"context"
	"iter"
	"time"

	"github.com/weir/weir/internal/core/table"
)

// filesPerUndoPart is the size of the parts in which an undo is applied.
const filesPerUndoPart = 5000

// VersionAt returns the version that was newest at a time. found is false if the log has no row that old.
func (db *DB) VersionAt(ctx context.Context, tableID string, at time.Time) (version int64, found bool, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT coalesce(newest, (SELECT min(version) - 1 FROM log WHERE table_id = $1), (SELECT version FROM tables WHERE id = $1), 0), newest IS NOT NULL
		FROM (SELECT (SELECT version FROM log WHERE table_id = $1 AND committed_at <= $2 ORDER BY version DESC LIMIT 1) AS newest) n`,
		tableID, at).Scan(&version, &found)
	return version, found, explain("finding the version of a time", err)
}

// Restoring yields what turns the live files into those of a version. Each part may be applied before the next is read.
func (tx *Tx) Restoring(ctx context.Context, version int64) iter.Seq2[table.Part, error] {
	id := tx.state.ID
	return func(yield func(table.Part, error) bool) {
		for after, more := id, true; more; {
			// Only a live file has a time of adding.
			files, err := readPage(ctx, "comparing a version with the live files", tx.conn, filesPerUndoPart, scanLive, `
				(SELECT `+lockColumns+` FROM live_files l WHERE key > $1 AND key < $2 AND added_version > $3
					AND (SELECT true FROM revived_files r WHERE r.key = l.key AND r.added_version <= $3 AND r.removed_version > $3) IS NULL
					ORDER BY key LIMIT $4)
				UNION ALL (SELECT `+removedColumns+` FROM past_files p WHERE key > $1 AND key < $2 AND added_version <= $3 AND removed_version > $3
					AND (SELECT true FROM live_files l WHERE l.key = p.key) IS NULL ORDER BY key LIMIT $4)
				ORDER BY key LIMIT $4`, after, prefixEnd(id), version, filesPerUndoPart+1)
			var part table.Part
			for _, file := range files.Items {
				after = id + file.Path
				if file.AddedAt.IsZero() {
					part.Added = append(part.Added, file.File())
				} else {
					part.Removed = append(part.Removed, file.Path)
				}
			}
			if (err != nil || len(files.Items) > 0) && !yield(part, err) {
				return
			}
			more = files.More && err == nil
		}
	}
}

// Revivable returns those of the removed paths that clean-up has not condemned, in order.
func (tx *Tx) Revivable(ctx context.Context, paths []string) ([]*table.Live, error) {
	return collect(ctx, "loading removed files", tx.conn, scanLive, `
		SELECT `+removedColumns+` FROM removed_files WHERE key = ANY($1) AND removed_version > $2 ORDER BY key`, keys(tx.state.ID, paths), tx.state.OldestVersion)
}

// Revive lets the change add removed files again, and takes them out of clean-up's reach. It passes over those that
// are condemned, so that adding one is rejected.
func (tx *Tx) Revive(ctx context.Context, files []table.File) error {
	_, err := tx.conn.Exec(ctx, `
		WITH revived AS (DELETE FROM removed_files WHERE key = ANY($1) AND removed_version > $2 RETURNING *)
		INSERT INTO revived_files SELECT key, table_id, partition, size, rows, added_version, removed_version, stats, etag FROM revived`,
		column(files, func(f table.File) string { return tx.state.ID + f.Path }), tx.state.OldestVersion)
	return explain("reviving files", err)
}

// ForgetRevived deletes what revived files have left for versions up to one, and returns how many rows.
func (db *DB) ForgetRevived(ctx context.Context, tableID string, through int64, limit int) (int64, error) {
	return db.exec(ctx, "forgetting revived files", `
		DELETE FROM revived_files WHERE ctid = ANY(ARRAY(SELECT ctid FROM revived_files WHERE table_id = $1 AND removed_version <= $2 LIMIT $3))`,
		tableID, through, limit)
}

func (w writes) saveUndo(s *table.State) {
	if s.Changes.Undo != nil {
		w.Queue(`INSERT INTO undos VALUES ($1, $2, $3)`, s.ID, s.Changes.Undo.Version, s.Changes.Undo)
	}
}
