package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Publication reads a table and a publisher's row for it, as of one moment.
func (db *DB) Publication(ctx context.Context, tableID, name string) (p table.Publication, err error) {
	row := db.pool.QueryRow(ctx, `
		SELECT `+pgrow.TableColumns+`, coalesce(saves, 0), state, CASE WHEN held_until > now() THEN holder ELSE '' END,
			now(), deleted_at IS NOT NULL, drained, released
		FROM tables LEFT JOIN (SELECT revision AS saves, state, holder, held_until FROM publications WHERE table_id = $1 AND name = $2) p ON true
		WHERE id = $1`, tableID, name)
	p.Table, err = pgrow.ScanTableAnd(row, &p.Revision, &p.State, &p.Holder, &p.Now, &p.Deleted, &p.Drained, &p.Released)
	return p, pgpool.Explain("reading a publication", err)
}

// LeasePublication renews a hold and, unless state is nil, saves it as the next revision.
func (db *DB) LeasePublication(ctx context.Context, h table.PublicationLease, state []byte) (granted bool, err error) {
	sql := pgrow.UpdatePublication
	if h.Revision == 0 {
		if state == nil {
			return true, nil
		}
		sql = pgrow.InsertPublication
	}
	rows, err := db.exec(ctx, "holding a publication", sql, h.TableID, h.Name, h.Revision, h.Holder, h.For, state)
	return rows == 1, err
}

// DuePublications returns the tables whose publication of this name has not been held for as long as it asked.
func (db *DB) DuePublications(ctx context.Context, name string) ([]string, error) {
	return pgpool.Collect(ctx, "finding due publications", db.pool, pgx.RowTo[string], `
		SELECT table_id FROM publications JOIN tables ON id = table_id
		WHERE publications.name = $1 AND held_until < now() AND deleted_at IS NULL`, name)
}
