package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Deletion says how a table goes.
type Deletion struct {
	// Keep is how long its records stay.
	Keep time.Duration
	// Release hands it over to other writers.
	Release bool
	// PurgeObjects has clean-up delete its objects, and ends its publishing at once.
	PurgeObjects bool
	// WithoutRows lets it go although it has unwritten rows, which nothing will write.
	WithoutRows bool
}

// DeleteTable hides a table and frees its name, unless it is gone or has unwritten rows. Clean-up removes its rows.
func (db *DB) DeleteTable(ctx context.Context, id string, how Deletion) (done bool, err error) {
	deleted, err := db.exec(ctx, "deleting a table", `
		WITH head AS (
			UPDATE tables SET deleted_at = now(), keep_until = now() + nullif($2::interval, '0'), released = $3, purging = $4, drained = $4
			WHERE id = $1 AND deleted_at IS NULL AND ($5 OR head->'unwritten'->'from' IS NULL) RETURNING id
		), stopped AS (UPDATE publications SET revision = revision + 1 WHERE table_id = (SELECT id FROM head) AND $4)
		SELECT FROM head`, id, how.Keep, how.Release, how.PurgeObjects, how.WithoutRows)
	return deleted > 0, err
}

// DeletedTable is a table that has been deleted and still has rows.
type DeletedTable struct {
	ID        string
	DeletedAt time.Time
	Drained   bool
	// Kept is set while its records must stay.
	Kept     bool
	Released bool
	// Purging is set while its objects have yet to be deleted.
	Purging bool
	// Published is set if it has a schema, and so a Delta log.
	Published bool
	Location  objectkey.Location
}

func scanDeleted(row pgx.CollectableRow) (t DeletedTable, err error) {
	err = row.Scan(&t.ID, &t.DeletedAt, &t.Drained, &t.Kept, &t.Released, &t.Purging, &t.Published, &t.Location.Bucket, &t.Location.Key)
	return t, err
}

const deletedColumns = `id, deleted_at, drained, keep_until IS NOT NULL, released, purging, settings->'schema' IS NOT NULL, bucket, folder`

// DeletedTables returns those that were deleted at least a while ago, and are to be published or purged. So that a step of
// the clock keeps none for good, a time that is still to come counts too. A table is kept until its time is over both by
// Postgres's clock and by now.
func (db *DB) DeletedTables(ctx context.Context, atLeast time.Duration, now time.Time) ([]DeletedTable, error) {
	_, err := db.exec(ctx, "ending the keeping of deleted tables", `UPDATE tables SET keep_until = NULL WHERE id > '' AND keep_until < least(now(), $1)`, now)
	if err != nil {
		return nil, err
	}
	return pgpool.Collect(ctx, "finding deleted tables", db.pool, scanDeleted, `
		SELECT `+deletedColumns+` FROM tables
		WHERE id > '' AND deleted_at NOT BETWEEN now() - $1::interval AND now() + $1::interval AND (keep_until IS NULL OR NOT drained)`, atLeast)
}

// LastDeleted returns the newest table of a name whose records are kept, of those that were released or of the others.
func (db *DB) LastDeleted(ctx context.Context, name string, released bool) (DeletedTable, error) {
	found, err := pgpool.Collect(ctx, "finding a deleted table", db.pool, scanDeleted, `
		SELECT `+deletedColumns+` FROM tables WHERE id > '' AND name = $1 AND keep_until IS NOT NULL AND released = $2 ORDER BY deleted_at DESC LIMIT 1`, name, released)
	if len(found) == 0 {
		return DeletedTable{}, cmp.Or(err, errNotKept(name))
	}
	return found[0], nil
}

// KeptTables lists in order of name those that LastDeleted finds and that were not released.
func (db *DB) KeptTables(ctx context.Context, r page.Range) (page.Of[table.Kept], error) {
	scan := func(row pgx.CollectableRow) (kept table.Kept, err error) {
		kept.Table, err = pgrow.ScanTableAnd(row, &kept.Until)
		return kept, err
	}
	return pgrow.ReadPage(ctx, "listing deleted tables", db.pool, r.Limit, scan, `
		SELECT DISTINCT ON (name) `+pgrow.TableColumns+`, keep_until FROM tables
		WHERE id > '' AND name > $1 AND keep_until IS NOT NULL AND NOT released ORDER BY name, deleted_at DESC LIMIT $2`, r.After, r.Limit+1)
}

func errNotKept(name string) error {
	return fault.Errorf(fault.TableNotFound, "no table %.80q has been deleted, or its records are gone", name)
}

// UndeleteTable brings a deleted table back, if its name and location are free. It calls prepare once that is sure.
func (db *DB) UndeleteTable(ctx context.Context, id, name string, prepare func() error) (t *table.Table, err error) {
	err = db.changeNames(ctx, func(tx pgx.Tx) error {
		if err := checkNameFree(ctx, tx, name); err != nil {
			return err
		}
		var superseded bool
		t, err = pgrow.ScanTableAnd(tx.QueryRow(ctx, `
			UPDATE tables SET deleted_at = NULL, keep_until = NULL, drained = false, revision = revision + 1,
				-- A batch that a stalled worker read before is of writers who have been told that the table is gone.
				head = (head::jsonb || jsonb_build_object('fence', now()))::json
			WHERE id = $1 AND keep_until IS NOT NULL RETURNING `+pgrow.TableColumns+`, superseded`, id), &superseded)
		switch {
		case errors.Is(err, table.ErrDeleted):
			return errNotKept(name)
		case err != nil:
			return err
		case superseded:
			return fault.Errorf(fault.LocationInUse, "another table has taken the location %q since", t.Location)
		}
		if err := ensureNamespace(ctx, tx, name); err != nil {
			return err
		}
		return prepare()
	})
	return t, pgpool.Explain("undeleting a table", err)
}

// DeletedAt returns the deleted tables at a location that are still to be published or purged. It returns none if a table that
// is not deleted lies in or around it, and says so.
func (db *DB) DeletedAt(ctx context.Context, at objectkey.Location) (deleted []DeletedTable, inUse bool, err error) {
	err = db.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tables WHERE deleted_at IS NULL AND `+pgrow.Overlaps+`)`, at.Bucket, at.Key).Scan(&inUse)
	if inUse || err != nil {
		return nil, inUse, pgpool.Explain("finding overlapping tables", err)
	}
	deleted, err = pgpool.Collect(ctx, "finding deleted tables", db.pool, scanDeleted, `
		SELECT `+deletedColumns+` FROM tables WHERE deleted_at IS NOT NULL AND bucket = $1 AND folder = $2 AND (purging OR NOT drained)`, at.Bucket, at.Key)
	return deleted, false, err
}

// Purging reports whether a deleted table's objects have yet to be deleted.
func (db *DB) Purging(ctx context.Context, tableID string) (purging bool, err error) {
	err = db.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tables WHERE id = $1 AND purging)`, tableID).Scan(&purging)
	return purging, pgpool.Explain("reading a deleted table", err)
}

// OwnObjects returns those of the objects that a table has ever recorded: as files, in stages, or as uploads. An object that
// is older than its upload's URL is not the table's.
func (db *DB) OwnObjects(ctx context.Context, tableID string, paths []string, modified []time.Time) ([]string, error) {
	return pgpool.Collect(ctx, "looking up a deleted table's objects", db.pool, pgx.RowTo[string], `
		SELECT path FROM unnest($2::text[], $3::timestamptz[]) AS o(path, modified), LATERAL (SELECT ($1 || path) COLLATE "C" AS wanted) k
		WHERE (SELECT true FROM live_files WHERE key = wanted) OR (SELECT true FROM removed_files WHERE key = wanted AND gone_at IS NULL)
			OR (SELECT true FROM leftovers WHERE key = wanted AND opened_at < modified + interval '2 seconds')
			OR (SELECT true FROM stages s, LATERAL (SELECT FROM stage_changes WHERE key = $1 || s.id || path LIMIT 1) c WHERE table_id = $1 LIMIT 1)`,
		tableID, paths, modified)
}

// MarkPurged frees the location of a deleted table whose objects are gone. If that is a name's default location, the next
// table of the name gets it.
func (db *DB) MarkPurged(ctx context.Context, tableID, defaultOf string) error {
	_, err := db.exec(ctx, "marking a table as purged", `
		WITH purged AS (UPDATE tables SET purging = false WHERE id = $1 AND purging RETURNING id)
		DELETE FROM used_names WHERE name = $2 AND EXISTS (SELECT FROM purged)`, tableID, defaultOf)
	return err
}

// MarkDrained records that a deleted table's publishers have nothing more to write.
func (db *DB) MarkDrained(ctx context.Context, tableID string) error {
	_, err := db.exec(ctx, "marking a table as drained", `UPDATE tables SET drained = true WHERE id = $1 AND deleted_at IS NOT NULL`, tableID)
	return err
}

// Purge deletes some rows of a deleted table, the head row last, and reports whether any are left.
func (db *DB) Purge(ctx context.Context, tableID string, limit int) (more bool, err error) {
	for _, rows := range [][2]string{
		{"live_files", "key"}, {"removed_files", "key"}, {"revived_files", "key"}, {"verdicts", "key"}, {"transactions", "key"},
		{"partitions", "key"}, {"offsets", "key"}, {"leftovers", "key"}, {"dead_letters", "key"}, {"jobs", "id"}, {"log", "table_id"},
		{"log_parts", "table_id"}, {"stage_changes", "key"}, {"stage_requests", "key"}, {"vectors", "key"}, {"deleted_keys", "table_id"},
	} {
		deleted, err := db.exec(ctx, "purging a table", fmt.Sprintf(
			`DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(SELECT ctid FROM %[1]s WHERE %[2]s >= $1 AND %[2]s < $2 LIMIT $3))`, rows[0], rows[1]),
			tableID, pgrow.PrefixEnd(tableID), limit)
		if err != nil || deleted == int64(limit) {
			return true, err
		}
	}
	_, err = db.exec(ctx, "purging a table", `DELETE FROM tables WHERE id = $1 AND deleted_at IS NOT NULL`, tableID)
	return false, err
}
