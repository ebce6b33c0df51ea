package postgres

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
	"github.com/weir/weir/storage/postgres/pgtx"
)

// Creation is the view of all tables that creating one needs. No other table is created while it lasts.
type Creation struct{ tx pgx.Tx }

// CreateTable stores the table that choose returns, unless the name is taken. Then it returns that table, with the
// digest of the definition that created it. first, if set, changes a new table before anyone can see it.
func (db *DB) CreateTable(
	ctx context.Context, name, definition string, choose func(Creation) (*table.Table, error), first func(*tablestate.State) error,
) (t *table.Table, existing string, err error) {
	err = db.changeNames(ctx, func(tx pgx.Tx) error {
		row := tx.QueryRow(ctx, `SELECT `+pgrow.TableColumns+`, definition FROM tables WHERE name = $1 AND deleted_at IS NULL`, name)
		t, err = pgrow.ScanTableAnd(row, &existing)
		if !errors.Is(err, table.ErrDeleted) {
			return err
		}
		if t, err = choose(Creation{tx}); err != nil {
			return err
		}
		if err := ensureNamespace(ctx, tx, name); err != nil {
			return err
		}
		settings, err := pgrow.EncodeSettings(t.Settings)
		if err != nil {
			return err
		}
		head, err := json.Marshal(t.Head)
		if err != nil {
			return err
		}
		t, err = pgrow.ScanTableAnd(tx.QueryRow(ctx, `
			WITH used AS (INSERT INTO used_names VALUES ($2) ON CONFLICT DO NOTHING)
			INSERT INTO tables (id, name, bucket, folder, definition, settings, head) VALUES ($1, $2, $3, $4, $5, $6, $7)
			RETURNING `+pgrow.TableColumns, t.ID, name, t.Location.Bucket, t.Location.Key, definition, settings, head))
		if err == nil && first != nil {
			t, err = pgtx.ChangeNew(ctx, tx, t, first)
		}
		return err
	})
	return t, existing, pgpool.Explain("creating a table", err)
}

// NameUsed reports whether a table has ever had this name.
func (c Creation) NameUsed(ctx context.Context, name string) (used bool, err error) {
	err = c.tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM used_names WHERE name = $1)`, name).Scan(&used)
	return used, pgpool.Explain("looking up a name", err)
}

// Overlapping names the tables whose locations lie in or around this one, and those whose objects there are being deleted.
func (c Creation) Overlapping(ctx context.Context, at objectkey.Location) ([]string, error) {
	return pgpool.Collect(ctx, "finding overlapping tables", c.tx, pgx.RowTo[string], `
		SELECT name FROM tables
		WHERE (deleted_at IS NULL OR purging) AND `+pgrow.Overlaps, at.Bucket, at.Key)
}

// Supersede ends the publishing of deleted tables in or around a location, which a new table is taking.
func (c Creation) Supersede(ctx context.Context, at objectkey.Location) error {
	_, err := c.tx.Exec(ctx, `
		UPDATE tables SET drained = true, superseded = true
		WHERE deleted_at IS NOT NULL AND `+pgrow.Overlaps, at.Bucket, at.Key)
	return pgpool.Explain("superseding deleted tables", err)
}

// TableByName reads one table.
func (db *DB) TableByName(ctx context.Context, name string) (*table.Table, error) {
	t, err := pgrow.ScanTableAnd(db.pool.QueryRow(ctx, `SELECT `+pgrow.TableColumns+` FROM tables WHERE name = $1 AND deleted_at IS NULL`, name))
	if errors.Is(err, table.ErrDeleted) {
		return nil, table.NoTable(name)
	}
	return t, pgpool.Explain("reading a table", err)
}

// TablesByID reads those of the given tables that exist.
func (db *DB) TablesByID(ctx context.Context, ids []string) ([]*table.Table, error) {
	return pgpool.Collect(ctx, "reading tables", db.pool, pgrow.ScanTable, `SELECT `+pgrow.TableColumns+` FROM tables WHERE id = ANY($1) AND deleted_at IS NULL`, ids)
}

// Tables lists tables in order of name.
func (db *DB) Tables(ctx context.Context, r page.Range) (page.Of[*table.Table], error) {
	return pgrow.ReadPage(ctx, "listing tables", db.pool, r.Limit, pgrow.ScanTable,
		`SELECT `+pgrow.TableColumns+` FROM tables WHERE name > $1 AND deleted_at IS NULL ORDER BY name LIMIT $2`, r.After, r.Limit+1)
}

// Revisions returns Postgres's clock and the revision of every table by id. The map is nil if the tables' Fingerprints add up to
// the given sum, so that idle tables cost no traffic.
func (db *DB) Revisions(ctx context.Context, fingerprints int64) (revisions map[string]int64, now time.Time, err error) {
	err = db.pool.QueryRow(ctx, `
		SELECT now(), CASE WHEN coalesce(sum(revision + ('x' || left(id, 8))::bit(32)::bigint), 0) <> $1::bigint THEN (
			SELECT coalesce(json_object_agg(id, revision), '{}') FROM tables WHERE deleted_at IS NULL) END
		FROM tables WHERE deleted_at IS NULL`, fingerprints).Scan(&now, &revisions)
	return revisions, now, pgpool.Explain("reading revisions", err)
}

// Fingerprint is a table's share in the sum that Revisions takes.
func Fingerprint(t *table.Table) int64 {
	start, _ := strconv.ParseInt(t.ID[:8], 16, 64) // an id is hexadecimal
	return t.Revision + start
}
