package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

// Deletion says how a table goes.
type Deletion struct {
	// Keep is how long its records stay.
	Keep time.Duration
	// Release hands it over to other writers.
	Release bool
}

// DeleteTable hides a table and frees its name. Clean-up removes its rows.
func (db *DB) DeleteTable(ctx context.Context, id string, how Deletion) error {
	deleted, err := db.exec(ctx, "deleting a table", `
		UPDATE tables SET deleted_at = now(), keep_until = now() + nullif($2::interval, '0'), released = $3 WHERE id = $1 AND deleted_at IS NULL`,
		id, how.Keep, how.Release)
	if err == nil && deleted == 0 && how.Release {
		return table.ErrDeleted
	}
	return err
}

// DeletedTable is a table that has been deleted and still has rows.
type DeletedTable struct {
	ID        string
	DeletedAt time.Time
	Drained   bool
	// Kept is set while its records must stay.
	Kept     bool
	Released bool
}

const deletedColumns = `id, deleted_at, drained, keep_until IS NOT NULL, released`

// DeletedTables returns those that were deleted at least a while ago, and are to be published or purged. So that a step of
// the clock keeps none for good, a time that is still to come counts too.
func (db *DB) DeletedTables(ctx context.Context, atLeast time.Duration) ([]DeletedTable, error) {
	if _, err := db.exec(ctx, "ending the keeping of deleted tables", `UPDATE tables SET keep_until = NULL WHERE id > '' AND keep_until < now()`); err != nil {
		return nil, err
	}
	return collect(ctx, "finding deleted tables", db.pool, pgx.RowToStructByPos[DeletedTable], `
		SELECT `+deletedColumns+` FROM tables
		WHERE id > '' AND deleted_at NOT BETWEEN now() - $1::interval AND now() + $1::interval AND (keep_until IS NULL OR NOT drained)`, atLeast)
}

// LastDeleted returns the newest table of a name whose records are kept, of those that were released or of the others.
func (db *DB) LastDeleted(ctx context.Context, name string, released bool) (DeletedTable, error) {
	found, err := collect(ctx, "finding a deleted table", db.pool, pgx.RowToStructByPos[DeletedTable], `
		SELECT `+deletedColumns+` FROM tables WHERE id > '' AND name = $1 AND keep_until > now() AND released = $2 ORDER BY deleted_at DESC LIMIT 1`, name, released)
	if len(found) == 0 {
		return DeletedTable{}, cmp.Or(err, errNotKept(name))
	}
	return found[0], nil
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
		t, err = scanTableAnd(tx.QueryRow(ctx, `
			UPDATE tables SET deleted_at = NULL, keep_until = NULL, drained = false, revision = revision + 1,
				-- A batch that a stalled worker read before is of writers who have been told that the table is gone.
				head = (head::jsonb || jsonb_build_object('fence', now()))::json
			WHERE id = $1 AND keep_until > now() RETURNING `+tableColumns+`, superseded`, id), &superseded)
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
	return t, explain("undeleting a table", err)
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
		{"log_parts", "table_id"}, {"stage_changes", "key"}, {"stage_requests", "key"},
	} {
		deleted, err := db.exec(ctx, "purging a table", fmt.Sprintf(
			`DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(SELECT ctid FROM %[1]s WHERE %[2]s >= $1 AND %[2]s < $2 LIMIT $3))`, rows[0], rows[1]),
			tableID, prefixEnd(tableID), limit)
		if err != nil || deleted == int64(limit) {
			return true, err
		}
	}
	_, err = db.exec(ctx, "purging a table", `DELETE FROM tables WHERE id = $1 AND deleted_at IS NOT NULL`, tableID)
	return false, err
}
