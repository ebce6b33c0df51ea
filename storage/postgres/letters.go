package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/core/page"
	"github.com/weir/weir/internal/core/table"
)

func (w writes) saveDeadLetters(s *table.State) {
	for _, letter := range s.Changes.DeadLetters {
		w.Queue(`INSERT INTO dead_letters VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			s.ID+letter.ID, letter.Reason, letter.Body, s.Now)
	}
}

// DeadLetters lists a table's dead letters in order of id.
func (db *DB) DeadLetters(ctx context.Context, tableID string, r page.Range) (page.Of[table.DeadLetter], error) {
	return readPage(ctx, "listing dead letters", db.pool, r.Limit, pgx.RowToStructByPos[table.DeadLetter], `
		SELECT substr(key, 13), reason, created_at, body FROM dead_letters WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3`,
		tableID+r.After, prefixEnd(tableID), r.Limit+1)
}
