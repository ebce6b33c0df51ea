package postgres

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/postgres/pgpool"
)

// NeededRows returns those of the rows objects that hold unwritten rows.
func (db *DB) NeededRows(ctx context.Context, keys []string) ([]string, error) {
	return pgpool.Collect(ctx, "looking up rows objects", db.pool, pgx.RowTo[string], `
		SELECT key FROM unnest($1::text[]) AS key WHERE (SELECT true FROM log WHERE rows_object = key COLLATE "C" LIMIT 1)`, keys)
}

// WrittenIn returns the first version whose files have all rows up to a given one, which must have been written. isWrite says whether
// the given one is a write.
func (db *DB) WrittenIn(ctx context.Context, tableID string, version int64) (writtenIn int64, isWrite bool, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT coalesce(max(written_in), $2), coalesce(bool_or(outcomes->'rowsAt' IS NOT NULL), false)
		FROM log WHERE table_id = $1 AND version = $2`,
		tableID, version).Scan(&writtenIn, &isWrite)
	return writtenIn, isWrite, pgpool.Explain("finding where a version's rows were written", err)
}

// MoveRows saves the outcomes of an unwritten version, which name another rows object.
func (db *DB) MoveRows(ctx context.Context, tableID string, entry txlog.Entry) error {
	outcomes, err := json.Marshal(entry.Outcomes)
	if err != nil {
		return err
	}
	_, err = db.pool.Exec(ctx, `UPDATE log SET outcomes = $3, rows_object = $4 WHERE table_id = $1 AND version = $2 AND rows_object IS NOT NULL`,
		tableID, entry.Version, string(outcomes), entry.Outcomes.Rows.Object)
	return pgpool.Explain("saving where a version's rows are", err)
}
