package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/storage/postgres/pgpool"
)

// NeededRows returns those of the rows objects that hold unwritten rows.
func (db *DB) NeededRows(ctx context.Context, keys []string) ([]string, error) {
	return pgpool.Collect(ctx, "looking up rows objects", db.pool, pgx.RowTo[string], `
		SELECT key FROM unnest($1::text[]) AS key WHERE (SELECT true FROM log WHERE rows_object = key COLLATE "C" LIMIT 1)`, keys)
}

// WrittenIn returns the first version whose files have all rows up to a given one, which must have been written. ownRows is set if
// that may have brought some itself.
func (db *DB) WrittenIn(ctx context.Context, tableID string, version int64) (writtenIn int64, ownRows bool, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT coalesce(max(written_in), $2), coalesce(bool_or(outcomes IS NULL OR outcomes->'rows' IS NOT NULL), false)
		FROM log WHERE table_id = $1 AND version = $2`,
		tableID, version).Scan(&writtenIn, &ownRows)
	return writtenIn, ownRows, pgpool.Explain("finding where a version's rows were written", err)
}
