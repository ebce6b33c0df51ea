package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/weir/weir/internal/core/table"
)

// Publication is one publisher's row for a table, read together with the table.
type Publication struct {
	Table   *table.Table
	Deleted bool
	// Drained is set for a deleted table of which nothing more is to be published.
	Drained bool
	// Released is set for a deleted table that is handed over to other writers.
	Released bool
	// Revision is 0, and State nil, until the first save.
	Revision int64
	State    []byte
	// Holder is empty once the hold has run out.
	Holder string
	Now    time.Time
}

// Hold is a replica's claim to work on a publication. It is granted only while the row is at Revision.
type Hold struct {
	TableID, Name string
	Revision      int64
	Holder        string
	For           time.Duration
}

const (
	updatePublication = `
		UPDATE publications
		SET holder = $4, held_until = now() + $5::interval,
			state = coalesce($6::json, state), revision = revision + ($6::json IS NOT NULL)::int
		WHERE table_id = $1 AND name = $2 AND revision = $3`
	insertPublication = `
		INSERT INTO publications (table_id, name, revision, holder, held_until, state)
		VALUES ($1, $2, $3::bigint + 1, $4, now() + $5::interval, $6) ON CONFLICT DO NOTHING`
)

// Publication reads a table and a publisher's row for it, as of one moment.
func (db *DB) Publication(ctx context.Context, tableID, name string) (p Publication, err error) {
	row := db.pool.QueryRow(ctx, `
		SELECT `+tableColumns+`, coalesce(saves, 0), state, CASE WHEN held_until > now() THEN holder ELSE '' END,
			now(), deleted_at IS NOT NULL, drained, released
		FROM tables LEFT JOIN (SELECT revision AS saves, state, holder, held_until FROM publications WHERE table_id = $1 AND name = $2) p ON true
		WHERE id = $1`, tableID, name)
	p.Table, err = scanTableAnd(row, &p.Revision, &p.State, &p.Holder, &p.Now, &p.Deleted, &p.Drained, &p.Released)
	return p, explain("reading a publication", err)
}

// HoldPublication renews a hold and, unless state is nil, saves it as the next revision.
func (db *DB) HoldPublication(ctx context.Context, h Hold, state []byte) (granted bool, err error) {
	sql := updatePublication
	if h.Revision == 0 {
		if state == nil {
			return true, nil
		}
		sql = insertPublication
	}
	rows, err := db.exec(ctx, "holding a publication", sql, h.TableID, h.Name, h.Revision, h.Holder, h.For, state)
	return rows == 1, err
}

// SavePublication is HoldPublication within a change, for a row that exists.
func (tx *Tx) SavePublication(ctx context.Context, h Hold, state []byte) (granted bool, err error) {
	tag, err := tx.conn.Exec(ctx, updatePublication, h.TableID, h.Name, h.Revision, h.Holder, h.For, state)
	return tag.RowsAffected() == 1, explain("saving a publication", err)
}

// savePublished stamps the entries that a cursor has passed. Retention counts from the last such stamp.
func (w writes) savePublished(s *table.State) {
	passed := s.Changes.Published
	if passed.Through > passed.After {
		w.Queue(`UPDATE log SET published_at = $4 WHERE table_id = $1 AND version > $2 AND version <= $3`,
			s.ID, passed.After, passed.Through, s.Now)
	}
}

// DuePublications returns the tables whose publication of this name has not been held for as long as it asked.
func (db *DB) DuePublications(ctx context.Context, name string) ([]string, error) {
	return collect(ctx, "finding due publications", db.pool, pgx.RowTo[string], `
		SELECT table_id FROM publications JOIN tables ON id = table_id
		WHERE publications.name = $1 AND held_until < now() AND deleted_at IS NULL`, name)
}
