package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/erasing"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/storage/postgres/pgpool"
	"github.com/weir/weir/storage/postgres/pgrow"
)

const erasureColumns = `record::text, rows, files`

func scanErasure(row pgx.CollectableRow) (*erasing.Erasure, error) {
	var e erasing.Erasure
	var record []byte
	var rows, files int64
	if err := row.Scan(&record, &rows, &files); err != nil {
		return nil, err
	}
	err := json.Unmarshal(record, &e)
	if e.FormatVersion > erasing.FormatVersion {
		return nil, fmt.Errorf("the erasure was %w", fault.ErrNewerFormat)
	}
	e.Rows, e.Files = rows, files
	return &e, err
}

func (db *DB) oneErasure(ctx context.Context, sql string, args ...any) (*erasing.Erasure, error) {
	found, err := pgpool.Collect(ctx, "reading an erasure", db.pool, scanErasure, sql, args...)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// CreateErasure stores a new one, which is due at once.
func (db *DB) CreateErasure(ctx context.Context, e *erasing.Erasure) error {
	record, err := json.Marshal(e)
	if err == nil {
		_, err = db.exec(ctx, "storing an erasure", `INSERT INTO erasures (key, table_id, record, due_at) VALUES ($1, $2, $3, now())`, e.Key(), e.TableID, string(record))
	}
	return err
}

// Erasure returns nil if there is none of the key.
func (db *DB) Erasure(ctx context.Context, key string) (*erasing.Erasure, error) {
	return db.oneErasure(ctx, `SELECT `+erasureColumns+` FROM erasures WHERE key = $1`, key)
}

// Erasures lists a table's, newest first.
func (db *DB) Erasures(ctx context.Context, tableID string, r page.Range) (page.Of[*erasing.Erasure], error) {
	before := pgrow.PrefixEnd(tableID)
	if r.After != "" {
		before = tableID + r.After
	}
	return pgrow.ReadPage(ctx, "listing erasures", db.pool, r.Limit, scanErasure, `
		SELECT `+erasureColumns+` FROM erasures WHERE key > $1 AND key < $2 ORDER BY key DESC LIMIT $3`, tableID, before, r.Limit+1)
}

// RunningErasures counts those of a table whose rows are not hidden yet.
func (db *DB) RunningErasures(ctx context.Context, tableID string) (running int, err error) {
	err = db.pool.QueryRow(ctx, `SELECT count(*) FROM erasures WHERE table_id = $1 AND due_at IS NOT NULL AND state = 'running'`, tableID).Scan(&running)
	return running, pgpool.Explain("counting erasures", err)
}

// An erasure is never put off for longer than an hour, so one that seems to be dates from before a step of the clock.
const erasureIsDue = `(due_at <= now() OR due_at > now() + interval '2 hours')`

// DueErasures returns the keys of some that need a step.
func (db *DB) DueErasures(ctx context.Context, limit int) ([]string, error) {
	return pgpool.Collect(ctx, "finding erasures", db.pool, pgx.RowTo[string], `SELECT key FROM erasures WHERE `+erasureIsDue+` ORDER BY due_at LIMIT $1`, limit)
}

// LeaseErasure returns nil unless it was due.
func (db *DB) LeaseErasure(ctx context.Context, key, lease string, life time.Duration) (*erasing.Erasure, error) {
	return db.oneErasure(ctx, `UPDATE erasures SET lease = $2, due_at = now() + $3::interval WHERE key = $1 AND `+erasureIsDue+` RETURNING `+erasureColumns, key, lease, life)
}

// SaveErasure stores its record, if one is given, and when it is next due, or with nil that it never is. It does neither if another
// has taken the lease.
func (db *DB) SaveErasure(ctx context.Context, key, lease string, e *erasing.Erasure, dueIn *time.Duration) (held bool, err error) {
	var record, state *string
	if e != nil {
		encoded, err := json.Marshal(e)
		if err != nil {
			return false, err
		}
		record, state = new(string(encoded)), new(string(e.State))
	}
	saved, err := db.exec(ctx, "saving an erasure", `
		UPDATE erasures SET record = coalesce($3::text::json, record), state = coalesce($4, state), due_at = now() + $5::interval
		WHERE key = $1 AND lease = $2`, key, lease, record, state, dueIn)
	return saved > 0, err
}

// WakeErasures makes those of a table due that only wait for its retention.
func (db *DB) WakeErasures(ctx context.Context, tableID string) error {
	_, err := db.exec(ctx, "waking erasures", `
		UPDATE erasures SET due_at = now() WHERE table_id = $1 AND due_at IS NOT NULL AND state <> 'running'`, tableID)
	return err
}

// RemovedFiles lists those whose objects clean-up has not deleted, without their statistics.
func (db *DB) RemovedFiles(ctx context.Context, tableID string, r page.Range) (page.Of[*datafile.Live], error) {
	return pgrow.ReadPage(ctx, "listing removed files", db.pool, r.Limit, pgrow.ScanLive, `
		SELECT key, partition, size, rows, added_version, NULL::timestamptz, '', '', NULL::bytea, etag, traits FROM removed_files
		WHERE key > $1 AND key < $2 AND gone_at IS NULL AND removed_version > 0 ORDER BY key LIMIT $3`, tableID+r.After, pgrow.PrefixEnd(tableID), r.Limit+1)
}

// ErasedBy lists the paths of the removed files in which an erasure has found its rows, until clean-up has passed them.
func (db *DB) ErasedBy(ctx context.Context, e *erasing.Erasure, r page.Range) (page.Of[string], error) {
	return pgrow.ReadPage(ctx, "listing erased files", db.pool, r.Limit, pgx.RowTo[string], `
		SELECT substr(key, 13) FROM removed_files WHERE key > $1 AND key < $2 AND erased_by IS NOT NULL AND $3 = ANY(erased_by) AND gone_at IS NULL
		ORDER BY key LIMIT $4`, e.TableID+r.After, pgrow.PrefixEnd(e.TableID), e.ID, r.Limit+1)
}

// CheckNotErased fails with fault.Erased if any of the paths is that of a removed file with erased rows.
func (db *DB) CheckNotErased(ctx context.Context, tableID string, paths []string) error {
	return pgrow.CheckNotErased(ctx, db.pool, tableID, paths)
}
