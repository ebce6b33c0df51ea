package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/table"
)

// AddDeadLetter keeps something that can never be applied.
func (tx *Tx) AddDeadLetter(letter table.DeadLetter) {
	tx.writes.Queue(`INSERT INTO dead_letters VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		tx.ID+letter.ID, letter.Reason, letter.Body, tx.Now)
}

// DeadLetters lists a table's dead letters in order of id.
func (db *DB) DeadLetters(ctx context.Context, tableID string, r Range) (Page[table.DeadLetter], error) {
	return page(ctx, db.pool, r.Limit, pgx.RowToStructByPos[table.DeadLetter], `
		SELECT substr(key, 13), reason, created_at, body FROM dead_letters WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3`,
		tableID+r.After, beyond(tableID), r.Limit+1)
}
