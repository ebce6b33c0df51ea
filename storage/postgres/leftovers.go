package postgres

import (
	"context"
	"time"
)

func (tx *Tx) saveDeadPrefixes() {
	if len(tx.Changes.DeadPrefixes) > 0 {
		tx.writes.Queue(`INSERT INTO leftovers SELECT unnest($1::text[]), $2, true, $3, $3 ON CONFLICT DO NOTHING`,
			keys(tx.ID, tx.Changes.DeadPrefixes), tx.ID, tx.Now)
	}
}

// RecordUploads notes distinct paths for which URLs are handed out, so that clean-up finds those never committed.
func (db *DB) RecordUploads(ctx context.Context, tableID string, paths []string, life time.Duration) error {
	// Sorted, so that two requests for the same paths cannot deadlock.
	_, err := db.exec(ctx, `
		INSERT INTO leftovers SELECT DISTINCT key, $2, false, now(), now() + $3::interval FROM unnest($1::text[]) AS key ORDER BY key
		ON CONFLICT (key) DO UPDATE SET closed_at = excluded.closed_at`, keys(tableID, paths), tableID, life)
	return err
}
