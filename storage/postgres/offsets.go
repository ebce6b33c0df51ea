package postgres

import (
	"context"

	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/storage/postgres/pgrow"
)

// Offsets lists a table's stream offsets in order of source. With an owner, it lists that one's and those that have none yet.
func (db *DB) Offsets(ctx context.Context, tableID string, r page.Range, owner string) (page.Of[txlog.Offset], error) {
	return pgrow.ReadPage(ctx, "listing offsets", db.pool, r.Limit, pgrow.ScanOffset, `
		SELECT `+pgrow.OffsetColumns+` FROM offsets WHERE key > $1 AND key < $2 AND ($4 = '' OR owner IN ('', $4)) ORDER BY key LIMIT $3`,
		tableID+r.After, pgrow.PrefixEnd(tableID), r.Limit+1, owner)
}
