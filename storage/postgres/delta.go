package postgres

import (
	"context"
	"time"

	"github.com/weir/weir/internal/core/table"
)

// DeltaLog is the publisher's row for one table, read together with the table.
type DeltaLog struct {
	Table *table.Table
	// Revision is 0, and State nil, until the first save.
	Revision int64
	State    []byte
	// Holder is empty once the hold has run out.
	Holder string
	Now    time.Time
}

// DeltaClaim is a replica's wish to work on a Delta log. It is granted only while the row is at Revision.
type DeltaClaim struct {
	TableID  string
	Revision int64
	Holder   string
	HoldFor  time.Duration
}

const updateDeltaLog = `
	UPDATE delta_logs
	SET holder = $3, held_until = now() + $4::interval,
		state = coalesce($5::json, state), revision = revision + ($5::json IS NOT NULL)::int
	WHERE table_id = $1 AND revision = $2`

// DeltaLog reads a table and the publisher's row for it, as of one moment.
func (db *DB) DeltaLog(ctx context.Context, tableID string) (l DeltaLog, err error) {
	l.Table, err = scanTableAnd(db.pool.QueryRow(ctx, `
		SELECT `+tableColumns+`, coalesce(delta_revision, 0), state, CASE WHEN held_until > now() THEN holder ELSE '' END, now()
		FROM tables LEFT JOIN (SELECT revision AS delta_revision, state, holder, held_until FROM delta_logs WHERE table_id = $1) d ON true
		WHERE id = $1 AND deleted_at IS NULL`, tableID), &l.Revision, &l.State, &l.Holder, &l.Now)
	return l, explain(err)
}

// ClaimDeltaLog renews the hold and, unless state is nil, saves it as the next revision.
func (db *DB) ClaimDeltaLog(ctx context.Context, c DeltaClaim, state []byte) (granted bool, err error) {
	sql := updateDeltaLog
	if c.Revision == 0 {
		if state == nil {
			return true, nil
		}
		sql = `
			INSERT INTO delta_logs (table_id, revision, holder, held_until, state)
			VALUES ($1, $2::bigint + 1, $3, now() + $4::interval, $5) ON CONFLICT DO NOTHING`
	}
	rows, err := db.exec(ctx, sql, c.TableID, c.Revision, c.Holder, c.HoldFor, state)
	return rows == 1, err
}

// Publish saves state like ClaimDeltaLog and, if that is granted, marks the log as published through a version.
func (tx *Tx) Publish(ctx context.Context, c DeltaClaim, state []byte, through int64) (granted bool, err error) {
	tag, err := tx.conn.Exec(ctx, updateDeltaLog, c.TableID, c.Revision, c.Holder, c.HoldFor, state)
	if err != nil || tag.RowsAffected() == 0 {
		return false, explain(err)
	}
	if through > tx.PublishedVersion {
		tx.writes.Queue(`UPDATE log SET published_at = $4 WHERE table_id = $1 AND version > $2 AND version <= $3`,
			tx.ID, tx.PublishedVersion, through, tx.Now)
		tx.PublishedVersion = through
	}
	return true, nil
}
