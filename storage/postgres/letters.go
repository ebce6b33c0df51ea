package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// DeadLetters lists a table's dead letters in order of id.
func (db *DB) DeadLetters(ctx context.Context, tableID string, r page.Range) (page.Of[txlog.DeadLetter], error) {
	return pgrow.ReadPage(ctx, "listing dead letters", db.pool, r.Limit, pgx.RowToStructByPos[txlog.DeadLetter], `
		SELECT substr(key, 13), reason, created_at, body FROM dead_letters WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3`,
		tableID+r.After, pgrow.PrefixEnd(tableID), r.Limit+1)
}

// CutDeadLetter gives one another body. It deletes it if that is empty.
func (db *DB) CutDeadLetter(ctx context.Context, tableID, id, body string) error {
	_, err := db.exec(ctx, "cutting a dead letter", `
		WITH cut AS (UPDATE dead_letters SET body = $2, reason = 'some of these events have been erased' WHERE key = $1 AND $2 <> '')
		DELETE FROM dead_letters WHERE key = $1 AND $2 = ''`, tableID+id, body)
	return err
}
